// Quantisation of the rows of an array in C order: value ~ (code - zero_point) * scale.
//
// Each takes an optional policy first. Values are halves or float, scales float, and codes and zero points
// bytes. Without zero points the codes are symmetric. It throws std::invalid_argument for bad options, a
// wrong shape, strides or any overlap.
#pragma once

#include <concepts>
#include <cstdint>

#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/front/arrays.hpp"
#include "upsweep/detail/front/function_object.hpp"

namespace upsweep {

struct quantization {
  int bits = 8;                 // or 4, which packs two codes in a byte, the first in the low half
  std::int64_t group_size = 0;  // how many values of a row share a scale; 0 for all of them
};

namespace detail {

template <class A>
concept quantizable_array = floating_array<A> && sizeof(element_t<A>) <= 4;

template <class A>
concept code_array = integer_array<A> && sizeof(element_t<A>) == 1 && !std::same_as<element_t<A>, bool>;

template <class A>
concept scale_array = array<A> && std::same_as<element_t<A>, float>;

/// `zero_points` is one array or none.
template <bool IsInverse>
void run_quantization(const auto& backend, quantization how, auto& values, auto& codes, auto& scales,
                      auto&... zero_points) {
  const auto argument = [&]<bool IsOutput>(std::bool_constant<IsOutput>, const char* name, auto& given) {
    if constexpr (IsOutput) {
      return dense_output(backend, name, given);
    } else {
      return dense_input(backend, name, given);
    }
  };
  constexpr std::bool_constant<!IsInverse> coded;
  const code_layout layout = plan_codes(backend.function, how.bits, how.group_size, as_view(values),
                                        as_view(codes), as_view(scales));
  (require_shape(backend.function, "the array of zero points", as_view(zero_points), as_view(scales)), ...);
  execute(backend.call(),
          quantize_job{
              argument(std::bool_constant<IsInverse>{}, "the array of values", values),
              argument(coded, "the array of codes", codes), argument(coded, "the array of scales", scales),
              dense_array{argument(coded, "the array of zero points", zero_points)...}, layout, IsInverse});
}

struct quantize_overloads {
  static constexpr const char* name = "quantize";

  template <quantizable_array In, code_array Codes, scale_array Scales>
  static void call(const auto& backend, In&& in, Codes&& codes, Scales&& scales, quantization how = {}) {
    run_quantization<false>(backend, how, in, codes, scales);
  }

  template <quantizable_array In, code_array Codes, scale_array Scales, code_array Zeros>
  static void call(const auto& backend, In&& in, Codes&& codes, Scales&& scales, Zeros&& zero_points,
                   quantization how = {}) {
    run_quantization<false>(backend, how, in, codes, scales, zero_points);
  }
};

struct dequantize_overloads {
  static constexpr const char* name = "dequantize";

  template <code_array Codes, scale_array Scales, quantizable_array Out>
  static void call(const auto& backend, Codes&& codes, Scales&& scales, Out&& out, quantization how = {}) {
    run_quantization<true>(backend, how, out, codes, scales);
  }

  template <code_array Codes, scale_array Scales, code_array Zeros, quantizable_array Out>
  static void call(const auto& backend, Codes&& codes, Scales&& scales, Zeros&& zero_points, Out&& out,
                   quantization how = {}) {
    run_quantization<true>(backend, how, out, codes, scales, zero_points);
  }
};

}  // namespace detail

/// Codes from -127 to 127 or -7 to 7; with zero points, from 0 to 255 or 15. Along the last axis there is a
/// scale for each group, and a byte of codes for each value or two. A value that is not finite is an error in
/// the data.
///
///     quantize([policy,] in, codes, scales [, zero_points] [, quantization])
inline constexpr detail::function_object<detail::quantize_overloads> quantize;

/// The inverse. A result past the output's range becomes its greatest finite number.
///
///     dequantize([policy,] codes, scales [, zero_points], out [, quantization])
inline constexpr detail::function_object<detail::dequantize_overloads> dequantize;

}  // namespace upsweep
