// The operators of the fold kernels. Each has
//
//   item, part            what a lane reads, and the totals of a vector of lines
//   lift(items, step)     a part
//   later(part, steps)    the part of the same items, so many steps further along their lines
//   operator()            of an earlier and a later part
//   start(pass, line)     the part that a line goes on from
//   store(pass, line, part)
//
// An exact one also serves rows, whose items it takes as columns. It then has
//
//   masked(mask, part)    the part with only some lanes
//   is_settled(part)      whether no later item can change the row's result
//   store_across(pass, row, part, whether each lane has one item at most)
#if defined(UPSWEEP_FOLD_OPERATORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_FOLD_OPERATORS_INL
#undef UPSWEEP_FOLD_OPERATORS_INL
#else
#define UPSWEEP_FOLD_OPERATORS_INL
#endif

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "simd/float_elements-inl.hpp"
#include "simd/fold/fold_kernels.hpp"
#include "simd/step-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

/// Of an operator that commutes and is exact.
template <class Op, class V>
HWY_INLINE auto across_lanes(V values) {
  if constexpr (hn::MaxLanes(hn::DFromV<V>()) == 1) {
    return hn::GetLane(values);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    return across_lanes<Op>(apply<Op>(hn::LowerHalf(half, values), hn::UpperHalf(half, values)));
  }
}

template <class T>
HWY_INLINE void store_at(void* array, std::ptrdiff_t index, vector<T> values) {
  hn::StoreU(values, tag<T>(), static_cast<T*>(array) + index);
}

/// What operators share whose part is one vector of Ts.
template <class Item, class T, class Op>
struct one_vector_fold {
  using item = Item;
  using total = T;
  using second = T;
  using row_total = T;
  using row_second = T;
  using part = vector<T>;
  static constexpr tag<T> d{};
  static constexpr std::int64_t most_steps = std::int64_t{1} << 56;

  HWY_INLINE static part later(part totals, std::ptrdiff_t /*steps*/) { return totals; }
  HWY_INLINE part operator()(part a, part b) const { return apply<Op>(a, b); }
  HWY_INLINE static part start(const fold_pass& /*pass*/, std::ptrdiff_t /*line*/) {
    return hn::Set(d, identity_of<Op, T>);
  }
  HWY_INLINE static void store(const fold_pass& pass, std::ptrdiff_t line, part totals) {
    store_at<T>(pass.totals, line, totals);
  }

  HWY_INLINE static part masked(hn::Mask<tag<T>> is_real, part totals) {
    return hn::IfThenElse(is_real, totals, hn::Set(d, identity_of<Op, T>));
  }
  HWY_INLINE static bool is_settled(part /*totals*/) { return false; }
  HWY_INLINE static void store_across(const fold_pass& pass, std::ptrdiff_t row, part totals,
                                      bool /*is_short*/) {
    static_cast<T*>(pass.totals)[row] = across_lanes<Op>(totals);
  }
};

template <class Op, class Item, class T = half_as_float_t<Item>>
struct real_fold : one_vector_fold<Item, T, Op> {
  explicit real_fold(const fold_keys& /*keys*/) {}

  HWY_INLINE static vector<T> lift(const Item* items, std::ptrdiff_t /*step*/) {
    return load_elements(tag<T>(), items);
  }
  HWY_INLINE static vector<T> start(const fold_pass& pass, std::ptrdiff_t line) {
    return hn::LoadU(tag<T>(), static_cast<const T*>(pass.starts) + line * pass.start_stride);
  }
};

template <class T>
struct sum_of_numbers : real_fold<plus, T> {
  using real_fold<plus, T>::real_fold;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  HWY_INLINE static vector<T> lift(const T* items, std::ptrdiff_t /*step*/) {
    const vector<T> values = hn::LoadU(tag<T>(), items);
    return hn::IfThenZeroElse(hn::IsNaN(values), values);
  }
};

template <class T>
using twice_as_wide = typename std::conditional_t<sizeof(T) == 8, hwy::detail::Relations<std::uint32_t>,
                                                  hwy::detail::Relations<T>>::Wide;

/// Adds in lanes of twice the items' width.
template <class Item, class T = twice_as_wide<Item>>
class integer_sum : public one_vector_fold<Item, T, plus> {
  using narrow_tag = hn::Rebind<Item, tag<T>>;

 public:
  using row_total = twice_as_wide<T>;
  static constexpr std::int64_t most_steps = std::int64_t{1} << (sizeof(Item) < 4 ? 8 * sizeof(Item) : 56);

  explicit integer_sum(const fold_keys& keys) : most_(hn::Set(tag<T>(), keys.most)) {}

