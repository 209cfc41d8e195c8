// Checks of axes and segments: every line must equal the definition on its own items.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "support/backend.hpp"

namespace test {

using extents = std::vector<std::int64_t>;

/// Where the items of an array lie in a buffer of `size` items.
struct placement {
  explicit placement(extents dimensions) : shape(std::move(dimensions)), strides(shape.size()) {
    for (std::size_t i = shape.size(); i-- != 0; size *= std::max<std::int64_t>(shape[i], 1))
      strides[i] = size;
  }

  /// With the dimensions in any order, with gaps, backwards, and if `may_repeat`, broadcast.
  placement(extents dimensions, std::mt19937& random, bool may_repeat)
      : shape(std::move(dimensions)), strides(shape.size()) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order) {
      if (may_repeat && random() % 8 == 0) continue;
      const std::int64_t stride = size * (random() % 6 == 0 ? 2 : 1) + (random() % 6 == 0 ? 1 : 0);
      const std::int64_t reach = stride * std::max<std::int64_t>(shape[i] - 1, 0);
      strides[i] = random() % 4 == 0 ? -stride : stride;
      origin += strides[i] < 0 ? reach : 0;
      size += reach;
    }
  }

  template <class T>
  [[nodiscard]] up::view<T> in(const buffer<T>& memory) const {
    return {memory.begin() + origin, shape, strides};
  }

  /// The places of the items of each line along an axis, the lines in C order.
  [[nodiscard]] std::vector<std::vector<std::size_t>> lines(std::size_t axis) const {
    extents starts{origin};
    for (std::size_t i = 0; i < shape.size(); ++i) {
      extents longer;
      for (const std::int64_t start : starts) {
        for (std::int64_t k = 0; k < (i == axis ? 1 : shape[i]); ++k)
          longer.push_back(start + k * strides[i]);
      }
      starts = longer;
    }
    std::vector<std::vector<std::size_t>> all;
    for (const std::int64_t start : starts) {
      all.emplace_back();
      for (std::int64_t k = 0; k < shape[axis]; ++k)
        all.back().push_back(static_cast<std::size_t>(start + k * strides[axis]));
    }
    return all;
  }

  extents shape;
  extents strides;
  std::int64_t origin = 0;
  std::int64_t size = 1;
};

enum class form : std::uint8_t { inclusive, from_init, exclusive, complete, total, total_from_init };

inline constexpr std::array every_form{form::inclusive, form::from_init, form::exclusive,
                                       form::complete,  form::total,     form::total_from_init};

inline bool reduces(form what) { return what == form::total || what == form::total_from_init; }

/// An operator under test, the same as the host would write it, an init, and a source of items.
template <class T, class Op, class Reference = Op>
struct subject {
  [[nodiscard]] std::vector<T> expected(form what, const std::vector<T>& line) const {
    const bool has_init = what != form::inclusive && what != form::total;
    std::vector<T> prefixes =
        inclusive_by_definition<T>(line, reference, has_init ? std::optional(init) : std::nullopt);
    if (has_init && what != form::from_init) prefixes.insert(prefixes.begin(), init);
    if (what == form::exclusive) prefixes.pop_back();
    return reduces(what) ? std::vector{prefixes.back()} : prefixes;
  }

  std::function<std::vector<T>(std::size_t)> items;
  T init;
  Op op{};
  Reference reference{};
};

inline subject<float, up::plus, std::plus<>> float_sums() {
  return {[](std::size_t count) { return random_values<float>(count); }, 0.3F};
}

