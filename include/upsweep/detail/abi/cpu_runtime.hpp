// What the shared library lends to the CPU engines that are compiled with a user's operator: threads, a
// schedule for lines, and the floating-point mode.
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

/// Transposes a dense matrix whose sides are multiples of 16, and prefetches as many bytes from `later` on,
/// if that is not null.
using transposer_of_tiles = void (*)(const void* from, std::ptrdiff_t rows, std::ptrdiff_t columns, void* to,
                                     const void* later);

/// For words of 4 or 8 bytes, and the best instruction set.
UPSWEEP_API transposer_of_tiles find_tile_transposer(std::size_t word_bytes);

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

/// How many threads a policy's limit (0 for the default) comes to here and now.
UPSWEEP_API int usable_threads(int limit);

/// The CPUs' worth of time that this process's control groups allow, rounded up, or 0 if they set no quota.
/// `root` is the root of the file system, or a copy of it in a test.
UPSWEEP_API int quota_of_cpus(const char* root);

/// Calls work(context) in ieee_mode on up to `threads` threads, and rethrows the first exception. No call may
/// count on another one having started, or ever starting.
UPSWEEP_API void run_workers(int threads, void (*work)(void*), void* context);

template <class Work>
void run_workers(int threads, Work work) {
  run_workers(threads, [](void* context) { (*static_cast<Work*>(context))(); }, &work);
}

/// Waits a little, and gives up the core once `attempts` shows that spinning is in vain.
UPSWEEP_API void back_off(unsigned attempts);

}  // namespace upsweep::detail
