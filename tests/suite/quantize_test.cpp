// Quantisation and its inverse. g++ compiles this file for the GPU too.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "support/lines.hpp"

namespace test::quantize_test {
namespace {

using testing::ElementsAre;
using byte = std::uint8_t;

template <class Policy>
using Quantize = on_every_backend<Policy>;
TYPED_TEST_SUITE(Quantize, policies, );

template <class T>
struct round_trip {
  template <class Policy>
  round_trip(Policy policy, const std::vector<T>& x, std::size_t rows, up::quantization how,
             bool is_symmetric)
      : length(x.size() / rows),
        group(how.group_size != 0 ? static_cast<std::size_t>(how.group_size) : length),
        groups((length + group - 1) / group),
        bytes(how.bits == 8 ? length : (length + 1) / 2) {
    const buffer<T> in(x);
    const buffer<T> out(x.size() + 1);
    const buffer<byte> coded(rows * bytes + 1);
    const buffer<float> steps(rows * groups);
    const buffer<byte> offsets(std::vector<byte>(rows * groups, 0));
    const auto run = [&](auto... zeros) {
      const up::view q(coded.begin(), {rows, bytes});
      const up::view s(steps.begin(), {rows, groups});
      up::quantize(policy, up::view(in.begin(), {rows, length}), q, s, zeros..., how);
      up::dequantize(policy, q, s, zeros..., up::view(out.begin(), {rows, length}), how);
    };
    is_symmetric ? run() : run(up::view(offsets.begin(), {rows, groups}));
    EXPECT_TRUE(coded.untouched(rows * bytes, 1) && out.untouched(x.size(), 1));
    codes = coded.get(0, rows * bytes), scales = steps.get(), zero_points = offsets.get(),
    back = out.get(0, x.size());
  }

  [[nodiscard]] std::size_t group_of(std::size_t i) const { return i / length * groups + i % length / group; }

