// The arguments of the collectives, and the members that every scope has.
#pragma once

#include "upsweep/detail/collective/accumulation.cuh"
#include "upsweep/detail/collective/team_reduce.cuh"

namespace upsweep {

/// A thread's value or array, in a tile of which only the first `count` items are real. The count is the same
/// in every thread of the scope, and is clamped to the tile.
template <class Items>
struct leading {
  template <std::integral Count>
  UPSWEEP_DEVICE leading(const Items& own, Count real)
      : items(own),
        count(real > 0 && static_cast<std::int64_t>(real) < 0 ? INT64_MAX : static_cast<std::int64_t>(real)) {
  }

  const Items& items;
  std::int64_t count;
};

/// A variable and its operator, for reduce_each.
template <class T, class Op>
struct operand {
  T& value;
  Op op;
};

template <class T, class Op>
operand(T&, Op) -> operand<T, Op>;

namespace detail {
template <class Team>
class scope;
}  // namespace detail

/// Takes the place of an init, and makes one scan or reduction of a loop over tiles. They all have one size,
/// a power of two, except that the last may have fewer items. There are fewer than 2^32 of them.
template <class T, class Op = plus>
class carry {
  using how = detail::accumulation<T, Op>;

 public:
  UPSWEEP_DEVICE carry() : frontier_({}) {}
  UPSWEEP_DEVICE explicit carry(const T& init) : frontier_({how::widen(init), true}) {}

  /// Of everything so far. There must have been an item or an init.
  [[nodiscard]] UPSWEEP_DEVICE T total() const { return how::narrow(frontier_.before().value); }

 private:
  template <class Team>
  friend class detail::scope;

  detail::tile_frontier<typename how::type> frontier_;
};

namespace detail {

/// Sees a value, an array and `leading` alike.
template <class In>
struct input_traits {
  using item = In;
  static constexpr unsigned size = 1;
  static constexpr bool is_counted = false;

  UPSWEEP_DEVICE static auto* data(auto& in) { return &in; }
};

template <class T, unsigned N>
struct input_traits<T[N]> {
  using item = T;
  static constexpr unsigned size = N;
  static constexpr bool is_counted = false;

  UPSWEEP_DEVICE static auto* data(auto& in) { return &in[0]; }
};

template <class Items>
struct input_traits<leading<Items>> : input_traits<Items> {
  static constexpr bool is_counted = true;

  UPSWEEP_DEVICE static auto* data(const leading<Items>& in) { return input_traits<Items>::data(in.items); }
};

template <class In>
using item_of = typename input_traits<In>::item;

template <class In>
struct plain_items : std::type_identity<In> {};

template <class Items>
struct plain_items<leading<Items>> : std::type_identity<Items> {};

template <class In>
using output_of = typename plain_items<In>::type;

template <class In>
UPSWEEP_DEVICE std::int64_t count_of(const In& /*in*/) {
  return INT64_MAX;
}

template <class Items>
UPSWEEP_DEVICE std::int64_t count_of(const leading<Items>& in) {
  return in.count;
}

/// An init in the accumulator's type. The host's functions would widen the items to suit it, and these
/// cannot.
template <class T, class Op, class Init>
UPSWEEP_DEVICE auto start_with(const Init& init) {
  if constexpr (arithmetic<T> && arithmetic<Init>) {
    static_assert(one_of<T, Init, std::common_type_t<T, Init>>,
                  "upsweep: init is wider than the items. Give them one type.");
  } else {
    static_assert(!half_number<T> || !std::floating_point<Init>,
                  "upsweep: init is wider than the items. Give them one type.");
  }
  return plain_start<typename accumulation<T, Op>::type>{
      {accumulation<T, Op>::widen(static_cast<T>(init)), true}};
}

/// The items of the thread of that rank, in the accumulator's type, and with padding where there is none.
template <class Op, class In, class InnerOp>
UPSWEEP_DEVICE auto share_of(const In& in, std::int64_t count, unsigned rank, unsigned threads,
                             const InnerOp& op) {
  using traits = input_traits<In>;
  using how = accumulation<item_of<In>, Op>;
  using T = typename how::type;
  tile_share<T, traits::size, traits::is_counted> share;
  share.count = static_cast<unsigned>(max(std::int64_t{0}, min(count, std::int64_t{threads * traits::size})));
#pragma unroll
  for (unsigned i = 0; i < traits::size; ++i) {
    const bool is_real = !traits::is_counted || rank * traits::size + i < share.count;
    share.leaves[i] = is_real ? how::widen(traits::data(in)[i]) : padding<T>(op);
  }
  return share;
}

template <class T, class Op, class... Rest>
UPSWEEP_DEVICE auto bundled_values(const operand<T, Op>& first, const Rest&... rest) {
  const auto value = accumulation<T, Op>::widen(first.value);
  if constexpr (sizeof...(Rest) == 0) {
    return value;
  } else {
    return bundle<std::remove_const_t<decltype(value)>, decltype(detail::bundled_values(rest...))>{
        value, detail::bundled_values(rest...)};
  }
}

template <class T, class Op, class... Rest>
UPSWEEP_DEVICE auto bundled_operators(const operand<T, Op>& first, const Rest&... rest) {
  auto op = accumulation<T, Op>::with(first.op);
  if constexpr (sizeof...(Rest) == 0) {
    return op;
  } else {
    return bundle_operator<decltype(op), decltype(detail::bundled_operators(rest...))>{
        op, detail::bundled_operators(rest...)};
  }
}

template <class Totals, class T, class Op, class... Rest>
UPSWEEP_DEVICE void unbundle(const Totals& totals, const operand<T, Op>& first, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    first.value = accumulation<T, Op>::narrow(totals);
  } else {
    first.value = accumulation<T, Op>::narrow(totals.first);
    detail::unbundle(totals.rest, rest...);
  }
}

/// Every thread of the scope makes the same call, and each gets the total. `in` is a value, an array of a
/// power of two of them, or `leading`; thread t has the items from t times that length on. `out` is the like,
/// and may be `in`. `init` is a value or a carry. `op` need only be associative, and meets only real items.
template <class Team>
class scope {
 public:
  /// This thread's place in the scope.
  [[nodiscard]] UPSWEEP_DEVICE unsigned rank() const { return team_.rank(); }
  [[nodiscard]] UPSWEEP_DEVICE unsigned size() const { return team_.size(); }