  [[nodiscard]] HWY_INLINE vector<T> lift(const Item* items, std::ptrdiff_t /*step*/) const {
    const auto narrow = hn::LoadU(narrow_tag(), items);
    if constexpr (sizeof(Item) == 8) {
      return narrow;
    } else if constexpr (std::is_same_v<Item, std::uint8_t>) {
      return hn::Min(hn::PromoteTo(tag<T>(), narrow), most_);
    } else {
      return hn::PromoteTo(tag<T>(), narrow);
    }
  }

  HWY_INLINE static void store_across(const fold_pass& pass, std::ptrdiff_t row, vector<T> totals,
                                      bool /*is_short*/) {
    row_total& sum = static_cast<row_total*>(pass.totals)[row];
    if constexpr (sizeof(T) == 8) {
      sum = static_cast<row_total>(across_lanes<plus>(totals));
    } else {
      const hn::Half<tag<T>> half;
      sum = across_lanes<plus>(hn::Add(hn::PromoteTo(tag<row_total>(), hn::LowerHalf(half, totals)),
                                       hn::PromoteTo(tag<row_total>(), hn::UpperHalf(half, totals))));
    }
  }

 private:
  vector<T> most_;
};

/// The functions of fold_keys.
template <class Key>
class key_vectors {
  static constexpr tag<Key> d{};

 public:
  explicit key_vectors(const fold_keys& keys)
      : flip_(hn::Set(d, static_cast<Key>(keys.flip))),
        mask_(hn::Set(d, static_cast<Key>(sizeof(Key) == 1 ? keys.most : keys.magnitude))),
        nans_(hn::Set(d, static_cast<Key>(keys.nans))),
        top_(hn::Set(d, static_cast<Key>(keys.top))) {}

  /// But for NaNs, these ascend as the keys do.
  [[nodiscard]] HWY_INLINE vector<Key> ranks(const Key* items) const {
    const vector<Key> bits = hn::LoadU(d, items);
    if constexpr (sizeof(Key) == 1) {
      const tag<std::uint8_t> bytes;
      return hn::Xor(hn::BitCast(d, hn::Min(hn::BitCast(bytes, bits), hn::BitCast(bytes, mask_))), flip_);
    } else {
      return hn::Xor(hn::Xor(bits, flip_), hn::And(hn::BroadcastSignBit(bits), mask_));
    }
  }
  [[nodiscard]] HWY_INLINE vector<Key> keys(vector<Key> ranks) const {
    return sizeof(Key) == 1 ? ranks : hn::Sub(ranks, nans_);
  }
  [[nodiscard]] HWY_INLINE vector<Key> tied(vector<Key> keys) const {
    return sizeof(Key) == 1 ? keys : hn::Min(keys, top_);
  }

  /// Wider items would hardly ever repay the test.
  [[nodiscard]] HWY_INLINE bool has_top(vector<Key> keys) const {
    return sizeof(Key) == 1 && !hn::AllFalse(d, hn::Eq(keys, top_));
  }

 private:
  vector<Key> flip_;
  vector<Key> mask_;
  vector<Key> nans_;
  vector<Key> top_;
};

template <class Key>
class extremum_fold : public one_vector_fold<Key, Key, maximum> {
 public:
  explicit extremum_fold(const fold_keys& keys) : order_(keys) {}

  [[nodiscard]] HWY_INLINE vector<Key> lift(const Key* items, std::ptrdiff_t /*step*/) const {
    return order_.keys(order_.ranks(items));
  }
  [[nodiscard]] HWY_INLINE bool is_settled(vector<Key> keys) const { return order_.has_top(keys); }

 private:
  key_vectors<Key> order_;
};

/// An and is the or of the complements.
class byte_bits_fold : public one_vector_fold<std::int8_t, std::int8_t, bit_or> {
 public:
  explicit byte_bits_fold(const fold_keys& keys) : order_(keys), shared_(hn::Set(d, keys.cancels ? -1 : 0)) {}

  [[nodiscard]] HWY_INLINE part lift(const item* items, std::ptrdiff_t /*step*/) const {
    return order_.ranks(items);
  }
  HWY_INLINE part operator()(part a, part b) const {
    return hn::Xor(hn::Or(a, b), hn::And(hn::And(a, b), shared_));
  }
  HWY_INLINE static void store_across(const fold_pass& pass, std::ptrdiff_t row, part totals,
                                      bool /*is_short*/) {
    static_cast<item*>(pass.totals)[row] =
        pass.keys.cancels ? across_lanes<bit_xor>(totals) : across_lanes<bit_or>(totals);
  }

 private:
  key_vectors<item> order_;
  part shared_;  // the bits that cancel where both operands have them
};

