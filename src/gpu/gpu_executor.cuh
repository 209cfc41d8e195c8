// Follows a recipe on the GPU. See recipes/steps.hpp.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "recipes/steps.hpp"
#include "upsweep/detail/abi/data_check.hpp"
#include "upsweep/detail/cuda/launch.cuh"
#include "upsweep/detail/cuda/segment_marks.cuh"

namespace upsweep::detail {

/// A lane's part of its warp's items.
struct lane_run {
  static constexpr std::int64_t step = warp_size;
  static constexpr int batch = gpu_tuning::lane_batch;

  UPSWEEP_DEVICE void fail(fault kind, std::int64_t index) const {
    *failed_pass = pass;
    record_fault(status, kind, index);
  }

  std::int64_t first;
  std::int64_t last;
  gpu_status* status;
  unsigned* failed_pass;
  unsigned pass;  // from 1
};

template <class Step>
__global__ void step_kernel(lane_run all, unsigned warp_items, const Step step) {
  // A pass that fails still runs to its end, to find its first fault.
  if (const unsigned failed = *static_cast<volatile unsigned*>(all.failed_pass);
      failed != 0 && failed != all.pass)
    return;
  const std::int64_t first =
      (std::int64_t{blockIdx.x} * gpu_tuning::block_warps + threadIdx.x / warp_size) * warp_items;
  all.first = first + lane_index();
  all.last = min(first + warp_items, all.last);
  if (all.first < all.last) step(all);
}

class gpu_executor {
 public:
  using run = lane_run;

  template <class T>
  class scratch : gpu_scratch {
   public:
    using gpu_scratch::gpu_scratch;
    [[nodiscard]] T* data() const { return static_cast<T*>(gpu_scratch::data()); }
  };

  explicit gpu_executor(const gpu_call& call)
      : function(call.function), call_(call), device_(current_gpu(function)) {}

  template <class T>
  [[nodiscard]] scratch<T> allocate(std::int64_t count) const {
    return {function, call_.policy, static_cast<std::size_t>(count) * sizeof(T)};
  }

  template <class Step>
  void for_each(std::int64_t count, Step step) {
    ++passes_;
    extend_pass(count, step);
  }

  /// As for_each, but the step belongs to the pass before it, and so runs even if that pass has failed.
  template <class Step>
  void extend_pass(std::int64_t count, Step step) {
    if (count == 0) return;
    if (!failed_pass_) failed_pass_.emplace(function, call_.policy, device_, sizeof(std::uint64_t));
    const std::int64_t resident_lanes = std::int64_t{device_.multiprocessors} * 2048;
    const auto warp_items = static_cast<unsigned>(
        warp_size * std::clamp<std::int64_t>(count / resident_lanes, 1, gpu_tuning::most_lane_steps));
    launch(function, call_.policy, step_kernel<Step>,
           static_cast<unsigned>((count - 1) / (warp_items * gpu_tuning::block_warps) + 1), 0, false,
           run{0, count, call_.policy.status(), static_cast<unsigned*>(failed_pass_->data()), passes_},
           warp_items, step);
  }

  void end_checks() const { data_check::end(call_.policy); }

  void scan(const line_job& job, const builtin_operands& operands, opcode op) const {
    gpu_scan_lines(job, call_.policy, operands, op);
  }
  void map_reduce(const line_job& job, const builtin_operands& operands, detail::map_reduce kind) const {
    gpu_map_reduce(job, call_.policy, operands, kind);
  }

  [[nodiscard]] const gpu_call& call() const { return call_; }

  const char* function;

 private:
  gpu_call call_;
  gpu_device device_;
  std::optional<cleared_scratch> failed_pass_;
  unsigned passes_ = 0;
};

}  // namespace upsweep::detail
