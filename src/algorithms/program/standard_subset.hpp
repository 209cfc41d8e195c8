// The few names of the standard library that the kernel of a program uses. Python gives NVRTC this in place
// of each header of libcu++, which the wheels of NVRTC lack, and which would take longer than all the rest.
#pragma once

namespace cuda::std {

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;
using uintptr_t = unsigned long;
using size_t = unsigned long;
enum class byte : unsigned char {};

template <class T>
class complex;

// clang-format off
template <class T> struct type_identity { using type = T; };

template <bool, class T, class> struct conditional : type_identity<T> {};
template <class T, class F> struct conditional<false, T, F> : type_identity<F> {};
template <bool Condition, class T, class F> using conditional_t = typename conditional<Condition, T, F>::type;

template <class T> struct remove_cvref : type_identity<T> {};
template <class T> struct remove_cvref<const T> : type_identity<T> {};
template <class T> struct remove_cvref<T&> : remove_cvref<T> {};
template <class T> using remove_cvref_t = typename remove_cvref<T>::type;
template <class T> using remove_cv_t = remove_cvref_t<T>;

template <class, class> inline constexpr bool is_same_v = false;
template <class T> inline constexpr bool is_same_v<T, T> = true;
template <class T, class U> concept same_as = is_same_v<T, U>;
template <class T, class... Us> concept among = (is_same_v<T, Us> || ...);

template <class T> concept floating_point = among<T, float, double>;
template <class T> inline constexpr bool is_floating_point_v = floating_point<T>;
template <class T> inline constexpr bool is_signed_v = among<T, int8_t, int16_t, int32_t, int64_t, float, double>;
template <class T> inline constexpr bool is_arithmetic_v =
    is_signed_v<T> || among<T, bool, uint8_t, uint16_t, uint32_t, uint64_t>;
template <class T> inline constexpr bool is_integral_v = is_arithmetic_v<T> && !floating_point<T>;

// A program computes in 32 and 64 bits alone.
template <class T> struct make_signed : conditional<sizeof(T) == 4, int32_t, int64_t> {};
template <class T> struct make_unsigned : conditional<sizeof(T) == 4, uint32_t, uint64_t> {};
// clang-format on

template <floating_point T>
struct numeric_limits {
  static constexpr int digits = sizeof(T) == 4 ? 24 : 53;
  static constexpr int max_exponent = sizeof(T) == 4 ? 128 : 1024;
  static constexpr T infinity() { return __builtin_bit_cast(float, 0x7F800000); }
  static constexpr T quiet_NaN() { return __builtin_bit_cast(float, 0x7FC00000); }
};

}  // namespace cuda::std
