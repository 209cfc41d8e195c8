// The inputs and the hash of the reference digests in docs/reproducibility.md.
#pragma once

#include <openssl/sha.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace test {

template <class T>
std::vector<T> reference_sample(std::size_t count) {
  std::vector<T> values(count);
  for (std::size_t i = 0; i < count; ++i)
    values[i] = static_cast<T>((static_cast<std::uint32_t>(i * 2654435761U) * 0x1p-32 - 0.25) / 3);
  return values;
}

template <class T>
std::string sha256(const std::vector<T>& values) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(values.data()), values.size() * sizeof(T), hash.data());
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned byte : hash) hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

}  // namespace test
