// The built-ins of <numeric> that are the scan kernel with another load or store.

#include <type_traits>

#include "gpu/converting_io.cuh"
#include "upsweep/detail/core/source.hpp"

namespace upsweep::detail {

namespace {

template <class F>
void visit_real_sum(const gpu_job& job, F f) {
  visit_kernel_type<plus>(job.accumulator, [&]<class T>(std::type_identity<T> type) {
    if constexpr (arithmetic<T>) f(type);
  });
}

}  // namespace

void gpu_dot_product(const gpu_job& job, any_input factors) {
  visit_real_sum(job, [&]<class T>(std::type_identity<T>) {
    const zip_load<T, multiplies, any_load<T>, any_load<T>> products{
        any_load<T>(job.input), any_load<T>(factors), {}};
    launch_job<T>(job, products, plus{}, store_total<T>(job));
  });
}

void gpu_adjacent_difference(const gpu_job& job) {
  visit_real_sum(job, [&]<class T>(std::type_identity<T>) {
    const difference_store<converting_output<T>, T, minus> differences{{job.output, job.accumulator}, {}};
    launch_job<T>(job, any_load<T>(job.input), take_later{}, differences);
  });
}

}  // namespace upsweep::detail
