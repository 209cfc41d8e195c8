#include "cpu/affine_tree.hpp"

#include <cstddef>

#include "cpu/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/affine_tree.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Calls visit(d, parent) for the vectors of a level, in order.
template <class T, class Visit>
HWY_INLINE void for_each_parent(std::size_t parents, upcoming& soon, Visit visit) {
  const hn::CappedTag<T, 32 / sizeof(T)> d;
  if (parents >= hn::Lanes(d)) {
    for (std::size_t i = 0; i < parents; i += hn::Lanes(d)) {
      __builtin_prefetch(soon.first, 0, 2);
      __builtin_prefetch(soon.second, 0, 2);
      soon = {soon.first + hn::Lanes(d) * sizeof(T), soon.second + hn::Lanes(d) * sizeof(T)};
      visit(d, i);
    }
  } else {
    for (std::size_t i = 0; i < parents; ++i) visit(hn::CappedTag<T, 1>(), i);
  }
}

template <class T>
void sweep_up(T* a, T* b, std::size_t count, upcoming soon) {
  for (; count > 1; a += count, b += count, count /= 2) {
    for_each_parent<T>(count / 2, soon, [=](auto d, std::size_t i) HWY_ATTR {
      hn::Vec<decltype(d)> left_a, right_a, left_b, right_b;  // NOLINT(readability-isolate-declaration)
      hn::LoadInterleaved2(d, a + 2 * i, left_a, right_a);
      hn::LoadInterleaved2(d, b + 2 * i, left_b, right_b);
      hn::StoreU(hn::Mul(right_a, left_a), d, a + count + i);
      hn::StoreU(hn::Add(hn::Mul(right_a, left_b), right_b), d, b + count + i);
    });
  }
}

/// Only the b of a prefix is ever needed. A right child ends where its parent does, and a left one starts
/// where the parent before it ends: for the first, that is the slot of a last child, which nothing reads.
template <class T>
void sweep_down(const T* a, T* b, std::size_t count, const T* before, T after, upcoming soon) {
  a += 2 * count - 2;
  b += 2 * count - 2;
  *b = after;
  for (std::size_t children = 2; children <= count; children *= 2) {
    a -= children;
    b -= children;
    const T first = b[0];
    b[children - 1] = before != nullptr ? *before : T{0};
    for_each_parent<T>(children / 2, soon, [=](auto d, std::size_t i) HWY_ATTR {
      hn::Vec<decltype(d)> left_a, left_b, unused;  // NOLINT(readability-isolate-declaration)
      hn::LoadInterleaved2(d, a + 2 * i, left_a, unused);
      hn::LoadInterleaved2(d, b + 2 * i, left_b, unused);
      const T* const parent = b + children + i;
      hn::StoreInterleaved2(hn::Add(hn::Mul(left_a, hn::LoadU(d, parent - 1)), left_b), hn::LoadU(d, parent),
                            d, b + 2 * i);
    });
    if (before == nullptr) b[0] = first;
  }
}

affine_tree<float> of_floats() { return {sweep_up<float>, sweep_down<float>}; }
affine_tree<double> of_doubles() { return {sweep_up<double>, sweep_down<double>}; }

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(of_floats);
HWY_EXPORT(of_doubles);

template <>
affine_tree<float> find_affine_tree() {
  return HWY_DYNAMIC_DISPATCH(of_floats)();
}

template <>
affine_tree<double> find_affine_tree() {
  return HWY_DYNAMIC_DISPATCH(of_doubles)();
}

}  // namespace upsweep::detail
#endif
