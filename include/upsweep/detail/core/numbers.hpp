// The kinds of number that the library knows, and the conversions between them.
#pragma once

#include "upsweep/detail/core/bits.hpp"
#include "upsweep/detail/core/standard.hpp"
#include "upsweep/half.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's own names
struct __half;
struct __nv_bfloat16;
// NOLINTEND(bugprone-reserved-identifier)

namespace upsweep::detail {

template <class T, class... Candidates>
concept one_of = (std::same_as<T, Candidates> || ...);

template <class T>
concept arithmetic = std::is_arithmetic_v<T>;

/// Two values that travel together. In memory, it stands for a std::complex, which kernels cannot use.
template <class T>
struct twin {
  T first;
  T second;
};

template <class T, bool Signed = std::is_signed_v<T>>
constexpr auto fixed_width() {
  if constexpr (std::is_integral_v<T> && !std::same_as<T, bool> &&
                sizeof(std::conditional_t<arithmetic<T>, T, int>) <= 8) {
    using bits = unsigned_like_t<T>;
    return std::conditional_t<Signed, std::make_signed<bits>, std::type_identity<bits>>{};
  } else if constexpr (one_of<T, std::complex<float>, std::complex<double>>) {
    return std::type_identity<twin<typename T::value_type>>{};
  } else if constexpr (std::same_as<T, __half>) {
    return std::type_identity<float16>{};
  } else if constexpr (std::same_as<T, __nv_bfloat16>) {
    return std::type_identity<bfloat16>{};
  } else {
    return std::type_identity<T>{};
  }
}

/// Folds the aliases together: long and long long, char and int8_t, __half and float16.
template <class T>
using fixed_width_t = typename decltype(fixed_width<std::remove_cv_t<T>>())::type;

template <class T>
concept half_number = one_of<fixed_width_t<T>, float16, bfloat16>;

template <class T>
concept complex_number = one_of<fixed_width_t<T>, twin<float>, twin<double>>;

template <class T>
concept real_number = arithmetic<T> || half_number<T>;

template <class T>
concept number = real_number<T> || complex_number<T>;

template <class T>
using half_as_float_t = std::conditional_t<half_number<T>, float, T>;

/// The bits of +infinity in a real type, or 0 if it has none.
template <class T>
inline constexpr std::uint64_t infinity_bits = std::is_same_v<T, float16>    ? 0x7C00
                                               : std::is_same_v<T, bfloat16> ? 0x7F80
                                               : std::is_same_v<T, float>    ? 0x7F800000
                                               : std::is_same_v<T, double>   ? 0x7FF0000000000000
                                                                             : 0;

/// Anything but a complex number to a real one.
template <class From, class To>
concept number_conversion = number<From> && number<To> && (real_number<From> || complex_number<To>);

/// A static_cast that needs no constructor of anybody's halves or complex numbers.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class To, class From>
  requires number_conversion<From, To>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE To convert(const From& value) {
  using from = fixed_width_t<From>;
  using to = fixed_width_t<To>;
  if constexpr (std::same_as<From, To> || (arithmetic<From> && arithmetic<To>)) {
    return static_cast<To>(value);
  } else if constexpr (!std::same_as<From, from> && !arithmetic<From>) {
    from ours;
    __builtin_memcpy(static_cast<void*>(&ours), &value, sizeof(ours));
    return convert<To>(ours);
  } else if constexpr (half_number<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (half_number<To>) {
    To result;
    const to rounded(value);
    __builtin_memcpy(static_cast<void*>(&result), &rounded, sizeof(result));
    return result;
  } else {
    using part = decltype(to::first);
    if constexpr (complex_number<From>) {
      return bits_as<To>(to{static_cast<part>(value.first), static_cast<part>(value.second)});
    } else {
      return bits_as<To>(to{static_cast<part>(value), part{0}});
    }
  }
}

/// convert for numbers, and a static_cast for everything else.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <class To, class From>
UPSWEEP_HOST_DEVICE UPSWEEP_INLINE To as(From&& value) {
  if constexpr (number_conversion<std::remove_cvref_t<From>, To>) {
    return convert<To>(value);
  } else {
    return static_cast<To>(static_cast<From&&>(value));
  }
}

}  // namespace upsweep::detail
