// The arrays of a *shortcut*: a whole call in native code, for arguments that need no mending.
//
// On a short array, Python's checks would take many times as long as the kernel. So each public function
// first offers its arguments to a shortcut, which allocates the results and runs the job. If an argument is
// not *plain*, or the library refuses it, the shortcut returns None with nothing written. The function then
// takes the full path, which converts the argument or names its fault. A shortcut has no errors of its own.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "call.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/core/operator_table.hpp"

namespace upsweep::detail::python {

/// Arrays of more dimensions take the full path.
inline constexpr int most_plain_dimensions = 8;

struct plain_shape {
  static plain_shape of_vector(std::int64_t size) { return {1, {size}}; }

  std::int64_t& operator[](int axis) { return extents[static_cast<std::size_t>(axis)]; }
  std::int64_t operator[](int axis) const { return extents[static_cast<std::size_t>(axis)]; }
  bool operator==(const plain_shape&) const = default;

  [[nodiscard]] plain_shape with_extent(int axis, std::int64_t extent) const;

  /// Of a reduction along an axis that is counted from 0, or else of all items.
  [[nodiscard]] plain_shape reduced(std::optional<int> axis, bool keepdims) const;

  int rank = 0;
  std::array<std::int64_t, most_plain_dimensions> extents{};  // zero past the rank
};

/// An array of Python's, and a view of its memory. By default it is absent.
struct plain_array {
  /// The result borrows this view's shape.
  operator any_array() const {  // NOLINT(google-explicit-constructor): jobs are lists of arrays
    if (!object.is_valid()) return {};
    return {"an array", data, size, size_of(type), type, shape.rank, shape.extents.data(), strides.data()};
  }

  /// For an array in C order.
  [[nodiscard]] any_array flat() const { return {"an array", data, size, size_of(type), type}; }

  nb::object object;
  void* data = nullptr;
  dtype type{};
  std::int64_t size = 0;
  plain_shape shape;
  std::array<std::int64_t, most_plain_dimensions> strides{};
};

/// An argument that may be None.
struct optional_array : plain_array {
  explicit operator bool() const { return object.is_valid(); }
};

/// The input of a scan or a reduction along an axis. Their kernels take any byte but 0 for true.
struct item_array : plain_array {};

/// A Python int of 64 bits, or a float.
struct plain_number {
  struct room {
    alignas(double) std::array<std::byte, sizeof(double)> bytes;
  };

  /// Writes it as that type, unless that is complex or more than rounding would be lost.
  bool store(dtype type, room* place) const;

  std::optional<std::int64_t> integer;
  double real = 0;
};

using optional_axis = std::optional<std::int64_t>;

/// NumPy's letter.
inline char kind_of_dtype(dtype type) {
  constexpr auto kinds = []<class... Ts>(type_list<Ts...>) {
    return std::array{kind_of<Ts>...};
  }(element_types{});
  return kinds[static_cast<std::size_t>(type)];
}

inline bool has_kind(const plain_array& array, std::string_view kinds) {
  return kinds.find(kind_of_dtype(array.type)) != std::string_view::npos;
}

/// A vector that a job can take as it is.
inline bool is_vector(const plain_array& array, std::string_view kinds = "biufc") {
  return array.shape.rank == 1 && (array.strides[0] == 1 || array.size == 1) && has_kind(array, kinds);
}

inline bool is_index_type(dtype type) {
  return (kind_of_dtype(type) == 'i' || kind_of_dtype(type) == 'u') && size_of(type) >= 4;
}

inline bool is_index_vector(const plain_array& array) {
  return is_vector(array) && is_index_type(array.type);
}

struct array_library;

class plain_call : public call {
 public:
  plain_call() : call("shortcut", {}) {}

  // Each reads an argument, and returns whether it is plain. Subclasses are not, but for parameters. An array
  // must have a dimension and an item, and the library and the device of the first. A dtype must follow an
  // array.
  bool read(nb::handle given, plain_array& array);
  bool read(nb::handle given, item_array& array) { return read_any_bytes(given, array); }
  bool read(nb::handle given, optional_array& array) {
    return given.is_none() || read(given, static_cast<plain_array&>(array));
  }
  bool read(nb::handle given, dtype& type) const;
  static bool read(nb::handle given, bool& flag);
  static bool read(nb::handle given, std::int64_t& integer);
  static bool read(nb::handle given, plain_number& number);
  static bool read(nb::handle given, std::string_view& text);
  static bool read(nb::handle given, const operator_facts*& op);
  static bool read(nb::handle given, nb::handle& anything) { return (anything = given).is_valid(); }

  template <class T>
  bool read(nb::handle given, std::optional<T>& value) {
    return given.is_none() || read(given, value.emplace());
  }

  [[nodiscard]] bool is_numpy() const { return library_ == nullptr; }
  [[nodiscard]] bool is_on_cpu() const { return device_ == on_cpu; }

  /// Whether its arrays are on the CPU, and so short that a pass over one of them here does not matter.
  [[nodiscard]] bool is_short_on_cpu() const { return is_on_cpu() && most_items_ <= most_short_items; }

  /// What the library's own sum of that type has.
  [[nodiscard]] dtype sum_type(dtype type) const;

  /// In C order, or for NumPy in Fortran's if `like` is.
  plain_array empty(const plain_shape& shape, dtype type, const plain_array* like = nullptr);
  plain_array empty(std::int64_t size, dtype type) { return empty(plain_shape::of_vector(size), type); }

  /// Replaces it by a copy, unless it is in C order.
  void make_dense(plain_array& array);

  /// Makes it a vector, by way of a copy if need be.
  void flatten(plain_array& array);

  /// Makes it a vector of its items in their order in memory, unless they leave gaps or overlap.
  static bool flatten_in_any_order(plain_array& array);

  /// Counts the axis from 0. Throws if the array lacks it.
  [[nodiscard]] int index_of(const plain_array& array, std::int64_t axis) const;

  /// The same, but with no axis it flattens the array.
  int along(plain_array& array, optional_axis axis);

  [[nodiscard]] plain_shape reduced_shape(const plain_array& array, optional_axis axis, bool keepdims) const {
    return array.shape.reduced(axis ? std::optional(index_of(array, *axis)) : std::nullopt, keepdims);
  }

  /// How many items of a vector on the CPU are not zero, or start a run.
  [[nodiscard]] std::int64_t count(selection what, const any_array& items) const {
    std::uint64_t found = 0;
    run(select_job{what, items, {}, {}, {}, &found});
    return static_cast<std::int64_t>(found);
  }

  /// Only NumPy's arrays are. The other libraries must be told of a change.
  [[nodiscard]] bool is_writable(const plain_array& out) const;

  /// Tells its library that it will change. Returns false if it may not.
  [[nodiscard]] bool prepare_to_write(const plain_array& array) const;

  /// Replaces it by a view that has that axis and the last exchanged.
  void swap_with_last(plain_array& array, int axis);

  /// What the caller gets. NumPy has scalars in place of arrays with no dimensions.
  [[nodiscard]] nb::object result(plain_array& array) const;

 private:
  static constexpr std::int64_t most_short_items = 1 << 14;

  bool read_any_bytes(nb::handle given, plain_array& array);
  bool view(plain_array& array);
  bool view_of_numpy(plain_array& array);
  plain_array own(nb::object made);

  const array_library* library_ = nullptr;
  nb::handle array_type_;  // of the first array
};

/// Imports NumPy's C API, and lets other libraries enrol.
void define_plain_arrays(nb::module_& module);

}  // namespace upsweep::detail::python
