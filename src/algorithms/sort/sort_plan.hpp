// A sort whose arguments have been checked, and the order of its keys.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "upsweep/detail/abi/sort_job.hpp"

namespace upsweep::detail {

struct sort_plan : sort_job {
  std::int64_t length;  // of a row
};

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

/// Calls f(key_order).
template <class F>
void visit_key_order(const sort_plan& job, F f) {
  element_types::visit(job.keys.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (real_number<T>) {
      using order = key_order<unsigned_like_t<T>, !std::is_integral_v<T>>;
      constexpr bool is_signed_integer = std::is_integral_v<T> && std::is_signed_v<T>;
      f(order{.flip = (is_signed_integer ? order::sign : 0) ^ (job.descending ? order::top : 0),
              .infinity = static_cast<typename order::word>(infinity_bits<T>)});
    }
  });
}

void perform(const cpu_call& call, const sort_plan& job);
void perform(const gpu_call& call, const sort_plan& job);

}  // namespace upsweep::detail
