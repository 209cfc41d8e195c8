// The products of an adjoint on the CPU. Each run follows its run of g, while that is in the cache.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "algorithms/pointwise/formula_loops.hpp"
#include "algorithms/recurrence/recurrence_plan.hpp"
#include "simd/columns/scan_columns.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {

template <class T>
class cpu_products final : public run_follower {
 public:
  explicit cpu_products(const recurrence_plan& job)
      : g_(any_input{job.h.data, job.h.type}, job.accumulator),
        factors_(job.factors, job.accumulator),
        products_(job.products, job.accumulator),
        bounds_{0, job.lines.output_count() - 1},
        next_(job.lines.layout.steps.stride.out.first),
        multiply_(find_formula_loop(formula::product, job.accumulator)) {}

  void follow(std::int64_t origin, std::int64_t stride, std::int64_t count) const override {
    if (stride < 0) return follow(origin + (count - 1) * stride, -stride, count);
    constexpr std::int64_t batch = 1024 / sizeof(T);
    alignas(64) T buffers[3][batch];
    const std::ptrdiff_t ahead = next_ < 0 ? -2 * cpu_tuning::prefetch_bytes : 2 * cpu_tuning::prefetch_bytes;
    for (auto [first, last] = bounds_.trim(origin + next_, stride, count); first < last; first += batch) {
      const auto size = static_cast<std::size_t>(std::min(batch, last - first));
      const std::int64_t at = origin + first * stride;
      const T* const g = g_.leaves(at, stride, size, buffers[0]);
      const T* const factors = factors_.leaves(at + next_, stride, size, buffers[1]);
      T* const in_array = products_.dense_at<T>(at, stride);
      if (in_array != nullptr) {
        prefetch_ahead(factors, size * sizeof(T), ahead);
        prefetch_ahead(in_array, size * sizeof(T), ahead);
      }
      multiply_(g, factors, g, in_array != nullptr ? in_array : buffers[2], size);
      if (in_array == nullptr) products_.write(at, stride, size, buffers[2]);
    }
  }

 private:
  converting_array g_;
  converting_array factors_;
  converting_array products_;
  item_bounds bounds_;
  std::int64_t next_;
  formula_loop multiply_;
};

}  // namespace upsweep::detail
