#include "support/exponentials.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <numbers>
#include <random>
#include <type_traits>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/elementary.hpp"

namespace test {
namespace {

using upsweep::detail::ieee_mode;

template <class T>
constexpr bool is_float = std::is_same_v<T, float>;
template <class T>
constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();
template <class T>
constexpr T ln2_rest = static_cast<T>(is_float<T> ? -0x1.05c61p-29 : 0x1.abc9e3b39803fp-56);
template <class T>
constexpr T underflow = is_float<T> ? -104 : -746;

/// The terms go from the highest down.
template <class T>
T horner(T x, std::initializer_list<double> terms) {
  T sum = 0;
  for (const double term : terms) sum = std::fma(sum, x, static_cast<T>(term));
  return sum;
}

template <class T>
T exp_of(T x) {
  if (std::isnan(x)) return x;
  if (x <= underflow<T>) return 0;
  if (x >= 710) return infinity<T>;
  constexpr T rounder = is_float<T> ? T(0x1.8p23) : T(0x1.8p52);
  const T k = std::fma(x, std::numbers::log2e_v<T>, rounder) - rounder;
  const T r = std::fma(-k, ln2_rest<T>, std::fma(-k, std::numbers::ln2_v<T>, x));
  const T series =
      is_float<T>
          ? horner(r, {0x1.6a511ap-10, 0x1.12397cp-7, 0x1.5558acp-5, 0x1.555492p-3, 0x1.fffffcp-2, 1, 1})
          : horner(r,
                   {0x1.ad9d7681bb3afp-26, 0x1.28ad61f24771cp-22, 0x1.71df0e03ead4dp-19,
                    0x1.a0199a0c13e5dp-16, 0x1.a01a013791928p-13, 0x1.6c16c184387afp-10, 0x1.111111112482bp-7,
                    0x1.55555555507a4p-5, 0x1.555555555550cp-3, 0x1.000000000000ap-1, 1, 1});
  return std::ldexp(series, static_cast<int>(k));
}

/// The k for which x / 2^k is in [3/4, 3/2).
template <class T>
int scale_of(T x) {
  int k = 0;
  return std::frexp(x, &k) < T(0.75) ? k - 1 : k;
}

/// log(2^k (1 + f))
template <class T>
T log_of(int scale, T f) {
  const auto k = static_cast<T>(scale);
  T small = 0;
  if constexpr (is_float<T>) {
    const T series = horner(f, {-0x1.71e32cp-5, 0x1.acf4a8p-4, -0x1.0d98fp-3, 0x1.28807ap-3, -0x1.54ed96p-3,
                                0x1.99699ep-3, -0x1.00004ap-2, 0x1.5555a4p-2, -0.5});
    small = std::fma(f * series, f, k * ln2_rest<T>);
  } else {
    const T s = f / (2 + f);
    const T series = horner(
        s * s, {0x1.1b7ec270e0deap-3, 0x1.0dcbfa86a01a1p-3, 0x1.3b35bb3e58bcep-3, 0x1.745c4b0280732p-3,
                0x1.c71c748f34242p-3, 0x1.24924921e4c1fp-2, 0x1.999999999c175p-2, 0x1.555555555554fp-1});
    small = std::fma(std::fma(s * s, series, -f), s, k * ln2_rest<T>);
  }
  return std::fma(k, std::numbers::ln2_v<T>, f + small);
}

template <class T>
T log_of(T x) {
  if (!(x > 0 && x < infinity<T>)) return x == 0 ? -infinity<T> : x > 0 ? x : not_a_number<T>;
  const int k = scale_of(x);
  return log_of(k, std::ldexp(x, -k) - 1);
}

template <class T>
T log1p_of(T x) {
  if (x == 0) return x;
  if (!(x > -1 && x < infinity<T>)) return log_of(1 + x);
  const int k = scale_of(1 + x);
  return log_of(k, std::ldexp(x, -k) + (std::ldexp(T{1}, -k) - 1));
}

template <class T, class F>
std::vector<T> each_of(std::vector<T> values, F f) {
  const ieee_mode mode;
  for (T& value : values) {
    value = f(value);
    if (std::isnan(value)) value = not_a_number<T>;
  }
  return values;
}

/// The canonical order, for a count that is a power of two.
template <class T, class Op>
T tree(std::vector<T> level, Op op) {
  for (; level.size() > 1; level.resize(level.size() / 2)) {
    for (std::size_t i = 0; i < level.size() / 2; ++i) level[i] = op(level[2 * i], level[2 * i + 1]);
  }
  return level[0];
}

template <class T>
struct node {
  T peak;
  T rest;
};

template <class T>
T power(T x, T peak) {
  return x == -infinity<T> ? 0 : exp_of(x - peak);
}

template <class T>
node<T> node_of_run(const T* run) {
  const T peak = *std::max_element(run, run + 32);
  std::vector<T> terms(32);
  for (std::size_t i = 0; i < 32; ++i) terms[i] = run[i] == peak ? 0 : power(run[i], peak);
  return {peak,
          tree(terms, [](T a, T b) { return a + b; }) + static_cast<T>(std::count(run, run + 32, peak) - 1)};
}

template <class T>
node<T> merged(node<T> high, node<T> low) {
  if (high.peak < low.peak) std::swap(high, low);
  const T weight = power(low.peak, high.peak);
  return {high.peak, std::fma(low.rest, weight, high.rest) + weight};
}

/// A result for each item, or the one of logsumexp.
template <class T>
std::vector<T> softmax_of_line(softmax_kind wanted, std::vector<T> x) {
  const auto all = [count = wanted == softmax_kind::logsumexp ? 1 : x.size()](T value) {
    return std::vector<T>(count, value);
  };
  if (std::ranges::any_of(x, [](T item) { return std::isnan(item); })) return all(not_a_number<T>);
  x.resize(std::bit_ceil(std::max<std::size_t>(x.size(), 32)), -infinity<T>);
  const T greatest = std::ranges::max(x);
  if (greatest == infinity<T>) return all(wanted == softmax_kind::logsumexp ? greatest : not_a_number<T>);
  if (greatest == -infinity<T>) return all(wanted == softmax_kind::softmax ? 0 : greatest);

  std::vector<node<T>> runs;
  for (std::size_t first = 0; first < x.size(); first += 32) runs.push_back(node_of_run(&x[first]));
  const auto [peak, rest] = tree(runs, merged<T>);
  const T log_scale = log1p_of(rest);
  std::vector<T> y = all(peak + log_scale);
  for (std::size_t i = 0; i < y.size() && wanted != softmax_kind::logsumexp; ++i) {
    const T run_peak = runs[i / 32].peak;
    y[i] = wanted == softmax_kind::softmax
               ? power(x[i], run_peak) * (power(run_peak, peak) * (1 / (1 + rest)))
               : (x[i] - peak) - log_scale;
  }
  return y;
}

}  // namespace

template <class T>
std::vector<T> exponentials<T>::arguments(std::size_t count) {
  const ieee_mode mode;
  using limits = std::numeric_limits<T>;
  std::vector<T> x;
  for (const T edge : {T{0}, limits::denorm_min(), limits::min(), limits::epsilon(), T{0.25}, T{0.5}, T{0.75},
                       T{1}, T{1.5}, T{2}, -underflow<T>, log_of(limits::max()), log_of(limits::min()),
                       log_of(limits::denorm_min()), limits::max(), infinity<T>, not_a_number<T>}) {
    for (const T near : {std::nextafter(edge, -infinity<T>), edge, std::nextafter(edge, infinity<T>)})
      x.insert(x.end(), {near, -near});
  }
  std::mt19937_64 random(1);
  while (x.size() < count) {
    const std::uint64_t bits = random();
    const T unit = static_cast<T>(static_cast<double>(bits >> 11) * 0x1p-52 - 1);
    x.insert(x.end(), {std::bit_cast<T>(static_cast<upsweep::detail::unsigned_like_t<T>>(bits)),
                       unit * underflow<T>, unit * 4, std::ldexp(unit, -static_cast<int>(bits % 64))});
  }
  return x;
}

template <class T>
std::vector<T> exponentials<T>::by_definition(elementary function, std::vector<T> x) {
  return each_of(std::move(x), [=](T value) {
    return function == elementary::exp   ? exp_of(value)
           : function == elementary::log ? log_of(value)
                                         : log1p_of(value);
  });
}

template <class T>
std::vector<T> exponentials<T>::by_library(elementary function, std::vector<T> x) {
  namespace ours = upsweep::detail;
  return each_of(std::move(x), [=](T value) {
    return function == elementary::exp   ? ours::exp(value)
           : function == elementary::log ? ours::log(value)
                                         : ours::log1p(value);
  });
}

template <class T>
T exponentials<T>::log_add_exp(T a, T b) {
  const ieee_mode mode;
  if (std::isnan(a) || std::isnan(b)) return not_a_number<T>;
  const T gap = -std::abs(a - b);
  if (!(gap > underflow<T>)) return std::max(a, b);
  const T x = exp_of(gap);
  if constexpr (is_float<T>) {
    return std::fma(x,
                    horner(x, {0x1.5fa0dap-8, -0x1.eca398p-6, 0x1.44707ap-4, -0x1.19af8ep-3, 0x1.884554p-3,
                               -0x1.fd1368p-3, 0x1.5535dep-2, -0x1.ffff14p-2, 1}),
                    std::max(a, b));
  } else {
    return std::max(a, b) + log1p_of(x);
  }
}

template <class T>
std::vector<T> exponentials<T>::softmax(softmax_kind wanted, const std::vector<T>& x, line_shape shape) {
  const ieee_mode mode;
  const auto [outer, length, inner] = shape;
  const std::size_t results = wanted == softmax_kind::logsumexp ? 1 : length;
  std::vector<T> y(outer * results * inner);
  std::vector<T> line(length);
  for (std::size_t slab = 0; slab < outer; ++slab) {
    for (std::size_t column = 0; column < inner; ++column) {
      for (std::size_t i = 0; i < length; ++i) line[i] = x[(slab * length + i) * inner + column];
      const std::vector<T> found = softmax_of_line(wanted, line);
      for (std::size_t i = 0; i < results; ++i) y[(slab * results + i) * inner + column] = found[i];
    }
  }
  return y;
}

template struct exponentials<float>;
template struct exponentials<double>;

}  // namespace test
