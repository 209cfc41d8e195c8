// Compiles the conversions for each instruction set. They are plain loops, which the compiler vectorises.

#include "cpu/convert.hpp"

#include <cstddef>
#include <type_traits>

#include "cpu/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/convert.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class From, class To>
void convert_run(const void* HWY_RESTRICT source, std::ptrdiff_t from_stride, void* HWY_RESTRICT target,
                 std::ptrdiff_t to_stride, std::size_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  // Groups of a fixed length need no second, narrower vector loop.
  constexpr std::ptrdiff_t group = 32;
  auto rest = static_cast<std::ptrdiff_t>(count);
  if (from_stride == 1 && to_stride == 1) {
    for (; rest >= group; rest -= group, from += group, to += group) {
      for (std::ptrdiff_t i = 0; i < group; ++i) to[i] = convert<To>(from[i]);
    }
  } else if (std::is_same_v<From, To> && from_stride * to_stride == -1 && rest >= group) {
    const std::ptrdiff_t last = rest - 1;
    from -= from_stride < 0 ? last : 0;
    to += to_stride < 0 ? 0 : last;
    for (from_stride = 1, to_stride = -1; rest >= group; rest -= group, from += group, to -= group) {
      for (std::ptrdiff_t i = 0; i < group; ++i) to[-i] = convert<To>(from[i]);
    }
  }
  for (std::ptrdiff_t i = 0; i < rest; ++i) to[i * to_stride] = convert<To>(from[i * from_stride]);
}

template <class T>
concept accumulates = std::is_same_v<promoted_t<T>, T> && !half_number<T>;

converter find(dtype from, dtype to) {
  converter found = nullptr;
  element_types::visit(from, [&]<class From>(std::type_identity<From>) {
    element_types::visit(to, [&]<class To>(std::type_identity<To>) {
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
        // Signs matter only where they are extended.
        using Bits = wrapping_t<std::conditional_t<std::is_same_v<From, bool>, char, From>>;
        if constexpr (accumulates<From> || accumulates<To>)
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
