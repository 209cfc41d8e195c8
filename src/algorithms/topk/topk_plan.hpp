// A top-k whose arguments have been checked.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "arrays/index_output.hpp"
#include "arrays/words.hpp"
#include "upsweep/detail/abi/topk_job.hpp"

namespace upsweep::detail {

/// Where a line starts in the input, and in the outputs.
struct line_starts {
  std::int64_t in;
  std::int64_t out;
};

struct topk_plan {
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE line_starts starts_of(std::int64_t line) const {
    const std::int64_t column = stride == 1 ? 0 : line % stride;
    return {(line - column) * length + column, (line - column) * k + column};
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE const std::byte* address(line_starts line,
                                                                            std::int64_t index) const {
    return static_cast<const std::byte*>(items) + (line.in + index * stride) * item_bytes;
  }

  /// The value is read again, since its rank has lost the sign of a zero and the bits of a NaN.
  UPSWEEP_HOST_DEVICE UPSWEEP_INLINE void store(line_starts line, std::int64_t place,
                                                std::int64_t index) const {
    const std::int64_t from = line.in + index * stride;
    const std::int64_t to = line.out + place * stride;
    indices.store(to, index);
    visit_word(item_bytes, [&]<class Bits>(std::type_identity<Bits>) {
      static_cast<Bits*>(values)[to] = static_cast<const Bits*>(items)[from];
    });
  }

  /// Whether 32 bits are enough for a rank and for an index.
  [[nodiscard]] bool is_narrow() const { return item_bytes <= 4 && length <= INT32_MAX; }

  const void* items;
  void* values;
  index_output indices;
  dtype type;
  unsigned item_bytes;
  bool largest;
  std::int64_t lines;
  std::int64_t length;
  std::int64_t stride;  // along a line, in the outputs too
  std::int64_t k;
};

void perform(const cpu_call& call, const topk_plan& plan);
void perform(const gpu_call& call, const topk_plan& plan);

}  // namespace upsweep::detail
