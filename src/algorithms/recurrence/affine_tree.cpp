#include "algorithms/recurrence/affine_tree.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/recurrence/affine_tree.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "simd/io-inl.hpp"
#include "simd/step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// As in canonical_tree, the sweeps go through tiers of SIMD steps and a scalar crown, and a node keeps only
/// its left child, at its middle. On the way down only the state is needed, which is the b of a prefix.
template <class T>
class affine_sweeps {
  using shape = step<plus, T>;

 public:
  static affine<T> up(affine_run<const T> leaves, affine_run<T> nodes, std::size_t count, bool is_far,
                      std::size_t others) {
    if (count < shape::size) return up_crown(leaves, nodes, count);
    affine_run<T> parent = nodes + count;
    for (std::size_t i = 0; i < count; i += shape::size, parent = parent + lanes<T>) {
      if (is_far) {
        const std::ptrdiff_t distance = tree_prefetch_distance(sizeof(T), count - i, others);
        prefetch_ahead(leaves.a + i, shape::size * sizeof(T), distance);
        prefetch_ahead(leaves.b + i, shape::size * sizeof(T), distance);
      }
      const auto [a, b] = up_step(leaves + i, nodes + i);
      hn::Store(a, tag<T>(), parent.a);
      hn::Store(b, tag<T>(), parent.b);
    }
    return up(nodes + count, nodes + count, count / shape::radix, false, 0);
  }

  /// The state after a leaf is the one before the next, so the states move back by one place.
  static void down(affine_run<T> nodes, std::size_t count, const T* before, T* h, bool streams) {
    const std::size_t started = std::min(count, shape::size);
    down_in_place(nodes, count, before, started);
    const auto finish = [&](auto sink) HWY_ATTR {
      std::memmove(h, nodes.b + 1, (started - 1) * sizeof(T));
      return down_steps(nodes, count, started, count, sink);
    };
    if (streams && started != count) {
      finish(streaming_sink<T>(h + started - 1, hn::Load(tag<T>(), nodes.b + started - lanes<T>))).flush();
      hwy::FlushStream();
    } else {
      finish(plain_sink<T>{h + started - 1});
    }
  }

 private:
  /// Replaces the b of a tier's first `wanted` nodes with the state before each.
  static void down_in_place(affine_run<T> tier, std::size_t count, const T* before, std::size_t wanted) {
    const bool is_crown = count < shape::size;
    // With no state before them, the blocks that start the line must end in their own b: 0 * -0 + b is b.
    if (before == nullptr) {
      for (std::size_t half = is_crown ? 1 : lanes<T>; half < std::min(count, shape::size); half *= 2)
        tier.a[half] = 0;
    }
    if (is_crown) return down_crown(before != nullptr ? *before : -T{0}, tier, count);
    down_in_place(tier + count, count / shape::radix, before, count / shape::radix);
    down_steps(tier, count, 0, wanted, plain_sink<T>{tier.b});
  }

  template <class Sink>
  HWY_INLINE static Sink down_steps(affine_run<T> tier, std::size_t count, std::size_t first,
                                    std::size_t last, Sink sink) {
    for (std::size_t i = first; i < last; i += shape::size)
      down_step(hn::Load(tag<T>(), tier.b + count + i / shape::radix), tier + i, sink);
    return sink;
  }

  template <int Level = shape::levels>
  HWY_INLINE static vector_pair<T> up_step(affine_run<const T> leaves, affine_run<T> lefts) {
    const tag<T> d;
    if constexpr (Level == 0) {
      return {hn::LoadU(d, leaves.a), hn::LoadU(d, leaves.b)};
    } else {
      constexpr std::size_t half = lanes<T> << (Level - 1);
      const auto [a0, b0] = up_step<Level - 1>(leaves, lefts);
      const auto [a1, b1] = up_step<Level - 1>(leaves + half, lefts + half);
      const auto [left_a, right_a] = split_children<Level, T>(d, a0, a1);
      const auto [left_b, right_b] = split_children<Level, T>(d, b0, b1);
      hn::Store(left_a, d, lefts.a + half);
      hn::Store(left_b, d, lefts.b + half);
      return {hn::Mul(right_a, left_a), hn::Add(hn::Mul(right_a, left_b), right_b)};
    }
  }

  template <int Level = shape::levels, class Sink>
  HWY_INLINE static void down_step(vector<T> before, affine_run<T> lefts, Sink& sink) {
    if constexpr (Level == 0) {
      sink.put(before);
    } else {
      const tag<T> d;
      const affine_run<T> middle = lefts + (lanes<T> << (Level - 1));
      const vector<T> between = hn::Add(hn::Mul(hn::Load(d, middle.a), before), hn::Load(d, middle.b));
      const auto [first, second] = merge_children<Level, T>(d, before, between);
      down_step<Level - 1>(first, lefts, sink);
      down_step<Level - 1>(second, middle, sink);
    }
  }

  static affine<T> up_crown(affine_run<const T> leaves, affine_run<T> lefts, std::size_t count) {
    if (count == 1) return {*leaves.a, *leaves.b};
    const std::size_t half = count / 2;
    const affine<T> left = up_crown(leaves, lefts, half);
    const affine<T> right = up_crown(leaves + half, lefts + half, half);
    lefts.a[half] = left.a;
    lefts.b[half] = left.b;
    return compose{}(left, right);
  }

  static void down_crown(T before, affine_run<T> lefts, std::size_t count) {
    for (std::size_t half = count / 2; half != 0; half /= 2) {
      const affine_run<T> middle = lefts + half;
      down_crown(compose{}(starting_from(before), {*middle.a, *middle.b}).b, middle, half);
    }
    *lefts.b = before;
  }
};

affine_tree<float> of_floats() { return {affine_sweeps<float>::up, affine_sweeps<float>::down}; }
affine_tree<double> of_doubles() { return {affine_sweeps<double>::up, affine_sweeps<double>::down}; }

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