template <class Key>
class range_fold : public one_vector_fold<Key, Key, maximum> {
  using single = one_vector_fold<Key, Key, maximum>;

 public:
  using part = vector_pair<Key>;

  explicit range_fold(const fold_keys& of_least) : order_(of_least) {}

  [[nodiscard]] HWY_INLINE part lift(const Key* items, std::ptrdiff_t /*step*/) const {
    const vector<Key> ranks = order_.ranks(items);
    return {order_.keys(ranks), order_.keys(hn::Not(ranks))};
  }
  HWY_INLINE static part later(part totals, std::ptrdiff_t /*steps*/) { return totals; }
  HWY_INLINE part operator()(part a, part b) const {
    return {hn::Max(a.first, b.first), hn::Max(a.second, b.second)};
  }
  HWY_INLINE static part start(const fold_pass& pass, std::ptrdiff_t line) {
    return {single::start(pass, line), single::start(pass, line)};
  }
  HWY_INLINE static void store(const fold_pass& pass, std::ptrdiff_t line, part totals) {
    store_at<Key>(pass.totals, line, totals.first);
    store_at<Key>(pass.seconds, line, totals.second);
  }

  HWY_INLINE static part masked(hn::Mask<tag<Key>> is_real, part totals) {
    return {single::masked(is_real, totals.first), single::masked(is_real, totals.second)};
  }
  HWY_INLINE static bool is_settled(part /*totals*/) { return false; }
  HWY_INLINE static void store_across(const fold_pass& pass, std::ptrdiff_t row, part totals,
                                      bool /*is_short*/) {
    static_cast<Key*>(pass.totals)[row] = across_lanes<maximum>(totals.first);
    static_cast<Key*>(pass.seconds)[row] = across_lanes<maximum>(totals.second);
  }

 private:
  key_vectors<Key> order_;
};

/// A part is the greatest key of each lane, and the first step that has it.
template <class Key>
class indexed_fold : public one_vector_fold<Key, Key, maximum> {
  using single = one_vector_fold<Key, Key, maximum>;

 public:
  using single::d;
  using second = std::make_unsigned_t<Key>;
  using row_second = std::int64_t;
  using part = vector_pair<Key>;
  static constexpr std::int64_t most_steps = std::int64_t{1} << (sizeof(Key) < 8 ? 8 * sizeof(Key) : 56);

  explicit indexed_fold(const fold_keys& keys) : order_(keys) {}

  [[nodiscard]] HWY_INLINE part lift(const Key* items, std::ptrdiff_t step) const {
    return {order_.tied(order_.keys(order_.ranks(items))), hn::Set(d, static_cast<Key>(step))};
  }
  HWY_INLINE static part later(part best, std::ptrdiff_t steps) {
    return {best.first, hn::Add(best.second, hn::Set(d, static_cast<Key>(steps)))};
  }
  HWY_INLINE part operator()(part a, part b) const {
    const auto rises = hn::Gt(b.first, a.first);
    return {sizeof(Key) == 8 ? hn::IfThenElse(rises, b.first, a.first) : hn::Max(a.first, b.first),
            hn::IfThenElse(rises, b.second, a.second)};
  }
  HWY_INLINE static part start(const fold_pass& pass, std::ptrdiff_t line) {
    return {single::start(pass, line), hn::Zero(d)};
  }
  HWY_INLINE static void store(const fold_pass& pass, std::ptrdiff_t line, part best) {
    store_at<Key>(pass.totals, line, best.first);
    store_at<Key>(pass.seconds, line, best.second);
  }

  HWY_INLINE static part masked(hn::Mask<tag<Key>> is_real, part best) {
    return {single::masked(is_real, best.first), best.second};
  }
  [[nodiscard]] HWY_INLINE bool is_settled(part best) const { return order_.has_top(best.first); }
  HWY_INLINE static void store_across(const fold_pass& pass, std::ptrdiff_t row, part best, bool is_short) {
    const Key key = static_cast<Key*>(pass.totals)[row] = across_lanes<maximum>(best.first);
    auto wins = hn::Eq(best.first, hn::Set(d, key));
    second step = 0;
    if (!is_short) {
      step = across_lanes<minimum>(
          hn::BitCast(tag<second>(), hn::IfThenElse(wins, best.second, hn::Set(d, -1))));
      wins = hn::And(wins, hn::Eq(best.second, hn::Set(d, static_cast<Key>(step))));
    }
    static_cast<std::int64_t*>(pass.seconds)[row] =
        static_cast<std::int64_t>(step * lanes<Key> + hn::FindKnownFirstTrue(d, wins));
  }

 private:
  key_vectors<Key> order_;
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
