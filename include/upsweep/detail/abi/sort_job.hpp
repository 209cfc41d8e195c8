// Radix sort, as both back ends take it.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct sort_job {
  std::int64_t length;  // of a row
  bool descending;
  int begin_bit;
  int end_bit;
  dense_array keys;
  dense_array sorted_keys{};    // absent for an argsort
  dense_array values{};         // absent for an argsort, whose values are the indices within a row
  dense_array sorted_values{};  // absent for keys alone
};

UPSWEEP_API void execute(const cpu_call& call, const sort_job& job);
UPSWEEP_API void execute(const gpu_call& call, const sort_job& job);

/// Maps the bits of a key to an unsigned *rank* that ascends in the order asked for. For floats that is
/// NumPy's: the two zeros are equal, and all NaNs are equal and above infinity.
template <class Bits, bool IsFloat>
struct key_order {
  using key = Bits;
  using word = std::conditional_t<sizeof(Bits) == 8, std::uint64_t, std::uint32_t>;
  static constexpr bool is_float = IsFloat;
  static constexpr word top = std::numeric_limits<Bits>::max();
  static constexpr word sign = top ^ top >> 1;

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE word rank(word bits) const {
    return unflipped_rank(bits) ^ flip;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE word unflipped_rank(word bits) const {
    if constexpr (IsFloat) {
      const word magnitude = bits & ~sign;
      const word negative = bits >= sign ? ~word{0} : 0;
      bits = (sign + ((magnitude ^ negative) - negative)) | (magnitude > infinity ? top : 0);
    }
    return bits;
  }

  word flip;
  word infinity;
};

/// The bits of +infinity in a real type, or 0 if it has none.
template <class T>
inline constexpr std::uint64_t infinity_bits = std::is_same_v<T, float16>    ? 0x7C00
                                               : std::is_same_v<T, bfloat16> ? 0x7F80
                                               : std::is_same_v<T, float>    ? 0x7F800000
                                               : std::is_same_v<T, double>   ? 0x7FF0000000000000
                                                                             : 0;

/// Calls f(key_order).
template <class F>
void visit_key_order(const sort_job& job, F f) {
  element_types::visit(job.keys.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (real_number<T>) {
      using order = key_order<unsigned_like_t<T>, !std::is_integral_v<T>>;
      constexpr bool is_signed_integer = std::is_integral_v<T> && std::is_signed_v<T>;
      f(order{.flip = (is_signed_integer ? order::sign : 0) ^ (job.descending ? order::top : 0),
              .infinity = static_cast<typename order::word>(infinity_bits<T>)});
    }
  });
}

}  // namespace upsweep::detail
