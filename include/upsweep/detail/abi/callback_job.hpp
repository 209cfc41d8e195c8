// The jobs with which the CPU's header engines put the library's SIMD kernels to work on the user's iterators
// and transforms. Their arguments have been checked.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/scan_job.hpp"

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

/// Advances the caller's frontier over a run of items.
struct frontier_job {
  opcode op;
  emit what;
  dtype accumulator;
  std::size_t count;
  cpu_load load;
  cpu_store store;
  void* frontier;  // a frontier<kernel_t<Op, accumulator>>; a reduction also computes its prefix
  std::size_t batch_count = count;  // the items of the whole call, if this is one line of many
  bool is_last = false;             // a scan then need not advance the frontier
};

/// Lines that are read and written through a line_io of the kernel's type.
struct line_io_job {
  const line_job& lines;
  const void* io;
  builtin_fold fold;
};

/// A whole sum of integers of 4 or 8 bytes, on the calling thread.
struct running_sum_job {
  std::uint64_t init;
  const void* in;
  void* out;
  std::size_t count;
  std::size_t item_bytes;
  bool is_exclusive;
};

UPSWEEP_API void execute(const cpu_call& call, const frontier_job& job);
UPSWEEP_API void execute(const cpu_call& call, const line_io_job& job);
UPSWEEP_API void execute(const cpu_call& call, const running_sum_job& job);

}  // namespace upsweep::detail
