// sample, against its definition: a sort, and then exact arithmetic. g++ compiles this file for the GPU too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <random>
#include <span>
#include <type_traits>
#include <vector>

#include "support/backend.hpp"
#include "support/digest.hpp"
#include "upsweep/detail/core/elementary.hpp"

namespace test::sample_test {
namespace {

using testing::Each;
using testing::ElementsAre;

template <class Policy>
using Sample = on_every_backend<Policy>;
TYPED_TEST_SUITE(Sample, policies, );

__extension__ using wide = unsigned __int128;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr double below_one = 1 - 0x1p-53;

struct draw {
  double uniform = 0;
  float temperature = 1;
  std::int64_t top_k = 1 << 30;
  float top_p = 1;
  float min_p = 0;
};

/// A share times a total, in units of 2^-64. It is exact for the shares of these tests.
wide times(double share, std::uint64_t total) { return static_cast<wide>(std::ldexp(share, 64)) * total; }
wide whole(std::uint64_t weight) { return wide{weight} << 64; }

std::vector<std::size_t> descending_order(const std::vector<float>& logits) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::size_t i, std::size_t j) { return logits[i] > logits[j]; });
  return order;
}

std::int64_t token_by_definition(const std::vector<float>& logits, const std::vector<std::size_t>& order,
                                 const draw& how) {
  if (how.temperature == 0) return static_cast<std::int64_t>(order[0]);
  const std::span best(order.data(), std::min(order.size(), static_cast<std::size_t>(how.top_k)));
  std::vector<std::uint64_t> weights(logits.size());
  std::uint64_t total = 0;
  for (const std::size_t i : best) {
    const float gap = (logits[i] - logits[order[0]]) * (1 / how.temperature);
    total += weights[i] =
        static_cast<std::uint64_t>(std::llrint(std::ldexp(up::detail::exp_of_gap(gap), 40)));
  }
  for (std::uint64_t before = 0; const std::size_t i : best) {
    const bool is_kept =
        whole(before) < times(how.top_p, total) && whole(weights[i]) >= times(how.min_p, 1ULL << 40);
    before += weights[i];
    if (!is_kept) weights[i] = 0;
  }
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  const wide target = times(how.uniform, weights.back());
  return std::ranges::find_if(weights, [&](std::uint64_t sum) { return whole(sum) > target; }) -
         weights.begin();
}

template <class T>
buffer<T> field_of(const std::vector<draw>& draws, T draw::* field) {
  std::vector<T> values;
  values.reserve(draws.size());
  for (const draw& each : draws) values.push_back(each.*field);
  return buffer<T>(values);
}

/// One batch, with the same logits in every row.
template <class Logit, class Policy>
std::vector<std::int64_t> tokens_of(Policy policy, const std::vector<Logit>& row,
                                    const std::vector<draw>& draws) {
  std::vector<Logit> rows;
  for (std::size_t i = 0; i < draws.size(); ++i) rows.insert(rows.end(), row.begin(), row.end());
  const buffer<Logit> logits(rows);
  const buffer<std::int64_t> tokens(draws.size());
  up::sample(policy, up::view(logits.begin(), {draws.size(), row.size()}), field_of(draws, &draw::uniform),
             tokens,
             up::sample_options{field_of(draws, &draw::temperature), field_of(draws, &draw::top_k),
                                field_of(draws, &draw::top_p), field_of(draws, &draw::min_p)});
  return tokens.get();
}

/// Each filter is off in half of them. The extreme uniforms show the first and the last index that is kept.
std::vector<draw> random_draws(std::size_t count, std::size_t length) {
  std::mt19937_64 random(length);
  const auto share = [&] { return static_cast<double>(random() >> 11) * 0x1p-53; };
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  std::vector<draw> draws(count);
  for (draw& each : draws) {
    each.uniform = pick({0.0, below_one, share(), share(), share()});
    each.temperature = pick({1.0F, 1.0F, 1.0F, 0.7F, 0.7F, 0.05F, 3.0F, 100.0F, 0.0F});
    if (random() % 2 == 0)
      each.top_k = 1 + static_cast<std::int64_t>(random() % pick({std::size_t{60}, length}));
    if (random() % 3 != 0)
      each.top_p = pick({0.5F, 0.9F, 0.999F, 0x1p-20F + static_cast<float>(share()) / 2});
    if (random() % 4 == 0) each.min_p = pick({1.0F, 0.5F, 0.05F, 1e-4F});
  }
  return draws;
}

