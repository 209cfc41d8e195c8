// CUB, from two releases in one program. Its scratch memory is allocated once, outside the timing.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/core/policy.hpp"

namespace bench {

/// Float sums of segments.
struct cub_segment_peers {
  using by_offsets = void (*)(const float* in, float* out, const std::int64_t* offsets, std::size_t segments,
                              upsweep::gpu_stream stream);

  by_offsets scan = nullptr;
  by_offsets reduce = nullptr;
  void (*scan_by_key)(const float* in, float* out, const std::int32_t* keys, std::size_t count,
                      upsweep::gpu_stream stream) = nullptr;
};

/// Null where a release lacks the algorithm.
template <class T>
struct cub_peers {
  using call = void (*)(const T* in, T* out, std::size_t count, upsweep::gpu_stream stream);

  int version = 0;
  call scan = nullptr;
  call run_to_run_scan = nullptr;
  call reduce = nullptr;
  cub_segment_peers segments{};
};

template <class T>
cub_peers<T> toolkit_cub();

/// The release in UPSWEEP_NEWEST_CCCL, or the toolkit's again if the build was given none.
template <class T>
cub_peers<T> newest_cub();

}  // namespace bench
