// CUB, from two releases in one program. Its scratch memory is allocated once, outside the timing.
#pragma once

#include <cstddef>

#include "upsweep/core/policy.hpp"

namespace bench {

/// Null where a release lacks the algorithm.
template <class T>
struct cub_peers {
  using call = void (*)(const T* in, T* out, std::size_t count, upsweep::gpu_stream stream);

  int version = 0;
  call scan = nullptr;
  call run_to_run_scan = nullptr;
  call reduce = nullptr;
};

template <class T>
cub_peers<T> toolkit_cub();

/// The release in UPSWEEP_NEWEST_CCCL, or the toolkit's again if the build was given none.
template <class T>
cub_peers<T> newest_cub();

}  // namespace bench
