// CUB, from two releases in one program. Its scratch memory is allocated once, outside the timing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "upsweep/policy.hpp"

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

struct cub_use_peers {
  void (*select)(const float* in, float* out, std::uint64_t* found, std::size_t count,
                 const std::uint8_t* mask, upsweep::gpu_stream stream);
  void (*sort)(const std::uint32_t* keys, std::uint32_t* sorted_keys, const std::uint32_t* values,
               std::uint32_t* sorted_values, std::size_t count, upsweep::gpu_stream stream);
  void (*histogram)(const float* in, int* counts, std::size_t count, upsweep::gpu_stream stream);
};

/// `select` keeps what is below 0.5 if there is no mask, `sort` may have no values, and `histogram` has 256
/// bins from 0 to 1.
cub_use_peers toolkit_cub_uses();
cub_use_peers newest_cub_uses();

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

inline std::string name_of(int cub_version) {
  return "CUB " + std::to_string(cub_version / 100000) + "." + std::to_string(cub_version / 100 % 1000);
}

}  // namespace bench
