// Sums that move only narrow items. Converting those on the way into shared memory would set the pace, so
// these kernels stage them as they are.

#include <cstdint>
#include <type_traits>

#include "cuda/any_array.cuh"

namespace upsweep::detail {
namespace {

template <class T, class From>
transform_load<T, pass_through, iterator_load<const From*>> load_narrow(const gpu_job& job) {
  return {{static_cast<const From*>(job.input.data)}, {}};
}

template <class Element>
bool try_widening_total(const gpu_job& job) {
  using From = std::conditional_t<std::is_same_v<Element, bool>, std::uint8_t, Element>;
  using T = std::conditional_t<std::is_integral_v<From>, std::uint64_t,
                               std::conditional_t<half_number<From>, float, double>>;
  if constexpr (sizeof(From) < sizeof(T)) {
    if (holds<T>(job.accumulator)) {
      launch_job<T>(job, load_narrow<T, From>(job), plus{}, store_total<T>(job));
      return true;
    }
  }
  return false;
}

template <class Element>
bool try_narrow_scan(const gpu_job& job, emit what) {
  if constexpr (sizeof(Element) <= 2 && !std::is_same_v<Element, bool>) {
    using Item = wrapping_t<Element>;
    using T = std::conditional_t<half_number<Item>, float, std::uint32_t>;
    if (job.output.type == job.input.type &&
        job.accumulator == dtype_of<std::conditional_t<half_number<Item>, float, Element>>) {
      launch_job<T>(job, load_narrow<T, Item>(job), plus{},
                    scan_store<iterator_output<Item*, T>>{{static_cast<Item*>(job.output.data)}, what});
      return true;
    }
  }
  return false;
}

}  // namespace

bool try_narrow_sum(const gpu_job& job, emit what) {
  bool launched = false;
  element_types::visit(job.input.type, [&]<class Element>(std::type_identity<Element>) {
    launched =
        try_narrow_scan<Element>(job, what) || (what == emit::total && try_widening_total<Element>(job));
  });
  return launched;
}

}  // namespace upsweep::detail
