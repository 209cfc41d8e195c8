// exp, log and what is made of them, as the manual states them: plain scalar code that shares nothing with
// the library. It is compiled apart, so that no flag of a test changes it. T is float or double.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace test {

enum class elementary : std::uint8_t { exp, log, log1p };
enum class softmax_kind : std::uint8_t { softmax, log_softmax, logsumexp };

/// An array in C order, whose lines run along its middle axis.
struct line_shape {
  [[nodiscard]] std::size_t size() const { return outer * length * inner; }

  std::size_t outer;
  std::size_t length;
  std::size_t inner;
};

template <class T>
struct exponentials {
  /// Numbers of every sign and exponent, many more in the ranges where the functions bend, and the edges.
  static std::vector<T> arguments(std::size_t count);

  // These two give all NaNs the same bits. The second calls the library's header.
  static std::vector<T> by_definition(elementary function, std::vector<T> x);
  static std::vector<T> by_library(elementary function, std::vector<T> x);

  static T log_add_exp(T a, T b);
  static std::vector<T> softmax(softmax_kind wanted, const std::vector<T>& x, line_shape shape);
};

/// Halves are computed in float, and rounded once.
template <class Element>
std::vector<Element> softmax_by_definition(softmax_kind wanted, const std::vector<Element>& x,
                                           line_shape shape) {
  if constexpr (sizeof(Element) == 2) {
    const std::vector<float> wide = exponentials<float>::softmax(wanted, {x.begin(), x.end()}, shape);
    return std::vector<Element>(wide.begin(), wide.end());
  } else {
    return exponentials<Element>::softmax(wanted, x, shape);
  }
}

}  // namespace test
