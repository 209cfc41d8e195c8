// The running maximum of a sum over the places of positive weight, divided by its last value.
#pragma once

#include <cstdint>
#include <limits>

#include "algorithms/cdf/cdf_plan.hpp"
#include "recipes/pieces.hpp"

namespace upsweep::detail {

template <class T, class Executor>
void distribute(Executor& on, const cdf_plan& job) {
  constexpr T greatest = std::numeric_limits<T>::max();
  const std::int64_t size = job.out.size;
  const std::int64_t inner = job.shape.inner;
  const std::int64_t slab = job.shape.length * inner;
  const bool is_in_place = job.out.data == job.weights.data;
  const auto sum_memory = on.template allocate<T>(is_in_place ? size : 0);
  const auto total_memory = on.template allocate<T>(size / job.shape.length);
  T* const out = job.out.as<T>();
  T* const sums = is_in_place ? sum_memory.data() : out;
  T* const totals = total_memory.data();
  const any_array weights = job.weights;

  scan_dense(on, weights, array_of(sums, size), job.shape, opcode_of<plus>);
  on.for_each(size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    with_reals(weights, [&](const auto* items) {
      transform_each(
          run, [=](std::int64_t i) { return twin<T>{convert<T>(items[i]), sums[i]}; },
          [=](std::int64_t i, twin<T> read) {
            const auto [weight, sum] = read;
            if (!(weight >= 0 && weight <= greatest)) run.fail(fault::bad_weight, i);
            out[i] = weight > 0 ? sum : 0;
          });
    });
  });
  scan_dense(on, job.out, job.out, job.shape, opcode_of<maximum>);
  on.for_each(size / job.shape.length, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t line) {
      const std::int64_t last = (line / inner + 1) * slab - inner + line % inner;
      totals[line] = out[last];
      if (!(out[last] > 0 && out[last] <= greatest)) run.fail(fault::bad_weight_sum, last);
    });
  });
  if (!job.normalizes) return;
  const dense_axis shape = job.shape;
  on.for_each(size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_slab(
        run, shape, [=](std::int64_t line) { return totals[line]; },
        [=](std::int64_t first, const auto& part, auto total_of) {
          transform_each(
              part, [=](std::int64_t i) { return twin<T>{out[first + i], total_of(i)}; },
              [=](std::int64_t i, twin<T> read) { out[first + i] = read.first / read.second; });
        });
  });
}

template <class Executor>
void follow(Executor& on, const cdf_plan& job) {
  job.out.type == dtype_of<float> ? distribute<float>(on, job) : distribute<double>(on, job);
}

}  // namespace upsweep::detail
