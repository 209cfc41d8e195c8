// The shared library's CPU entry points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/config.hpp"

namespace upsweep::detail {

/// A tile-level load. The library reads `array` itself, unless there is a `fill`.
struct cpu_load {
  any_input array;
  /// Writes the accumulators for the items [first, first + count) to `tile`. Called from many threads.
  void (*fill)(const void* context, std::size_t first, std::size_t count, void* tile) = nullptr;
  const void* context = nullptr;
};

/// A tile-level store. The library writes `array` itself, unless there is a `drain`.
struct cpu_store {
  any_output array;
  /// Takes the results for the items [first, first + count). Called from many threads.
  void (*drain)(const void* context, std::size_t first, std::size_t count, const void* tile) = nullptr;
  const void* context = nullptr;
};

struct cpu_job {
  const char* function;
  int threads;  // at most; 0 for no limit
  dtype accumulator;
  std::size_t count;
  cpu_load load;
  cpu_store store;
  void* frontier;  // a frontier<kernel_t<Op, accumulator>>, which the job advances by `count`; a reduction
                   // also computes its prefix
  std::size_t batch_count = count;  // the items of the whole call, if this is one line of many
};

UPSWEEP_API void cpu_scan(const cpu_job& job, opcode op, emit what);
UPSWEEP_API void cpu_scan_lines(const line_job& job, int threads, const builtin_operands& operands,
                                opcode op);
UPSWEEP_API void cpu_map_reduce(const line_job& job, int threads, const builtin_operands& operands,
                                map_reduce kind);

/// A whole sum of integers of 4 or 8 bytes, on the calling thread.
UPSWEEP_API void cpu_running_sum(std::uint64_t init, const void* in, std::size_t count, void* out,
                                 std::size_t item_bytes, bool exclusive);

/// Some whole lines of a layout.
struct line_box {
  places origin;
  std::int64_t steps;
  std::int64_t lines;
  std::int64_t columns;
};

/// One thread's part in a job over lines. It may call in up to `threads` for a long line.
class UPSWEEP_API line_worker {
 public:
  virtual void scan(const line_box& box, int threads) = 0;

  /// Segment first_segment + i is the items from bounds[i] up to bounds[i + 1].
  virtual void scan_segments(std::span<const std::int64_t> bounds, std::int64_t first_segment,
                             int threads) = 0;

  virtual ~line_worker() = default;
};

struct line_workers {
  std::size_t value_bytes;
  bool allows_empty;  // a reduction has a value for an empty segment
  std::unique_ptr<line_worker> (*make)(const void* context);
  const void* context;
};

/// Checks a job's segments, if it has any, and shares it among workers.
UPSWEEP_API void schedule_lines(const line_job& job, int threads, const line_workers& workers);

/// sum + terms[0] + terms[1] + ..., strictly in that order, whatever the caller's compiler flags.
UPSWEEP_API float sum_in_order(float sum, const float* terms, std::size_t count);
UPSWEEP_API double sum_in_order(double sum, const double* terms, std::size_t count);

/// The instruction sets that were compiled and that this machine has, the best first.
UPSWEEP_API std::vector<std::string_view> simd_targets();

/// Sends later calls to one of simd_targets(), for tests and benchmarks.
UPSWEEP_API void use_simd_target(std::string_view name);

/// While it lives, the thread rounds to nearest and keeps subnormals. Linking any part of a program
/// with -ffast-math turns that off for the whole process.
class UPSWEEP_API ieee_mode {
 public:
  ieee_mode();
  ieee_mode(const ieee_mode&) = delete;
  ieee_mode& operator=(const ieee_mode&) = delete;
  ~ieee_mode();

 private:
  std::uint64_t saved_;
};

/// How many threads a policy's limit (0 for none) comes to here and now.
UPSWEEP_API int usable_threads(int limit);

/// Calls work(context) `threads` times in ieee_mode, as concurrently as the machine allows, and
/// rethrows the first exception. No call may count on another one having started.
UPSWEEP_API void run_workers(int threads, void (*work)(void*), void* context);

template <class Work>
void run_workers(int threads, Work work) {
  run_workers(threads, [](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

/// Waits a little, and gives up the core once `attempts` shows that spinning is in vain.
UPSWEEP_API void back_off(unsigned attempts);

}  // namespace upsweep::detail
