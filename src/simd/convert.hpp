// Conversions between the built-in types, chosen at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include "upsweep/detail/core/builtins.hpp"

namespace upsweep::detail {

/// The strides are in items. The two runs share no byte.
using converter = void (*)(const void* from, std::ptrdiff_t from_stride, void* to, std::ptrdiff_t to_stride,
                           std::size_t count);

/// For the best instruction set. One of the two types must be a promoted_t, or both be integers of one size.
converter find_converter(dtype from, dtype to);

/// The promoted_t of a type.
inline dtype promoted(dtype type) {
  element_types::visit(type, [&]<class T>(std::type_identity<T>) { type = dtype_of<promoted_t<T>>; });
  return type;
}

/// An array of any built-in type, read or written as accumulators.
class converting_array {
 public:
  converting_array(const any_input& array, dtype accumulator)
      : converting_array(array.data, array.type, find_converter(array.type, promoted(accumulator))) {}
  converting_array(const any_output& array, dtype accumulator)
      : converting_array(array.data, array.type, find_converter(promoted(accumulator), array.type)) {}

  /// The run itself, if it is of Ts side by side, and otherwise null.
  template <class T>
  [[nodiscard]] T* dense_at(std::int64_t origin, std::int64_t stride) const {
    return stride == 1 && holds<T>(type_) ? reinterpret_cast<T*>(data_) + origin : nullptr;
  }

  /// A run as Ts: where it lies if it can be, or else in `buffer`.
  template <class T>
  const T* leaves(std::int64_t origin, std::int64_t stride, std::size_t count, T* buffer) const {
    if (const T* run = dense_at<T>(origin, stride)) return run;
    read(origin, stride, count, buffer);
    return buffer;
  }

  void read(std::int64_t origin, std::int64_t stride, std::size_t count, void* to,
            std::ptrdiff_t spacing = 1) const {
    convert_(data_ + origin * item_bytes_, stride, to, spacing, count);
  }

  void write(std::int64_t origin, std::int64_t stride, std::size_t count, const void* from,
             std::ptrdiff_t spacing = 1) const {
    convert_(from, spacing, data_ + origin * item_bytes_, stride, count);
  }

 private:
  converting_array(const void* data, dtype type, converter convert)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))),
        item_bytes_(static_cast<std::int64_t>(size_of(type))),
        type_(type),
        convert_(convert) {}

  std::byte* data_;
  std::int64_t item_bytes_;
  dtype type_;
  converter convert_;
};

}  // namespace upsweep::detail
