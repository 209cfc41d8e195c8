#include "support/digest.hpp"

#include <openssl/sha.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace test {

template <class T>
std::vector<T> reference_sample(std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<T>((static_cast<std::uint32_t>(i * 2654435761U) * 0x1p-32 - 0.25) / 3);
  return values;
}

template std::vector<float> reference_sample(std::size_t);
template std::vector<double> reference_sample(std::size_t);

std::string sha256(std::span<const std::byte> bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), hash.data());
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned byte : hash) hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

}  // namespace test
