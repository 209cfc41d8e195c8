// Sums with a kernel for their element type. Converting narrow items on the way into shared memory would set
// the pace, so these stage them as they are. Wider ones gain up to a tenth from a kernel without conversions.

#include <cstdint>
#include <type_traits>

#include "gpu/converting_io.cuh"

namespace upsweep::detail {
namespace {

template <class T, class From>
auto typed_load(const gpu_job& job) {
  const iterator_load<const From*> items{static_cast<const From*>(job.input.data)};
  if constexpr (std::is_same_v<T, From>) {
    return items;
  } else {
    return transform_load<T, pass_through, iterator_load<const From*>>{items, {}};
  }
}

template <class From>
bool try_widening_total(const gpu_job& job) {
  using T = std::conditional_t<std::is_integral_v<From>, std::uint64_t,
                               std::conditional_t<half_number<From>, float, double>>;
  if constexpr (sizeof(From) < sizeof(T) && !std::is_same_v<From, bool>) {
    if (holds<T>(job.accumulator)) {
      launch_job<T>(job, typed_load<T, From>(job), plus{}, store_total<T>(job));
      return true;
    }
  }
  return false;
}

template <class Element>
bool try_same_type_scan(const gpu_job& job, emit what) {
  if constexpr (real_number<Element> && !std::is_same_v<Element, bool>) {
    using Item = wrapping_t<Element>;
    using T = std::conditional_t<half_number<Item>, float,
                                 std::conditional_t<(sizeof(Item) < 4), std::uint32_t, Item>>;
    if (job.output.type == job.input.type &&
        job.accumulator == dtype_of<std::conditional_t<half_number<Item>, float, Element>>) {
      launch_job<T>(job, typed_load<T, Item>(job), plus{},
                    scan_store<iterator_output<Item*, T>>{{static_cast<Item*>(job.output.data)}, what});
      return true;
    }
  }
  return false;
}

}  // namespace

bool try_typed_sum(const gpu_job& job, emit what) {
  bool launched = false;
  element_types::visit(job.input.type, [&]<class Element>(std::type_identity<Element>) {
    launched =
        try_same_type_scan<Element>(job, what) || (what == emit::total && try_widening_total<Element>(job));
  });
  return launched;
}

}  // namespace upsweep::detail
