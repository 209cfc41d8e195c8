// Scans and reductions among the threads of your own kernel, in the canonical order. They are all in headers.
//
//     __shared__ up::block_memory<256, float> memory;
//     up::block block(memory);
//     const float sum = block.reduce(x);
//
// detail/collective/calls.cuh has the members of every scope, and docs/collectives.md the manual.
#pragma once

#include "upsweep/detail/collective/scopes.cuh"  // IWYU pragma: export