template <class Logit, class Policy>
void check_definition(Policy policy, const std::vector<float>& given, std::size_t count) {
  const std::vector<Logit> row(given.begin(), given.end());
  const std::vector<float> logits(row.begin(), row.end());
  const std::vector<std::size_t> order = descending_order(logits);
  const std::vector<draw> draws = random_draws(count, row.size());
  std::vector<std::int64_t> expected;
  expected.reserve(count);
  for (const draw& each : draws) expected.push_back(token_by_definition(logits, order, each));
  EXPECT_TRUE(same_bits(tokens_of(policy, row, draws), expected)) << row.size() << " logits";
}

/// Bell-shaped around `centre`, and rounded to multiples of `step` if that is not 0.
std::vector<float> bell(std::size_t count, float spread, float centre = 0, float step = 0) {
  std::vector<float> logits;
  logits.reserve(count);
  for (const std::uint64_t bits : random_values<std::uint64_t>(count, count)) {
    const auto sum = static_cast<float>((bits & 0xFFFFF) + (bits >> 20 & 0xFFFFF) + (bits >> 40 & 0xFFFFF));
    const float logit = centre + spread * (sum * 0x1p-19F - 3);
    logits.push_back(step == 0 ? logit : std::round(logit / step) * step);
  }
  return logits;
}

