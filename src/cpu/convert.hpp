// Conversions between the built-in types, chosen at run time.
#pragma once

#include <cstddef>

#include "upsweep/compiled/builtins.hpp"

namespace upsweep::detail {

/// The strides are in items. The two runs share no byte.
using converter = void (*)(const void* from, std::ptrdiff_t from_stride, void* to, std::ptrdiff_t to_stride,
                           std::size_t count);

/// For the best instruction set. One of the two types must be a promoted_t.
converter find_converter(dtype from, dtype to);

/// The promoted_t of a type.
inline dtype promoted(dtype type) {
  element_types::visit(type, [&]<class T>(std::type_identity<T>) { type = dtype_of<promoted_t<T>>; });
  return type;
}

}  // namespace upsweep::detail