  template <class In, class Op = plus, class... Init>
  UPSWEEP_DEVICE item_of<In> reduce(const In& in, Op op = {}, Init&&... init) {
    return total(in, op, start_from<item_of<In>, Op>(init...));
  }

  /// Replaces each variable with its total, for the barriers of one reduction.
  template <class... Ts, class... Ops>
  UPSWEEP_DEVICE void reduce_each(operand<Ts, Ops>... operands) {
    detail::unbundle(reduce(detail::bundled_values(operands...), detail::bundled_operators(operands...)),
                     operands...);
  }

  template <class In, class Op = plus, class... Init>
  UPSWEEP_DEVICE item_of<In> inclusive_scan(const In& in, output_of<In>& out, Op op = {}, Init&&... init) {
    return scan<1>(in, out, op, start_from<item_of<In>, Op>(init...));
  }

  /// A carry must have an init.
  template <class In, class Init, class Op = plus>
  UPSWEEP_DEVICE item_of<In> exclusive_scan(const In& in, output_of<In>& out, Init&& init, Op op = {}) {
    return scan<0>(in, out, op, start_from<item_of<In>, Op>(init));
  }

  template <class In, not_associative Op, class... Init>
  UPSWEEP_NOT_ASSOCIATIVE UPSWEEP_DEVICE item_of<In> reduce(const In& in, Op op, Init&&... init) {
    return total(in, op, start_from<item_of<In>, Op>(init...));
  }

  template <class In, not_associative Op, class... Init>
  UPSWEEP_NOT_ASSOCIATIVE UPSWEEP_DEVICE item_of<In> inclusive_scan(const In& in, output_of<In>& out, Op op,
                                                                    Init&&... init) {
    return scan<1>(in, out, op, start_from<item_of<In>, Op>(init...));
  }

  template <class In, class Init, not_associative Op>
  UPSWEEP_NOT_ASSOCIATIVE UPSWEEP_DEVICE item_of<In> exclusive_scan(const In& in, output_of<In>& out,
                                                                    Init&& init, Op op) {
    return scan<0>(in, out, op, start_from<item_of<In>, Op>(init));
  }

 protected:
  template <class... Arguments>
  UPSWEEP_DEVICE explicit scope(Arguments&... arguments) : team_{arguments...} {}

 private:
  template <class T, class Op>
  UPSWEEP_DEVICE static auto start_from() {
    return plain_start<typename accumulation<T, Op>::type>{};
  }

  template <class T, class Op, class Init>
  UPSWEEP_DEVICE static auto start_from(const Init& init) {
    return detail::start_with<T, Op>(init);
  }

  template <class T, class Op, class Carried, class CarriedOp>
  UPSWEEP_DEVICE static auto& start_from(carry<Carried, CarriedOp>& earlier) {
    static_assert(std::same_as<carry<T, collective_operator_t<T, Op>>,
                               carry<Carried, collective_operator_t<Carried, CarriedOp>>>,
                  "upsweep: a carry must name the type and the operator of its collective");
    static_assert(is_subtree<Team>, "upsweep: a carry needs a scope with a power of two of threads");
    return earlier.frontier_;
  }

  template <class In, class Op, class Start>
  UPSWEEP_DEVICE item_of<In> total(const In& in, Op op, Start&& start) {
    using how = accumulation<item_of<In>, Op>;
    auto inner = how::with(op);
    return how::narrow(detail::reduce_tile(
        team_, detail::share_of<Op>(in, count_of(in), rank(), size(), inner), start, inner));
  }

  template <unsigned Lead, class In, class Op, class Start>
  UPSWEEP_DEVICE item_of<In> scan(const In& in, output_of<In>& out, Op op, Start&& start) {
    using traits = input_traits<In>;
    using how = accumulation<item_of<In>, Op>;
    auto inner = how::with(op);
    const auto share = detail::share_of<Op>(in, count_of(in), rank(), size(), inner);
    const auto prefixes = detail::scan_tile(team_, share, start, inner);
#pragma unroll
    for (unsigned i = 0; i < traits::size; ++i) {
      if (!traits::is_counted || rank() * traits::size + i < share.count)
        input_traits<output_of<In>>::data(out)[i] = how::narrow(prefixes.own[i + Lead]);
    }
    return how::narrow(prefixes.total);
  }

  Team team_;
};

}  // namespace detail
}  // namespace upsweep
