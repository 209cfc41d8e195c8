// The functions of detail/cpu/tiers.hpp in explicit SIMD, for the operators of the flat engine.
#if defined(UPSWEEP_TIERS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef UPSWEEP_TIERS_INL
#undef UPSWEEP_TIERS_INL
#else
#define UPSWEEP_TIERS_INL
#endif

#include <algorithm>
#include <cstddef>

#include "simd/step-inl.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/tiers.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Op, class T>
class simd_tiers {
 public:
  HWY_NOINLINE static void sweep_up(const tier<T>& given) {
    const tier<T> rows = given;  // vector stores may alias any memory
    const std::ptrdiff_t ahead = rows_ahead(rows) * rows.pitch;
    for_each_vector(rows, [&](auto d, std::ptrdiff_t family, std::ptrdiff_t column) HWY_ATTR {
      const T* child = rows.children + (family * family_size * rows.pitch + column);
      prefetch_family(d, child + ahead, rows.pitch);
      const auto left = apply<Op>(hn::LoadU(d, child), hn::LoadU(d, child + rows.pitch));
      const auto right =
          apply<Op>(hn::LoadU(d, child + 2 * rows.pitch), hn::LoadU(d, child + 3 * rows.pitch));
      hn::StoreU(apply<Op>(left, right), d, rows.parents + (family * rows.width + column));
    });
  }

  HWY_NOINLINE static void sweep_down(const tier<T>& given) {
    const tier<T> rows = given;
    const std::ptrdiff_t ahead = rows_ahead(rows) * rows.prefix_pitch;
    for_each_vector(rows, [&](auto d, std::ptrdiff_t family, std::ptrdiff_t column) HWY_ATTR {
      const T* child = rows.children + (family * family_size * rows.pitch + column);
      T* prefix = rows.prefixes + (family * family_size * rows.prefix_pitch + column);
      prefetch_family(d, prefix + ahead, rows.prefix_pitch);
      const auto before = hn::LoadU(d, rows.parents + (family * rows.width + column));
      const auto first = hn::LoadU(d, child);
      const auto middle = apply<Op>(before, apply<Op>(first, hn::LoadU(d, child + rows.pitch)));
      const auto last = apply<Op>(middle, hn::LoadU(d, child + 2 * rows.pitch));
      hn::StoreU(before, d, prefix);
      hn::StoreU(apply<Op>(before, first), d, prefix + rows.prefix_pitch);
      hn::StoreU(middle, d, prefix + 2 * rows.prefix_pitch);
      hn::StoreU(last, d, prefix + 3 * rows.prefix_pitch);
    });
  }

 private:
  static std::ptrdiff_t rows_ahead(const tier<T>& rows) {
    constexpr auto items = static_cast<std::ptrdiff_t>(cpu_tuning::panel_prefetch_bytes / sizeof(T));
    return std::max(family_size, items / rows.width);
  }

  /// A family of narrow rows lies within a line of the cache.
  template <class D>
  HWY_INLINE static void prefetch_family(D /*d*/, const T* first, std::ptrdiff_t pitch) {
    constexpr std::ptrdiff_t count = sizeof(hn::Vec<D>) > 16 ? family_size : 1;
    for (std::ptrdiff_t row = 0; row < count; ++row) __builtin_prefetch(first + row * pitch, 0, 2);
  }

  template <class Visit>
  HWY_INLINE static void for_each_vector(const tier<T>& rows, Visit visit) {
    constexpr auto size = static_cast<std::ptrdiff_t>(lanes<T>);
    for (std::ptrdiff_t family = 0; family < rows.families && rows.width >= size; ++family) {
      for (std::ptrdiff_t column = 0; column + size <= rows.width; column += size)
        visit(tag<T>(), family, column);
    }
    for_each_leftover<lanes<T> / 2>(rows, visit);
  }

  /// Each narrower vector takes a pass of its own, but the last two share one: rows of three are common.
  template <std::ptrdiff_t Size, class Visit>
  HWY_INLINE static void for_each_leftover(const tier<T>& rows, Visit& visit) {
    if constexpr (Size != 0) {
      const hn::CappedTag<T, Size> d;
      const std::ptrdiff_t column = rows.width & -2 * Size;
      if (Size == 2 && rows.width - column == 3) {
        for (std::ptrdiff_t family = 0; family < rows.families; ++family) {
          visit(d, family, column);
          visit(hn::CappedTag<T, 1>(), family, column + 2);
        }
        return;
      }
      if ((rows.width & Size) != 0) {
        for (std::ptrdiff_t family = 0; family < rows.families; ++family) visit(d, family, column);
      }
      for_each_leftover<Size / 2>(rows, visit);
    }
  }
};

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
