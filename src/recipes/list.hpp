// Instantiates execute(Call, job) for each recipe, once it has been defined.
#pragma once

#include "upsweep/detail/abi/histogram_job.hpp"

#define UPSWEEP_INSTANTIATE_RECIPES(Call)                               \
  template UPSWEEP_API void execute(const Call&, const histogram_job&); \
  template UPSWEEP_API void execute(const Call&, const bincount_job&);  \
  template UPSWEEP_API void execute(const Call&, const quantiles_job&); \
  template UPSWEEP_API void execute(const Call&, const equalize_job&);  \
  template UPSWEEP_API void execute(const Call&, const cdf_job&);       \
  template UPSWEEP_API void execute(const Call&, const offsets_job&);   \
  template UPSWEEP_API void execute(const Call&, const pack_job&);      \
  template UPSWEEP_API void execute(const Call&, const csr_job&)