/// The output is placed at random if there is a generator. Whatever lies in its gaps must stay.
template <class Policy, class T, class Op, class Reference>
void check_along(Policy policy, const subject<T, Op, Reference>& tested, const placement& input,
                 up::axis along, form what, std::mt19937* random = nullptr) {
  const auto axis = static_cast<std::size_t>(along.index());
  if (what == form::total && input.shape[axis] == 0) return;
  extents shape = input.shape;
  shape[axis] = reduces(what) ? 1 : shape[axis] + (what == form::complete ? 1 : 0);
  const placement output = random != nullptr ? placement(shape, *random, false) : placement(shape);
  SCOPED_TRACE(testing::PrintToString(std::vector{input.shape, input.strides, output.strides}) + ", axis " +
               std::to_string(axis) + (along.is_reversed() ? " reversed" : "") + ", form " +
               std::to_string(static_cast<int>(what)));

  const std::vector<T> x = tested.items(static_cast<std::size_t>(input.size));
  std::vector<T> expected(static_cast<std::size_t>(output.size) + 1, x[0]);
  const buffer<T> in(x);
  const buffer<T> out(expected);
  auto targets = output.lines(axis);
  for (std::size_t i = 0; const auto& places : input.lines(axis)) {
    std::vector<T> line;
    line.reserve(places.size());
    for (const std::size_t place : places) line.push_back(x[place]);
    if (along.is_reversed()) std::ranges::reverse(line), std::ranges::reverse(targets[i]);
    for (std::size_t k = 0; const T& value : tested.expected(what, line)) expected[targets[i][k++]] = value;
    ++i;
  }

  const auto from = input.in(in);
  const auto to = output.in(out);
  if (what == form::inclusive) up::inclusive_scan_along(policy, from, to, along, tested.op);
  if (what == form::from_init) up::inclusive_scan_along(policy, from, to, along, tested.op, tested.init);
  if (what == form::exclusive) up::exclusive_scan_along(policy, from, to, along, tested.init, tested.op);
  if (what == form::complete) up::complete_scan_along(policy, from, to, along, tested.init, tested.op);
  if (what == form::total) up::reduce_along(policy, from, to, along, up::no_init, tested.op);
  if (what == form::total_from_init) up::reduce_along(policy, from, to, along, tested.init, tested.op);
  ASSERT_TRUE(same_bits(out.get(), expected));
}

/// Of up to about 2^most_bits items.
inline extents random_shape(std::mt19937& random, unsigned most_bits) {
  extents shape(1 + random() % 4);
  for (unsigned left = most_bits; std::int64_t& extent : shape) {
    const auto bits = static_cast<unsigned>(random() % (left + 1));
    extent = 1 + static_cast<std::int64_t>(random() % (1U << bits));
    left -= bits;
  }
  std::ranges::shuffle(shape, random);
  return shape;
}

/// Random shapes, with random strides, axes, directions and forms.
template <class Policy, class Subject>
void check_random_views(Policy policy, const Subject& tested, int rounds, unsigned most_bits) {
  std::mt19937 random(3);
  for (int round = 0; round < rounds && !testing::Test::HasFailure(); ++round) {
    const extents shape = random_shape(random, most_bits);
    const up::axis along = static_cast<int>(random() % shape.size());
    const bool is_plain = random() % 3 == 0;
    const placement input = is_plain ? placement(shape) : placement(shape, random, true);
    const up::axis direction = random() % 3 == 0 ? along.reversed() : along;
    check_along(policy, tested, input, direction, every_form[random() % every_form.size()],
                is_plain ? nullptr : &random);
  }
}

/// Offsets that cover `count` items, with lengths of one of several kinds, empty ones among them.
inline extents random_offsets(std::int64_t count, std::mt19937& random) {
  const auto kind = random() % 6;
  const auto scale = std::int64_t{1} << random() % 16;
  extents offsets{0};
  while (offsets.back() != count) {
    const auto draw = static_cast<std::int64_t>(random());
    const std::array lengths{scale,
                             draw % (scale + 1),
                             scale - 1 + draw % 3,
                             count / (1 + draw % count),
                             draw % 2 * 16 * (draw / 2 % 40),
                             draw % 50 == 0 ? draw % count : draw % 3};
    offsets.push_back(std::min(count, offsets.back() + lengths[kind]));
  }
  return offsets;
}

