// Compiles the conversions for each instruction set. They are plain loops, which the compiler vectorises.

#include "simd/convert.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/convert.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

constexpr std::ptrdiff_t group = 32;  // a fixed length needs no second, narrower vector loop

/// A bool as it lies in memory. PyTorch and NumPy let any byte but 0 stand for true, and Pillow's is 255.
enum class truth_byte : std::uint8_t {};

template <class To, class From>
HWY_INLINE To converted(From item) {
  if constexpr (std::is_same_v<From, truth_byte>) {
    return convert<To>(std::min(static_cast<std::uint8_t>(item), std::uint8_t{1}));
  } else {
    return convert<To>(item);
  }
}

template <class From, class To>
HWY_INLINE void convert_group(const From* HWY_RESTRICT from, To* HWY_RESTRICT to) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  // These targets have instructions for halves. Highway's stand-ins on the others do not round to nearest.
  namespace hn = hwy::HWY_NAMESPACE;  // NOLINT(misc-unused-alias-decls): it is used just below
  const hn::FixedTag<float, 8> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  if constexpr (std::is_same_v<From, float16> && std::is_same_v<To, float>) {
    for (std::ptrdiff_t i = 0; i < group; i += 8)
      hn::StoreU(hn::PromoteTo(floats, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from + i))),
                 floats, to + i);
    return;
  } else if constexpr (std::is_same_v<From, float> && std::is_same_v<To, float16>) {
    for (std::ptrdiff_t i = 0; i < group; i += 8)
      hn::StoreU(hn::DemoteTo(halves, hn::LoadU(floats, from + i)), halves,
                 reinterpret_cast<hwy::float16_t*>(to + i));
    return;
  }
#endif
  for (std::ptrdiff_t i = 0; i < group; ++i) to[i] = converted<To>(from[i]);
}

template <class From, class To>
void convert_run(const void* HWY_RESTRICT source, std::ptrdiff_t from_stride, void* HWY_RESTRICT target,
                 std::ptrdiff_t to_stride, std::size_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  auto rest = static_cast<std::ptrdiff_t>(count);
  if (from_stride == 1 && to_stride == 1) {
    for (; rest >= group; rest -= group, from += group, to += group) {
      prefetch_ahead(from, group * sizeof(From));
      prefetch_ahead(to, group * sizeof(To));
      convert_group(from, to);
    }
  } else if (std::is_same_v<From, To> && from_stride * to_stride == -1) {
    for (; rest >= group; rest -= group, from += group * from_stride, to += group * to_stride) {
      const From* low_from = from - (from_stride < 0 ? group - 1 : 0);
      To* low_to = to - (to_stride < 0 ? group - 1 : 0);
      prefetch_ahead(low_from, group * sizeof(From), from_stride * cpu_tuning::prefetch_bytes);
      prefetch_ahead(low_to, group * sizeof(To), to_stride * cpu_tuning::prefetch_bytes);
      for (std::ptrdiff_t i = 0; i < group; ++i) low_to[i] = converted<To>(low_from[group - 1 - i]);
    }
  }
  for (std::ptrdiff_t i = 0; i < rest; ++i) to[i * to_stride] = converted<To>(from[i * from_stride]);
}

template <class T>
concept accumulates = std::is_same_v<promoted_t<T>, T> && !half_number<T>;

converter find(dtype from, dtype to) {
  converter found = nullptr;
  element_types::visit(from, [&]<class From>(std::type_identity<From>) {
    element_types::visit(to, [&]<class To>(std::type_identity<To>) {
      if constexpr (std::is_same_v<From, bool>) {
        if constexpr (std::is_integral_v<To> && (accumulates<To> || sizeof(To) == 1)) {
          found = convert_run<truth_byte, unsigned_like_t<To>>;
        } else if constexpr (number_conversion<From, To> && accumulates<To> && builtin_input<From, To>) {
          found = convert_run<truth_byte, To>;
        }
      } else if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
        // Signs matter only where they are extended.
        using Bits = wrapping_t<From>;
        if constexpr (accumulates<From> || accumulates<To> || sizeof(From) == sizeof(To))
          found =
              convert_run<std::conditional_t<std::is_signed_v<From> && sizeof(From) < sizeof(To), From, Bits>,
                          wrapping_t<To>>;
      } else if constexpr (number_conversion<From, To> &&
                           (accumulates<From> || (accumulates<To> && builtin_input<From, To>))) {
        found = convert_run<From, To>;
      }
    });
  });
  return found;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find);

converter find_converter(dtype from, dtype to) { return HWY_DYNAMIC_DISPATCH(find)(from, to); }

}  // namespace upsweep::detail
#endif
