// The selective scans and the sequential order, to the bit. python/tests has their properties and their
// gradients. g++ compiles this file for the GPU too.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numbers>
#include <numeric>
#include <span>
#include <vector>

#include "support/digest.hpp"
#include "support/exponentials.hpp"
#include "support/lines.hpp"

namespace test::selective_test {
namespace {

using floats = std::vector<float>;

template <class Policy>
using Selective = on_every_backend<Policy>;
TYPED_TEST_SUITE(Selective, policies, );

/// From -1 to 3, times a scale.
floats spread(std::size_t count, std::size_t skipped, float scale = 1) {
  floats x = reference_sample<float>(count + skipped);
  x.erase(x.begin(), x.begin() + static_cast<std::ptrdiff_t>(skipped));
  for (float& item : x) item *= 12 * scale;
  return x;
}

float decay_by_definition(float step, float a) {
  const float rate = a * std::numbers::log2e_v<float>;
  const auto k = static_cast<float>(std::nearbyint(double{step} * rate));
  const float f = std::fma(step, rate, -k);
  float series = 0x1.5bda4p-10F;
  // NOLINTNEXTLINE(modernize-use-std-numbers): it is fitted, and not ln 2
  for (const float term : {0x1.3ce8acp-7F, 0x1.c6b6d8p-5F, 0x1.ebf9c2p-3F, 0x1.62e42ap-1F, 1.0F})
    series = std::fma(series, f, term);
  return k < -125 ? 0 : std::ldexp(series, static_cast<int>(k));
}

float gate_by_definition(float z) {
  const float small = exponentials<float>::by_definition(elementary::exp, {-std::abs(z)}).front();
  return z * ((z < 0 ? small : 1) * (1 / (1 + small)));
}

/// One row of a batch of Mamba-1.
struct layer {
  static constexpr std::size_t channels = 37;
  static constexpr std::size_t steps = 150;

  explicit layer(std::size_t count) : states(count) {
    for (float& item : a) item = -item * item * item * item;
  }

  /// Returns y, and leaves the last state in `h`.
  floats by_definition(floats& h) const {
    floats y(x.size());
    for (std::size_t i = 0; i < y.size(); ++i) {
      const std::size_t channel = i / steps;
      const float step = exponentials<float>::log_add_exp(dt[i] + bias[channel], 0);
      floats runs(states / 8 * 2 + 2);
      for (std::size_t n = 0; n < states; ++n) {
        float& own = h[channel * states + n];
        own = std::fma(decay_by_definition(step, a[channel * states + n]), own,
                       step * x[i] * b[n * steps + i % steps]);
        runs[n / 4] = std::fma(c[n * steps + i % steps], own, runs[n / 4]);
      }
      float sum = 0;
      for (std::size_t run = 0; run < runs.size(); run += 2) sum += runs[run] + runs[run + 1];
      y[i] = std::fma(d[channel], x[i], sum) * gate_by_definition(z[i]);
    }
    return y;
  }

  std::size_t states;
  floats x = spread(channels * steps, 1);
  floats dt = spread(channels * steps, 20, -1);
  floats a = spread(channels * states, 300);
  floats b = spread(states * steps, 41);
  floats c = spread(states * steps, 57);
  floats d = spread(channels, 6);
  floats z = spread(channels * steps, 79, -3);
  floats bias = spread(channels, 8);
};

struct layer_buffers {
  explicit layer_buffers(const layer& host)
      : states(host.states),
        x(host.x),
        dt(host.dt),
        a(host.a),
        b(host.b),
        c(host.c),
        d(host.d),
        z(host.z),
        bias(host.bias) {}

  static up::view<float> items(const buffer<float>& array, std::size_t rows = layer::channels) {
    return {array.begin(), {1, rows, layer::steps}};
  }
  [[nodiscard]] up::view<float> states_in(const buffer<float>& array) const {
    return {array.begin(), {1, layer::channels, states}};
  }
  [[nodiscard]] up::view<float> rates_in(const buffer<float>& array) const {
    return {array.begin(), {layer::channels, states}};
  }

  [[nodiscard]] up::selective_inputs inputs() const {
    return {items(x), items(dt), rates_in(a), items(b, states), items(c, states), d, items(z), bias, true};
  }

  /// Without the time axis.
  [[nodiscard]] up::selective_inputs step(std::size_t t) const {
    const auto at = [&](const buffer<float>& array, std::size_t rows) {
      return up::view(array.begin() + t, {1, rows}, {0, layer::steps});
    };
    const std::size_t all = layer::channels;
    return {at(x, all), at(dt, all), rates_in(a), at(b, states), at(c, states), d, at(z, all), bias, true};
  }