/// The offsets start at 0 and end at the last item. Flags and keys mark the same segments, less the empty
/// ones.
template <class Policy, class T, class Op, class Reference>
void check_segments(Policy policy, const subject<T, Op, Reference>& tested, extents offsets, form what,
                    int marking) {
  if (marking != 0 || what == form::total) offsets.erase(std::ranges::unique(offsets).begin(), offsets.end());
  SCOPED_TRACE(testing::PrintToString(offsets) + ", form " + std::to_string(static_cast<int>(what)) +
               ", marking " + std::to_string(marking));
  const std::vector<T> x = tested.items(static_cast<std::size_t>(offsets.back()));
  std::vector<std::uint8_t> flags(x.size());
  std::vector<std::int16_t> keys(x.size());
  std::vector<T> expected;
  for (std::size_t i = 0; i + 1 < offsets.size(); ++i) {
    const std::vector<T> results =
        tested.expected(what, {x.begin() + offsets[i], x.begin() + offsets[i + 1]});
    expected.insert(expected.end(), results.begin(), results.end());
    if (i != 0 && offsets[i] != offsets.back())
      flags.data()[offsets[i]] = static_cast<std::uint8_t>(1 + i % 255);
    std::fill(keys.begin() + offsets[i], keys.begin() + offsets[i + 1], i % 3);
  }

  const buffer<T> in(x);
  const buffer<T> out(expected.size() + 20);
  const auto run = [&](const auto& marks) {
    if (what == form::inclusive) up::segmented_inclusive_scan(policy, in, out, marks, tested.op);
    if (what == form::from_init) up::segmented_inclusive_scan(policy, in, out, marks, tested.op, tested.init);
    if (what == form::exclusive) up::segmented_exclusive_scan(policy, in, out, marks, tested.init, tested.op);
    if (reduces(what)) {
      EXPECT_EQ(what == form::total ? up::segmented_reduce(policy, in, out, marks, up::no_init, tested.op)
                                    : up::segmented_reduce(policy, in, out, marks, tested.init, tested.op),
                expected.size());
    }
    ASSERT_TRUE(same_bits(out.get(0, expected.size()), expected));
    ASSERT_TRUE(out.untouched(expected.size(), 20));
  };
  if (marking == 0) run(up::by_offsets(buffer<std::int64_t>(offsets)));
  if (marking == 1) run(up::by_flags(buffer<std::uint8_t>(flags)));
  if (marking == 2) run(up::by_keys(buffer<std::int16_t>(keys)));
}

template <class Policy, class Subject>
void check_random_segments(Policy policy, const Subject& tested, int rounds, unsigned most_bits) {
  std::mt19937 random(5);
  for (int round = 0; round < rounds && !testing::Test::HasFailure(); ++round) {
    const auto size = std::int64_t{1} << (most_bits - random() % 8);
    const std::int64_t count = random() % 3 == 0 ? size : 1 + static_cast<std::int64_t>(random()) % size;
    const form what = every_form[random() % every_form.size()];
    check_segments(policy, tested, random_offsets(count, random),
                   what == form::complete ? form::inclusive : what, round % 3);
  }
}

/// Feeds chunks of random sizes to a scanner and a reducer, which must keep the bits of one whole scan.
template <class Policy, class T, class Op, class Reference>
void check_chunks(Policy policy, const subject<T, Op, Reference>& tested, std::size_t count) {
  const std::vector<T> x = tested.items(count);
  const std::vector<T> plain = tested.expected(form::inclusive, x);
  const std::vector<T> complete = tested.expected(form::complete, x);
  const buffer<T> in(x);
  const buffer<T> out(count);
  const buffer<T> in_place(x);
  up::scanner<T, Op, Policy> inclusive(policy, tested.op);
  up::scanner<T, Op, Policy> exclusive(policy, tested.op, tested.init);
  up::reducer<T, Op, Policy> total(policy, tested.op, tested.init);
  std::mt19937 random(9);
  for (std::size_t done = 0; done != count;) {
    const std::size_t size = std::min(count - done, random() % (count >> random() % 18 | 1));
    inclusive.feed(in.slice(done, size), out.slice(done, size));
    exclusive.feed_exclusive(in_place.slice(done, size), in_place.slice(done, size));
    total.feed(in.slice(done, size));
    done += size;
    ASSERT_EQ(total.count(), done);
    ASSERT_TRUE(same_bits<T>({total.total(), exclusive.total()}, {complete[done], complete[done]})) << done;
  }
  EXPECT_TRUE(same_bits(out.get(), plain));
  EXPECT_TRUE(same_bits(in_place.get(), first_of(complete, count)));
  EXPECT_TRUE(same_bits<T>({inclusive.total()}, {plain.back()}));
}

/// Calls `call(policy)`, and on the GPU turns what the status word then holds into an exception.
template <class Policy, class Call>
void with_data_checks(Policy policy, Call call) {
  if constexpr (std::is_same_v<Policy, up::gpu>) {
    const buffer<up::gpu_status> word{up::gpu_status{}};
    call(policy.status(word.begin()));
    up::synchronize(policy.status(word.begin()));
  } else {
    call(policy);
  }
}

}  // namespace test
