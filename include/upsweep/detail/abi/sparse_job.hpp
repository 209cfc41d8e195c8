// Offsets from sizes, packing, and COO to CSR. The arrays are contiguous.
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
UPSWEEP_API void execute(const call_site& where, const csr_job& job);

}  // namespace upsweep::detail