TYPED_TEST(Sample, FollowsTheDefinitionOnRowsOfAnyLength) {
  for (const std::size_t length : {1U, 2U, 3U, 33U, 128U, 513U, 1025U, 4099U})
    check_definition<float>(this->policy, bell(length, 3), 40);
  check_definition<up::float16>(this->policy, bell(20'011, 4), 8);
  check_definition<float>(this->policy, bell(70'001, 2), 6);
}

TYPED_TEST(Sample, TiesGoToTheLowerIndices) {
  check_definition<up::bfloat16>(this->policy, bell(3000, 1, 10), 60);
  check_definition<up::bfloat16>(this->policy, bell(17'000, 1, 0, 1), 12);  // with zeros of both signs
  check_definition<float>(this->policy, std::vector<float>(2000, -3), 30);
  const std::vector<up::bfloat16> even(1000, up::bfloat16(1));
  EXPECT_THAT(tokens_of(this->policy, even,
                        {{.uniform = below_one, .top_k = 7},
                         {.uniform = below_one, .top_p = 0.5},
                         {.uniform = below_one, .top_k = 7, .top_p = 0.5}}),
              ElementsAre(6, 499, 3));
}

TYPED_TEST(Sample, LogitsMayBeCloseOrHugeOrMasked) {
  check_definition<float>(this->policy, bell(1500, 1e-6F, 1), 30);
  check_definition<float>(this->policy, bell(1500, 1e-42F), 30);
  check_definition<float>(this->policy, bell(1500, 1e38F), 30);
  std::vector<float> logits = bell(1500, 2);
  for (std::size_t i = 0; i < logits.size(); ++i) {
    if (i % 7 != 3) logits[i] = i % 2 == 0 ? -infinity : std::numeric_limits<float>::lowest();
  }
  check_definition<float>(this->policy, logits, 60);
  for (std::size_t i = 0; i < logits.size(); ++i)
    logits[i] = std::ldexp(i % 2 == 0 ? 1.0F : -1.0F, -static_cast<int>(i % 149));
  check_definition<float>(this->policy, logits, 60);
}

// On a GPU, the number of rows decides how many blocks share each, and a thread can list only so many logits.
TYPED_TEST(Sample, ARowGetsItsTokenInAnyBatch) {
  std::vector<float> logits = bell(33'001, 0.01F, 0, 0.002F);
  logits[77] = -20;  // which widens the first bins until one has nearly all
  const std::vector<std::size_t> order = descending_order(logits);
  for (const std::size_t rows : {1U, 20U, 40U, 140U}) {
    const std::vector<draw> draws(rows, {.uniform = 0.7, .top_k = 20'000, .top_p = 0.6F});
    EXPECT_THAT(tokens_of(this->policy, logits, draws), Each(token_by_definition(logits, order, draws[0])));
    if (rows > 1 && !std::is_same_v<TypeParam, up::gpu>) break;
  }
  check_definition<float>(this->policy, logits, 12);
  check_definition<float>(this->policy, bell(200, 2), 600);
}

TYPED_TEST(Sample, EvenlySpacedUniformsReproduceTheDistribution) {
  const std::vector<float> logits = bell(50, 1.5F);
  std::vector<draw> draws(4000);
  for (std::size_t i = 0; i < draws.size(); ++i) draws[i] = {(static_cast<double>(i) + 0.5) / 4000, 0.8F};
  const std::vector<std::int64_t> tokens = tokens_of(this->policy, logits, draws);
  double total = 0;
  for (const float logit : logits) total += std::exp(logit / 0.8);
  for (std::size_t i = 0; i < logits.size(); ++i) {
    const auto count = static_cast<double>(std::ranges::count(tokens, static_cast<std::int64_t>(i)));
    EXPECT_NEAR(count, 4000 * std::exp(logits[i] / 0.8) / total, 1.01) << "token " << i;
  }
}

TYPED_TEST(Sample, NeverDrawsWhatHasNoWeight) {
  const std::vector<draw> ends{{.uniform = 0}, {.uniform = 0x1p-1074}, {.uniform = below_one}};
  EXPECT_THAT(tokens_of(this->policy, std::vector{-infinity, -infinity, 5.0F, -infinity}, ends), Each(2));
  // 2^-41 of the greatest weight is e^-28.42.
  EXPECT_THAT(tokens_of(this->policy, std::vector{-28.5F, -28.4F, 0.0F, -28.4F, -28.5F}, ends),
              ElementsAre(1, 1, 3));
}

TYPED_TEST(Sample, ABadRowGetsMinusOneAndIsNamed) {
  const auto fails = [&](std::vector<float> row, draw how, const char* words) {
    row.insert(row.begin(), {0, 9});
    row.insert(row.end(), {9, 0});
    const std::vector<draw> draws{{0.5}, how, {0.5}};
    const buffer<float> logits(row);
    const buffer<double> uniforms = field_of(draws, &draw::uniform);
    const buffer<std::int32_t> tokens(3);
    const auto call = [&](auto where) {
      up::sample(where, up::view(logits.begin(), {3, 2}), uniforms, tokens,
                 up::sample_options{field_of(draws, &draw::temperature), field_of(draws, &draw::top_k),
                                    field_of(draws, &draw::top_p), field_of(draws, &draw::min_p)});
    };
#ifdef UPSWEEP_TEST_GPU
    const buffer<up::gpu_status> status{up::gpu_status{}};
    call(this->policy.status(status.begin()));
    EXPECT_THAT([&] { status.get()[0].check(); }, refuses("row 1", words));
#else
    EXPECT_THAT([&] { call(this->policy); }, refuses("sample: ", "row 1", words));
#endif
    EXPECT_THAT(tokens.get(), ElementsAre(1, -1, 0)) << words;
  };
  const float nan = std::numeric_limits<float>::quiet_NaN();
  fails({1, nan}, {}, "NaN");
  fails({infinity, 1}, {.temperature = 0}, "+inf");
  fails({-infinity, -infinity}, {}, "nothing to draw");
  for (const double uniform : {1.0, -0.1, double{nan}}) fails({1, 2}, {uniform}, "uniform");
  for (const float bad : {-1.0F, infinity, nan}) {
    fails({1, 2}, {.temperature = bad}, "temperature");
    fails({1, 2}, {.top_p = bad}, "top_p");
    fails({1, 2}, {.min_p = bad}, "min_p");
  }
  fails({1, 2}, {.top_p = 0}, "top_p");
  fails({1, 2}, {.top_k = 0}, "top_k");
}

TYPED_TEST(Sample, RefusesBadArguments) {
  const buffer<float> logits{1, 2};
  const buffer<float> uniform{0.5};
  const buffer<std::int64_t> token(1);
  const auto with = [&](const up::sample_options& options) {
    up::sample(this->policy, logits, uniform, token, options);
  };
  EXPECT_THAT([&] { with({.temperature = -1}); }, refuses("sample: temperature is -1"));
  EXPECT_THAT([&] { with({.top_k = 0}); }, refuses("top_k is 0"));
  EXPECT_THAT([&] { with({.top_p = 1.5}); }, refuses("top_p is 1.5"));
  EXPECT_THAT([&] { with({.min_p = 2}); }, refuses("min_p is 2"));
  EXPECT_THAT([&] { with({.top_p = logits}); }, refuses("top_p has 2 items, but needs 1"));
  EXPECT_THAT([&] { up::sample(this->policy, logits.first(0), uniform, token); },
              refuses("a row has 0 logits"));
  EXPECT_TRUE(token.untouched(0, 1));
}

TYPED_TEST(Sample, TheReferenceSampleKeepsItsDigest) {
  const buffer<float> logits(reference_sample<float>(200 * 1001));
  std::vector<double> even(200);
  for (std::size_t i = 0; i < even.size(); ++i) even[i] = static_cast<double>(i) / 200;
  const buffer<double> uniforms(even);
  const buffer<std::int64_t> tokens(400);
  const up::view rows(logits.begin(), {200, 1001});
  up::sample(this->policy, rows, uniforms, tokens.first(200), up::sample_options{.temperature = 0.1});
  up::sample(this->policy, rows, uniforms, tokens.slice(200, 200), up::sample_options{0.03, 500, 0.9, 0.12});
  EXPECT_EQ(sha256(tokens.get()), "d375f9a51559eba8ae01410529fb9824aa47c989ad5a8f9f654be052999896e1");
}

}  // namespace
}  // namespace test::sample_test
