// Compiles the arithmetic of softmax for each instruction set.

#include "algorithms/softmax/softmax_simd.hpp"

#include <cstddef>
#include <type_traits>

#include "simd/targets.hpp"  // before any of Highway's headers

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/softmax/softmax_simd.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "algorithms/softmax/softmax_columns-inl.hpp"
#include "algorithms/softmax/softmax_rows-inl.hpp"
#include "simd/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class T>
class softmax_table {
  using shared = softmax_vectors<T>;
  using rows = softmax_rows<T>;
  using columns = softmax_columns<T>;

  template <class Element>
  static void read(const void* in, std::ptrdiff_t count, T* to) {
    copy_elements(shared::d, static_cast<const Element*>(in), count, to);
  }

  template <class Element>
  static void write(const T* from, std::ptrdiff_t count, void* out) {
    copy_elements(shared::d, from, count, static_cast<Element*>(out));
  }

  template <class Element>
  static constexpr softmax_io<T> io_of{read<Element>,
                                       write<Element>,
                                       rows::template hold<Element>,
                                       columns::template hold<Element>,
                                       rows::template write<Element>,
                                       columns::template write<Element>};

  static const softmax_io<T>& io([[maybe_unused]] dtype element) {
    if constexpr (std::is_same_v<T, float>) {
      if (element == dtype_of<float16>) return io_of<float16>;
      if (element == dtype_of<bfloat16>) return io_of<bfloat16>;
    }
    return io_of<T>;
  }

 public:
  static constexpr softmax_simd<T> kernels{{rows::summarize, rows::scale_runs},
                                           {columns::summarize, columns::scale_runs},
                                           shared::merge_rows,
                                           shared::finish_lines,
                                           transposer<T>::to_columns,
                                           transposer<T>::to_rows,
                                           io};
};

const void* find_kernels(dtype value) {
  if (value == dtype_of<float>) return &softmax_table<float>::kernels;
  return &softmax_table<double>::kernels;
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(find_kernels);

const void* find_softmax_simd(dtype value) { return HWY_DYNAMIC_DISPATCH(find_kernels)(value); }

}  // namespace upsweep::detail
#endif
