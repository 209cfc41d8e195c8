// Compiles compaction for each size of item, and dispatches to it.

#include "upsweep/detail/cuda/launch_select.cuh"

#include <cstdint>
#include <type_traits>

#include "algorithms/select/select_plan.hpp"
#include "arrays/words.hpp"

namespace upsweep::detail {
namespace {

/// Tests numbers by their bits, so that one kernel serves all the types of a size.
template <class Bits>
struct number_test {
  explicit number_test(dtype type) {
    element_types::visit(type, [&]<class T>(std::type_identity<T>) {
      if constexpr (infinity_bits<T> != 0) magnitude >>= 1, infinity = static_cast<Bits>(infinity_bits<T>);
    });
  }

  UPSWEEP_DEVICE bool operator()(Bits value) const { return (value & magnitude) != 0; }
  UPSWEEP_DEVICE bool operator()(Bits a, Bits b) const {
    return a == b ? (a & magnitude) <= infinity : ((a | b) & magnitude) == 0;
  }

  Bits magnitude = static_cast<Bits>(-1);
  Bits infinity = static_cast<Bits>(-1);
};

template <class Item>
void select_by_mask(const gpu_call& call, const select_plan& job) {
  const passes<const std::uint8_t*> rule{static_cast<const std::uint8_t*>(job.marks.marks.data)};
  const auto launch = job.plan.what == selection::partition
                          ? launch_select<selection::partition, true, const Item*, Item*, decltype(rule)>
                          : launch_select<selection::kept, true, const Item*, Item*, decltype(rule)>;
  launch(call, job.plan, job.items.as<const Item>(), static_cast<Item*>(job.out), rule);
}

}  // namespace

void perform(const gpu_call& call, const select_plan& job) {
  const bool is_masked = job.plan.what == selection::kept || job.plan.what == selection::partition;
  const std::size_t bytes = job.items.item_bytes;
  if (is_masked && widest_word(bytes, job.items.data, job.out) != bytes) {
    bytes == 8 ? select_by_mask<twin<std::uint32_t>>(call, job)
               : select_by_mask<twin<std::uint64_t>>(call, job);
    return;
  }
  visit_word(bytes, [&]<class Bits>(std::type_identity<Bits>) {
    const Bits* const items = job.items.as<const Bits>();
    const number_test<Bits> test(job.marks.marks.type);
    if (is_masked) {
      select_by_mask<Bits>(call, job);
    } else if (job.plan.what == selection::indices) {
      launch_select<selection::indices, false>(call, job.plan, items, static_cast<std::int64_t*>(job.out),
                                               passes<const Bits*, number_test<Bits>>{items, test});
    } else {
      launch_select<selection::runs, false>(call, job.plan, items, static_cast<Bits*>(job.out),
                                            key_head<const Bits*, number_test<Bits>>{items, test});
    }
  });
}

}  // namespace upsweep::detail
