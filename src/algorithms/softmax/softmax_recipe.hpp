// Softmax: one pass finds each line's maximum and sum together, and a second applies them.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "algorithms/map_reduce/nodes.hpp"
#include "algorithms/softmax/softmax_plan.hpp"
#include "recipes/pieces.hpp"

namespace upsweep::detail {

/// What the items of a line need to know of it.
template <class T>
struct normalizer {
  /// From a node of the exponentials_nodes.
  UPSWEEP_STEP static normalizer of(twin<T> line, softmax_form form) {
    constexpr T infinity = identity_of<minimum, T>;
    if (!(line.first < infinity)) return {line.first - line.first, line.first - line.first};
    return {line.first == -infinity ? 0 : line.first,
            form == softmax_form::probabilities ? 1 / (1 + line.second) : std::log1p(line.second)};
  }

  UPSWEEP_STEP static T log_sum(twin<T> line) { return line.first + std::log1p(line.second); }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE T probability(T x) const {
    const T root = decay_or_zero((shift - x) / 2);  // its square reaches the subnormal numbers
    return root * scale * root;
  }

  [[nodiscard]] UPSWEEP_STEP UPSWEEP_INLINE T logarithm(T x) const { return (x - shift) - scale; }

  T shift;
  T scale;
};

template <class Element, class T, class Executor>
void normalize_lines(Executor& on, const softmax_plan& job, const T* shifts, const T* scales) {
  const dense_axis shape = job.shape;
  const bool wants_logarithms = job.form == softmax_form::logarithms;
  const Element* const in = job.in.as<Element>();
  auto* const out = job.out.as<Element>();
  on.for_each(job.in.size, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_slab(
        run, shape, [=](std::int64_t line) { return normalizer<T>{shifts[line], scales[line]}; },
        [=](std::int64_t first, const auto& part, auto line_of) {
          const auto write = [=](auto result) {
            transform_each(
                part, [=](std::int64_t i) { return result(line_of(i), convert<T>(in[first + i])); },
                [=](std::int64_t i, T value) { out[first + i] = convert<Element>(value); });
          };
          wants_logarithms ? write([](normalizer<T> line, T x) { return line.logarithm(x); })
                           : write([](normalizer<T> line, T x) { return line.probability(x); });
        });
  });
}

/// The first pass. It writes the output of a log_sum, and otherwise each line's shift and scale.
template <class T, class Executor>
void find_normalizers(Executor& on, const softmax_plan& job, T* firsts, T* seconds) {
  const dense_axis shape = job.shape;
  const std::int64_t lines = shape.outer * shape.inner;
  map_reduce_lines(on, map_reduce::exponentials, job.in, 0, reduced_dimension(shape.length, shape.inner),
                   {reduced_dimension(shape.outer, shape.length * shape.inner, shape.inner),
                    reduced_dimension(shape.inner, 1, 1)},
                   firsts, seconds);

  constexpr T of_nothing = -std::numeric_limits<T>::infinity();
  on.for_each(lines, [=] UPSWEEP_STEP(const typename Executor::run& run) {
    for_each_in(run, [&](std::int64_t i) {
      const twin<T> line{shape.length != 0 ? firsts[i] : of_nothing, seconds[i]};
      if (job.form == softmax_form::log_sum) {
        with_typed<T, float16, bfloat16>(
            job.out, [&]<class Out>(Out* out) { out[i] = convert<Out>(normalizer<T>::log_sum(line)); });
      } else {
        const auto found = normalizer<T>::of(line, job.form);
        firsts[i] = found.shift;
        seconds[i] = found.scale;
      }
    });
  });
}

template <class Executor>
void follow(Executor& on, const softmax_plan& job) {
  element_types::visit(job.in.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (real_number<Element> && !std::is_integral_v<Element>) {
      using T = std::conditional_t<half_number<Element>, float, Element>;
      const std::int64_t lines = job.shape.outer * job.shape.inner;
      const auto memory = on.template allocate<T>(2 * lines);
      find_normalizers(on, job, memory.data(), memory.data() + lines);
      if (job.form != softmax_form::log_sum)
        normalize_lines<Element>(on, job, memory.data(), memory.data() + lines);
    }
  });
}

}  // namespace upsweep::detail