  std::size_t states;
  buffer<float> x, dt, a, b, c, d, z, bias;
};

TYPED_TEST(Selective, AScanInPlaceAndItsStepsFollowTheDefinition) {
  for (const std::size_t states : {3U, 16U, 21U}) {
    const layer host(states);
    floats last = spread(layer::channels * states, 9);
    const buffer<float> state(last);
    const buffer<float> cache(last);
    const floats expected = host.by_definition(last);

    const layer_buffers arrays(host);
    const buffer<float> y(expected.size());
    const buffer<std::int32_t> slots{0};
    for (std::size_t t = 0; t < layer::steps; ++t) {
      up::selective_state_update(this->policy, arrays.states_in(cache), arrays.step(t),
                                 up::view(y.begin() + t, {1, layer::channels}, {0, layer::steps}), slots);
    }
    EXPECT_TRUE(same_bits(y.get(), expected));
    EXPECT_TRUE(same_bits(cache.get(), last));

    up::selective_inputs in = arrays.inputs();
    in.initial = arrays.states_in(state);
    up::selective_scan(this->policy, in, layer_buffers::items(arrays.x), arrays.states_in(state));
    EXPECT_TRUE(same_bits(arrays.x.get(), expected));
    EXPECT_TRUE(same_bits(state.get(), last));
  }
}

TYPED_TEST(Selective, TheGradientsKeepTheirDigests) {
  const layer host(20);
  const layer_buffers arrays(host);
  const buffer<float> of_y(spread(host.x.size(), 5));
  const layer_buffers of(host);
  const auto digest = [&] {
    floats all;
    for (const buffer<float>* array : {&of.x, &of.dt, &of.a, &of.b, &of.c, &of.d, &of.z, &of.bias}) {
      const floats own = array->get();
      all.insert(all.end(), own.begin(), own.end());
    }
    return sha256(all);
  };
  const auto items = layer_buffers::items;
  const std::size_t all = layer::channels;
  up::selective_scan_backward(
      this->policy, arrays.inputs(),
      up::selective_gradients{items(of.x, all), items(of.dt, all), of.rates_in(of.a), items(of.b, 20),
                              items(of.c, 20), of.d, items(of.z, all), of.bias},
      items(of_y, all));
  EXPECT_EQ(digest(), "df4c2d8ea14540ec72bdb7d020208cac42c9e0fc5949d91314542205b0683377");

  // The same memory as two heads of 9 channels, for 300 steps of 10 states.
  const auto of_heads = [](const buffer<float>& array) { return up::view(array.begin(), {1, 300, 2, 9}); };
  const auto of_steps = [](const buffer<float>& array) { return up::view(array.begin(), {1, 300, 2}); };
  const auto of_rows = [](const buffer<float>& array) { return up::view(array.begin(), {1, 300, 1, 10}); };
  up::multihead_selective_scan_backward(this->policy,
                                        up::selective_inputs{.x = of_heads(arrays.x),
                                                             .dt = of_steps(arrays.dt),
                                                             .A = arrays.a.first(2),
                                                             .B = of_rows(arrays.b),
                                                             .C = of_rows(arrays.c),
                                                             .D = arrays.d.first(2),
                                                             .dt_softplus = true},
                                        up::selective_gradients{.x = of_heads(of.x),
                                                                .dt = of_steps(of.dt),
                                                                .A = of.a.first(2),
                                                                .C = of_rows(of.c),
                                                                .D = of.d.first(2)},
                                        of_heads(of_y));
  EXPECT_EQ(digest(), "4f9d6de82e3238e32284f94eaa68b7dd7fa0711672b5735bf78b0ac29d07f650");
}

TYPED_TEST(Selective, BadArgumentsAreRefused) {
  const layer_buffers arrays(layer(4));
  const buffer<float> y(layer::channels * layer::steps);
  const auto scan = [&](const up::selective_inputs& in, const up::view<float>& out) {
    return [=, this] { up::selective_scan(this->policy, in, out); };
  };
  up::selective_inputs in = arrays.inputs();
  EXPECT_THAT(scan(in, layer_buffers::items(y, 36)),
              refuses("y has shape (1, 36, 150), but needs (1, 37, 150)"));
  EXPECT_THAT(scan(in, layer_buffers::items(arrays.z)), refuses("y", "overlaps z"));
  in.B = {};
  EXPECT_THAT(scan(in, layer_buffers::items(y)), refuses("B is missing"));
  EXPECT_TRUE(y.untouched(0, layer::channels * layer::steps));
}

TYPED_TEST(Selective, TheSequentialOrderIsALoop) {
  const floats x = spread(3000, 0);
  floats sums(x.size() + 1, 0.5F);
  floats states(x.size() + 1, 0.5F);
  const floats a = spread(x.size(), 3, 0.25F);
  for (std::size_t i = 0; i < x.size(); ++i)
    sums[i + 1] = sums[i] + x[i], states[i + 1] = a[i] * states[i] + x[i];

  const up::axis in_order = up::axis(0).sequential();
  const buffer<float> in(x);
  const buffer<float> out(x.size() + 1);
  up::complete_scan_along(this->policy, in, out, in_order, 0.5F);
  EXPECT_TRUE(same_bits(out.get(), sums));

  const buffer<float> factors(a);
  const buffer<float> state{0.5F};
  for (std::size_t first = 0; const std::size_t count : {131U, 1U, 0U, 2868U}) {
    up::linear_recurrence(this->policy, factors.slice(first, count), in.slice(first, count),
                          out.slice(first + 1, count), in_order, state, state);
    first += count;
  }
  EXPECT_TRUE(same_bits(out.get(), states));
  EXPECT_EQ(state.get().front(), states.back());
  EXPECT_THAT([&] { up::softmax(this->policy, in, in, in_order); }, refuses("only the tree order"));
}

}  // namespace
}  // namespace test::selective_test
