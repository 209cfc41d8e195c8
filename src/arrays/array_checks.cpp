#include "arrays/array_checks.hpp"

#include <algorithm>
#include <array>

#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/error.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

std::string text(extents values) {
  std::string joined = "(";
  for (const std::int64_t value : values) joined += (joined.size() == 1 ? "" : ", ") + std::to_string(value);
  return joined + ")";
}

void require_reachable(const call_site& where, const any_array& array) {
  if (array.rank > max_rank)
    fail(where.function, "%s has %d dimensions, but the limit is %d", array.name, array.rank, max_rank);
  if (array.size == 0 || array.item_bytes == 0) return;
  if (array.data == nullptr)
    fail(where.function, "%s is a null pointer, for %lld items", array.name,
         static_cast<long long>(array.size));
  require_reachable(where, array.name, array.data);
}

void require_reachable(const call_site& where, const char* name, const void* address) {
  if (address == nullptr) fail(where.function, "%s is a null pointer", name);
  if (where.is_gpu && !where.knows_devices) require_gpu_access(where.function, name, address);
}

void require_dense(const call_site& where, std::initializer_list<any_array> arrays) {
  for (const any_array& array : arrays) {
    if (!is_in_c_order(array)) {
      fail(where.function, "%s has strides %s for shape %s, but must be contiguous in C order", array.name,
           text(array.strides()).c_str(), text(array.shape()).c_str());
    }
    require_reachable(where, array);
  }
}

void require_shape(const char* function, const any_array& array, extents shape) {
  if (array.name != nullptr && !std::ranges::equal(array.shape(), shape))
    fail(function, "%s has shape %s, but needs %s", array.name, text(array.shape()).c_str(),
         text(shape).c_str());
}

void require_size(const char* function, const any_array& array, std::int64_t size) {
  if (array.name != nullptr && array.size != size)
    fail(function, "%s has %lld items, but needs %lld", array.name, static_cast<long long>(array.size),
         static_cast<long long>(size));
}

void require_readable(const char* function, const any_array& array, dtype accumulator) {
  static constexpr auto table = []<class... Ts>(type_list<Ts...>) {
    const auto row = []<class T>(std::type_identity<T>) { return std::array{builtin_input<Ts, T>...}; };
    return std::array{row(std::type_identity<Ts>{})...};
  }(element_types{});
  if (array.name != nullptr &&
      !table[static_cast<std::size_t>(accumulator)][static_cast<std::size_t>(array.type)])
    fail(function, "%s has a dtype that does not convert to the result's", array.name);
}

void require_apart(const char* function, const any_array& output, const any_array& other) {
  const auto to = reinterpret_cast<std::uintptr_t>(output.data);
  const auto from = reinterpret_cast<std::uintptr_t>(other.data);
  if (std::max(from, to) < std::min(from + other.bytes(), to + output.bytes())) {
    fail(function, "%s (%zu bytes at %p) overlaps %s (%zu bytes at %p)", output.name, output.bytes(),
         output.data, other.name, other.bytes(), other.data);
  }
}

void require_same_or_apart(const char* function, const any_array& output, const any_array& input) {
  if (output.data != input.data || output.item_bytes != input.item_bytes)
    require_apart(function, output, input);
}

void require_all_apart(const char* function, std::initializer_list<any_array> outputs,
                       std::initializer_list<any_array> inputs) {
  for (const any_array& output : outputs) {
    for (const any_array& input : inputs) require_apart(function, output, input);
    for (const any_array* other = outputs.begin(); other != &output; ++other)
      require_apart(function, output, *other);
  }
}

std::size_t require_axis(const char* function, const any_array& array, int along) {
  if (along < -array.rank || along >= array.rank)
    fail(function, "axis is %d, but the input has %d dimensions", along, array.rank);
  return static_cast<std::size_t>((along + array.rank) % array.rank);
}

dense_axis require_dense_axis(const char* function, const any_array& array, int along) {
  const std::size_t index = require_axis(function, array, along);
  dense_axis found{1, array.shape()[index], 1};
  for (std::size_t i = 0; i < array.shape().size(); ++i) {
    if (i != index) (i < index ? found.outer : found.inner) *= array.shape()[i];
  }
  return found;
}

}  // namespace upsweep::detail