  std::size_t length, group, groups, bytes;
  std::vector<byte> codes;
  std::vector<float> scales;
  std::vector<byte> zero_points;
  std::vector<T> back;
};

template <class T, class Policy>
void check_definition(Policy policy, std::size_t rows, std::size_t length, up::quantization how,
                      bool is_symmetric) {
  SCOPED_TRACE(testing::Message() << length << " by " << how.group_size << " in " << how.bits
                                  << (is_symmetric ? " symmetric" : ""));
  std::vector<T> x;
  for (const float value : random_values<float>(rows * length)) x.push_back(T(value));
  const round_trip<T> got(policy, x, rows, how, is_symmetric);

  const auto top = static_cast<float>((1 << (how.bits - (is_symmetric ? 1 : 0))) - 1);
  std::vector<float> below(rows * got.groups);
  std::vector<float> above = below;
  for (std::size_t i = 0; i < x.size(); ++i) {
    below[got.group_of(i)] = std::max<float>(below[got.group_of(i)], -x[i]);
    above[got.group_of(i)] = std::max<float>(above[got.group_of(i)], x[i]);
  }
  std::vector<byte> codes(rows * got.bytes);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t g = got.group_of(i);
    const float scale = (is_symmetric ? std::max(below[g], above[g]) : below[g] + above[g]) / top;
    const float zero = is_symmetric ? 0 : std::rint(below[g] / scale);
    const float code = std::min(std::rint(x[i] / scale) + zero, top);
    ASSERT_TRUE(got.scales[g] == scale && got.zero_points[g] == zero) << "group " << g;
    ASSERT_TRUE(got.back[i] == T((code - zero) * scale)) << "item " << i;
    const std::size_t bit = i % length * static_cast<std::size_t>(how.bits);
    codes[i / length * got.bytes + bit / 8] |=
        static_cast<byte>((static_cast<int>(code) & ((1 << how.bits) - 1)) << bit % 8);
  }
  EXPECT_TRUE(same_bits(got.codes, codes));
}

TYPED_TEST(Quantize, FollowsItsDefinition) {
  for (const auto& [length, group] : {std::array<std::size_t, 2>{1, 0},
                                      {7, 2},
                                      {128, 32},
                                      {131, 0},
                                      {1000, 512},
                                      {4096, 0},
                                      {8191, 0},
                                      {20001, 0},
                                      {70001, 0},
                                      {100001, 40000},
                                      {50, 77}}) {
    for (const int bits : {8, 4}) {
      const up::quantization how{bits, static_cast<std::int64_t>(group)};
      check_definition<float>(this->policy, 3, length, how, true);
      check_definition<float>(this->policy, 3, length, how, false);
    }
  }
  check_definition<float>(this->policy, 1000, 33, {8, 11}, true);
  check_definition<up::float16>(this->policy, 5, 1001, {4, 64}, true);
  check_definition<up::bfloat16>(this->policy, 2, 40001, {8, 0}, false);
}

TYPED_TEST(Quantize, RoundsHalfToEvenAndPacksTheLowHalfFirst) {
  const std::vector<float> x{7, 0.5, 1.5, -2.5, -7};
  EXPECT_THAT(round_trip<float>(this->policy, x, 1, {.bits = 4}, true).codes, ElementsAre(0x07, 0xE2, 0x09));
  const round_trip<float> zeros(this->policy, {0, 0}, 1, {}, false);
  EXPECT_THAT(zeros.scales, ElementsAre(1));
  EXPECT_THAT(zeros.back, ElementsAre(0, 0));
}

TYPED_TEST(Quantize, AnyFiniteInputComesBackWithinHalfAStep) {
  constexpr float most = std::numeric_limits<float>::max();
  std::vector<float> x{most, -most, 0, 1, most, most, most, most, -most, -1, -most, -0.0F};
  for (int exponent = -149; exponent < 128; ++exponent) {
    for (const float unit : random_values<float>(16, static_cast<unsigned>(exponent)))
      x.push_back(std::ldexp(unit, exponent - 10));
  }
  for (const int bits : {8, 4}) {
    for (const bool is_symmetric : {true, false}) {
      const round_trip<float> got(this->policy, x, x.size() / 4, {bits}, is_symmetric);
      for (std::size_t i = 0; i < x.size(); ++i) {
        ASSERT_TRUE(std::isfinite(got.scales[i / 4]) && got.scales[i / 4] > 0) << i;
        ASSERT_LE(std::abs(double{got.back[i]} - x[i]), 0.5001 * got.scales[i / 4]) << i;
      }
    }
  }
  const std::vector halves{up::float16(65504), up::float16(-60000)};
  EXPECT_EQ(round_trip<up::float16>(this->policy, halves, 1, {4}, false).back[0], 65504);
}

TYPED_TEST(Quantize, AValueThatIsNotFiniteIsAnErrorInTheData) {
  for (const std::size_t length : {5U, 50000U}) {
    for (const float bad :
         {std::numeric_limits<float>::quiet_NaN(), -std::numeric_limits<float>::infinity()}) {
      std::vector<float> x(3 * length, 1);
      x[length + 3] = x[2 * length] = bad;
      const buffer<float> in(x);
      const buffer<byte> codes(x.size());
      const buffer<float> scales(3);
      const auto call = [&](auto where) {
        up::quantize(where, up::view(in.begin(), {3, length}), up::view(codes.begin(), {3, length}), scales);
      };
      EXPECT_THAT([&] { with_data_checks(this->policy, call); }, refuses("scales[1]", "NaN or an infinity"));
    }
  }
}

TYPED_TEST(Quantize, TakesEmptyRowsAndRefusesBadArguments) {
  const buffer<float> x(8);
  const buffer<byte> q(8);
  const auto where = this->policy;
  const auto refused = [&](std::size_t codes, std::span<float> scales, up::quantization how) {
    return [=, &x, &q] { up::quantize(where, x.first(6), q.first(codes), scales, how); };
  };
  EXPECT_THAT(refused(6, x.slice(6, 1), {.bits = 5}), refuses("quantize", "bits is 5"));
  EXPECT_THAT(refused(3, x.slice(6, 2), {4, 3}), refuses("group_size is 3", "even"));
  EXPECT_THAT(refused(6, x.slice(6, 2), {8, -3}), refuses("group_size is -3"));
  EXPECT_THAT(refused(6, x.slice(6, 1), {4}), refuses("codes has shape (6), but needs (3)"));
  EXPECT_THAT(refused(6, x.slice(6, 1), {8, 4}), refuses("scales has shape (1), but needs (2)"));
  EXPECT_THAT(refused(6, x.slice(5, 1), {}), refuses("overlaps"));
  EXPECT_TRUE(x.untouched(0, 8) && q.untouched(0, 8));
  up::quantize(where, up::view<float>(nullptr, {2, 0}), up::view<byte>(nullptr, {2, 0}), x.first(2));
  EXPECT_THAT(x.get(0, 2), ElementsAre(1, 1));
}

}  // namespace
}  // namespace test::quantize_test
