// Checks contiguous arguments.

#include "upsweep/detail/abi/job.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "arrays/array_checks.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

void require_dense(const char* function, const char* name, const strided_shape& array) {
  std::int64_t stride = 1;
  for (std::size_t i = array.shape().size(); i-- != 0 && array.size() != 0; stride *= array.shape()[i]) {
    if (array.shape()[i] != 1 && array.strides()[i] != stride) {
      fail(function, "%s has strides %s for shape %s, but must be contiguous in C order", name,
           text(array.strides()).c_str(), text(array.shape()).c_str());
    }
  }
}

void require_shape(const char* function, const char* name, const strided_shape& array,
                   const strided_shape& like) {
  if (!std::ranges::equal(array.shape(), like.shape()))
    fail(function, "%s has shape %s, but needs %s", name, text(array.shape()).c_str(),
         text(like.shape()).c_str());
}

void require_size(const char* function, const dense_array& array, std::int64_t size) {
  if (array.size != size)
    fail(function, "%s has %lld items, but needs %lld", array.name, static_cast<long long>(array.size),
         static_cast<long long>(size));
}

void require_apart(const char* function, const dense_array& output, const dense_array& other) {
  const auto to = reinterpret_cast<std::uintptr_t>(output.data);
  const auto from = reinterpret_cast<std::uintptr_t>(other.data);
  if (std::max(from, to) < std::min(from + other.bytes(), to + output.bytes())) {
    fail(function, "%s (%zu bytes at %p) overlaps %s (%zu bytes at %p)", output.name, output.bytes(),
         output.data, other.name, other.bytes(), other.data);
  }
}

void require_same_or_apart(const char* function, const dense_array& output, const dense_array& input) {
  if (output.data != input.data || output.item_bytes != input.item_bytes)
    require_apart(function, output, input);
}

dense_axis require_axis(const char* function, const strided_shape& array, int along) {
  const std::size_t index = axis_index(function, array, along);
  dense_axis found{1, array.shape()[index], 1};
  for (std::size_t i = 0; i < array.shape().size(); ++i) {
    if (i != index) (i < index ? found.outer : found.inner) *= array.shape()[i];
  }
  return found;
}

}  // namespace upsweep::detail
