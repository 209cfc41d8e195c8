// Offsets from sizes, packing, expansion, and COO to CSR. The arrays are contiguous.
#pragma once

#include <cstdint>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

struct offsets_job {
  any_array sizes;
  any_array offsets;
};

struct pack_job {
  any_array items;
  any_array starts;
  offsets_job places;
  any_array out;
};

/// Fills each segment of `out` with its value.
struct expand_job {
  any_array values;  // if absent, a segment's value is its index
  any_array offsets;
  any_array out;
  any_array lengths{};  // in place of the offsets
};

struct csr_job {
  any_array rows;
  any_array columns;
  any_array values;
  std::int64_t column_count;
  any_array indptr;
  any_array indices;
  any_array data;
};

UPSWEEP_API void execute(const call_site& where, const offsets_job& job);
UPSWEEP_API void execute(const call_site& where, const pack_job& job);
UPSWEEP_API void execute(const call_site& where, const expand_job& job);
UPSWEEP_API void execute(const call_site& where, const csr_job& job);

}  // namespace upsweep::detail
