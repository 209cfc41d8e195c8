#include "plain_call.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <list>
#include <utility>

#include "scan_arguments.hpp"

namespace upsweep::detail::python {

/// DLPack's DLPackExchangeAPI, of major version 1. Of its functions only one serves. A tensor from its
/// allocator would have foreign storage, which PyTorch cannot resize, and for which `record_stream` does
/// nothing.
struct exchange_api {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  const void* earlier_api;
  void (*unused[3])();
  int (*view)(void* array, nb::dlpack::dltensor* tensor);  // may be null
};

/// A library other than NumPy, as `Shortcuts` in _libraries/base.py describes it. Its handles are never
/// released, since a daemon thread may outlive the module.
struct array_library {
  nb::handle array_type;
  nb::handle parameter_type;
  std::array<nb::handle, element_types::size> dtypes;  // None for those that are not plain
  dtype unsigned_sums;
  nb::handle is_plain;
  nb::handle is_plain_too;
  nb::handle empty;
  nb::handle dense;
  nb::handle to_dlpack;
  nb::handle gpu;
  nb::handle mark_written;
  const exchange_api* exchange;
};

namespace {

std::list<array_library> libraries;  // the GIL guards it

struct element_name {
  dtype type;
  const char* name;
  int in_numpy;
};

constexpr std::array<element_name, element_types::size> element_names{{
    {dtype_of<bool>, "bool", NPY_BOOL},
    {dtype_of<std::int8_t>, "int8", NPY_INT8},
    {dtype_of<std::uint8_t>, "uint8", NPY_UINT8},
    {dtype_of<std::int16_t>, "int16", NPY_INT16},
    {dtype_of<std::uint16_t>, "uint16", NPY_UINT16},
    {dtype_of<std::int32_t>, "int32", NPY_INT32},
    {dtype_of<std::uint32_t>, "uint32", NPY_UINT32},
    {dtype_of<std::int64_t>, "int64", NPY_INT64},
    {dtype_of<std::uint64_t>, "uint64", NPY_UINT64},
    {dtype_of<float16>, "float16", NPY_FLOAT16},
    {dtype_of<bfloat16>, "bfloat16", NPY_NOTYPE},
    {dtype_of<float>, "float32", NPY_FLOAT32},
    {dtype_of<double>, "float64", NPY_FLOAT64},
    {dtype_of<twin<float>>, "complex64", NPY_COMPLEX64},
    {dtype_of<twin<double>>, "complex128", NPY_COMPLEX128},
}};
static_assert(std::ranges::is_sorted(element_names, {}, &element_name::type));

/// Sets `type` to the position of `value` in a table by dtype, if it is there.
bool find_dtype(const auto& table, const auto& value, dtype& type, auto projection) {
  const auto found = std::ranges::find(table, value, projection);
  type = static_cast<dtype>(found - table.begin());
  return found != table.end();
}

PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

/// Most kernels take a bool's byte for 0 or 1, but Pillow's True is 255.
bool has_only_ones_for_true(const plain_array& bools) {
  plain_array items = bools;
  std::uint64_t seen = 0;
  if (plain_call::flatten_in_any_order(items)) {
    const auto* const bytes = static_cast<const std::uint8_t*>(items.data);
    std::int64_t i = 0;
    for (std::uint64_t word = 0; i + 8 <= items.size; i += 8, seen |= word) std::memcpy(&word, bytes + i, 8);
    for (; i < items.size; ++i) seen |= bytes[i];
  } else {
    const auto visit = [&](const auto& again, const std::uint8_t* first, int axis) -> void {
      const std::int64_t stride = items.strides[static_cast<std::size_t>(axis)];
      for (std::int64_t i = 0; i < items.shape[axis]; ++i) {
        if (axis + 1 == items.shape.rank) {
          seen |= first[i * stride];
        } else {
          again(again, first + i * stride, axis + 1);
        }
      }
    };
    visit(visit, static_cast<const std::uint8_t*>(items.data), 0);
  }
  return (seen & 0xFEFE'FEFE'FEFE'FEFE) == 0;
}

void make_vector(plain_array& array) {
  array.shape = plain_shape::of_vector(array.size);
  array.strides[0] = 1;
}

void enrol(nb::handle shortcuts) {
  const auto keep = [&](const char* name) { return nb::getattr(shortcuts, name).release(); };
  array_library library{keep("array_type"),
                        keep("parameter_type"),
                        {},
                        {},
                        keep("is_plain"),
                        keep("is_plain_too"),
                        keep("empty"),
                        keep("dense"),
                        keep("to_dlpack"),
                        keep("gpu"),
                        keep("mark_written"),
                        nullptr};
  if (library.is_plain_too.is_none()) library.is_plain_too = library.is_plain;
  const nb::handle dtypes = keep("dtypes");
  for (std::size_t i = 0; i < element_types::size; ++i)
    library.dtypes[i] = dtypes.attr("get")(element_names[i].name).release();
  library.unsigned_sums =
      nb::cast<bool>(keep("has_signed_sums")) ? dtype_of<std::int64_t> : dtype_of<std::uint64_t>;
  constexpr const char* capsule_name = "dlpack_exchange_api";
  if (const nb::handle capsule = keep("exchange_api"); PyCapsule_IsValid(capsule.ptr(), capsule_name) != 0) {
    const auto* const api =
        static_cast<const exchange_api*>(PyCapsule_GetPointer(capsule.ptr(), capsule_name));
    if (api->major_version == 1 && api->view != nullptr) library.exchange = api;
  }
  libraries.push_front(library);
}

}  // namespace

plain_shape plain_shape::with_extent(int axis, std::int64_t extent) const {
  plain_shape changed = *this;
  changed[axis] = extent;
  return changed;
}

plain_shape plain_shape::reduced(std::optional<int> axis, bool keepdims) const {
  plain_shape rest;
  for (int i = 0; i < rank; ++i) {
    const bool is_gone = axis.value_or(i) == i;
    if (keepdims || !is_gone) rest[rest.rank++] = is_gone ? 1 : (*this)[i];
  }
  return rest;
}

bool plain_number::store(dtype type, room* place) const {
  bool fits = false;
  element_types::visit(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto held = integer ? static_cast<T>(*integer) : static_cast<T>(real);
      fits = std::isfinite(held) == std::isfinite(real);
      std::memcpy(place->bytes.data(), &held, sizeof(T));
    } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      const auto held = static_cast<T>(integer.value_or(0));
      fits = integer && std::in_range<T>(*integer);
      std::memcpy(place->bytes.data(), &held, sizeof(T));
    }
  });
  return fits;
}

bool plain_call::view_of_numpy(plain_array& array) {
  PyArrayObject* const given = as_numpy(array.object);
  if (PyArray_NDIM(given) > most_plain_dimensions || !PyArray_ISALIGNED(given) ||
      !PyArray_ISNOTSWAPPED(given) ||
      !find_dtype(element_names, PyArray_TYPE(given), array.type, &element_name::in_numpy))
    return false;
  const int item_bits = std::countr_zero(size_of(array.type));
  array.data = PyArray_DATA(given);
  array.shape.rank = PyArray_NDIM(given);
  array.size = 1;
  for (int i = 0; i < array.shape.rank; ++i) {
    const npy_intp stride = PyArray_STRIDE(given, i);
    if ((stride & ((1 << item_bits) - 1)) != 0) return false;
    array.strides[static_cast<std::size_t>(i)] = stride >> item_bits;
    array.size *= array.shape[i] = PyArray_DIM(given, i);
  }
  most_items_ = std::max(most_items_, array.size);
  return true;
}

bool plain_call::view(plain_array& array) {
  if (is_numpy()) return view_of_numpy(array);
  // The shape is copied, since it is the array's own, and Python code runs before the job does.
  const auto copy = [&](const any_array& found) {
    if (found.rank > most_plain_dimensions) return false;
    array.data = found.data;
    array.type = found.type;
    array.size = found.size;
    array.shape.rank = found.rank;
    std::ranges::copy(found.shape(), array.shape.extents.begin());
    std::ranges::copy(found.strides(), array.strides.begin());
    return !library_->dtypes[static_cast<std::size_t>(found.type)].is_none();
  };
  if (library_->exchange == nullptr)
    return copy(
        take("an array", tensor_of(nb::cast<input_array>(call_python(library_->to_dlpack, array.object)))));
  nb::dlpack::dltensor tensor;
  if (library_->exchange->view(array.object.ptr(), &tensor) != 0) throw nb::python_error();
  return copy(take("an array", tensor));
}

plain_array plain_call::own(nb::object made) {
  plain_array array{.object = std::move(made), .shape = {}};
  if (!view(array)) fail(function, "a result is not plain");
  return array;
}

bool plain_call::read(nb::handle given, plain_array& array) {
  return read_any_bytes(given, array) &&
         (array.type != dtype_of<bool> || (is_short_on_cpu() && has_only_ones_for_true(array)));
}

bool plain_call::read_any_bytes(nb::handle given, plain_array& array) {
  const bool is_first = !array_type_.is_valid();
  const bool is_parameter = !is_numpy() && given.type().is(library_->parameter_type);
  if (!is_first && !is_parameter && !given.type().is(array_type_)) return false;
  if (is_first && PyArray_CheckExact(given.ptr()) == 0) {
    const auto found = std::ranges::find_if(
        libraries, [&](const array_library& each) { return given.type().is(each.array_type); });
    if (found == libraries.end()) return false;
    library_ = &*found;
  }
  if (!is_numpy() &&
      call_python(is_first ? library_->is_plain : library_->is_plain_too, given).ptr() != Py_True)
    return false;
  array.object = nb::borrow(given);
  if (!view(array) || array.shape.rank == 0 || array.size == 0 || array.data == nullptr) return false;
  if (!is_first) return true;
  array_type_ = given.type();
  if (!is_on_cpu()) gpu_ = nb::cast<nb::tuple>(call_python(library_->gpu, nb::int_(device_)));
  return true;
}

bool plain_call::read(nb::handle given, dtype& type) const {
  if (!is_numpy())
    return find_dtype(library_->dtypes, given.ptr(), type, [](nb::handle own) { return own.ptr(); });
  if (PyArray_DescrCheck(given.ptr()) == 0 && PyType_Check(given.ptr()) == 0) return false;
  PyArray_Descr* described = nullptr;
  if (PyArray_DescrConverter(given.ptr(), &described) == NPY_FAIL) throw nb::python_error();
  const nb::object held = nb::steal(reinterpret_cast<PyObject*>(described));
  return find_dtype(element_names, described->type_num, type, &element_name::in_numpy);
}

bool plain_call::read(nb::handle given, bool& flag) {
  flag = given.ptr() == Py_True;
  return flag || given.ptr() == Py_False;
}

bool plain_call::read(nb::handle given, std::int64_t& integer) {
  if (PyLong_CheckExact(given.ptr()) == 0) return false;
  int overflows = 0;
  integer = PyLong_AsLongLongAndOverflow(given.ptr(), &overflows);
  return overflows == 0;
}

bool plain_call::read(nb::handle given, plain_number& number) {
  if (PyFloat_CheckExact(given.ptr()) == 0) return read(given, number.integer.emplace());
  number.real = PyFloat_AsDouble(given.ptr());
  return true;
}

bool plain_call::read(nb::handle given, std::string_view& text) {
  if (PyUnicode_CheckExact(given.ptr()) == 0) return false;
  Py_ssize_t size = 0;
  const char* const letters = PyUnicode_AsUTF8AndSize(given.ptr(), &size);
  if (letters == nullptr) throw nb::python_error();
  text = {letters, static_cast<std::size_t>(size)};
  return true;
}

bool plain_call::read(nb::handle given, const operator_facts*& op) {
  std::string_view name;
  if (!read(given, name)) return false;
  op = std::ranges::find(all_operators, name, &operator_facts::name);
  return op != all_operators.end();
}

dtype plain_call::sum_type(dtype type) const {
  const char kind = kind_of_dtype(type);
  if (kind == 'u') return is_numpy() ? dtype_of<std::uint64_t> : library_->unsigned_sums;
  return kind == 'b' || kind == 'i' ? dtype_of<std::int64_t> : type;
}

plain_array plain_call::empty(const plain_shape& shape, dtype type, const plain_array* like) {
  const auto index = static_cast<std::size_t>(type);
  if (is_numpy()) {
    std::array<npy_intp, most_plain_dimensions> extents{};
    std::ranges::copy(shape.extents, extents.begin());
    const bool is_fortran = like != nullptr && PyArray_ISFORTRAN(as_numpy(like->object));
    return own(
        checked(PyArray_Empty(shape.rank, extents.data(),
                              PyArray_DescrFromType(element_names[index].in_numpy), is_fortran ? 1 : 0)));
  }
  const nb::object extents = checked(PyTuple_New(shape.rank));
  const nb::object strides = checked(PyTuple_New(shape.rank));
  std::int64_t stride = 1;
  for (int i = shape.rank; i-- != 0; stride *= std::max<std::int64_t>(shape[i], 1)) {
    PyTuple_SetItem(extents.ptr(), i, nb::int_(shape[i]).release().ptr());
    PyTuple_SetItem(strides.ptr(), i, nb::int_(stride).release().ptr());
  }
  return own(call_python(library_->empty, nb::int_(device_), extents, strides, library_->dtypes[index]));
}

void plain_call::make_dense(plain_array& array) {
  if (is_in_c_order(array)) return;
  array = own(is_numpy()
                  ? checked(enter_python([&] { return PyArray_NewCopy(as_numpy(array.object), NPY_CORDER); }))
                  : call_python(library_->dense, array.object));
}

void plain_call::flatten(plain_array& array) {
  make_dense(array);
  make_vector(array);
}

bool plain_call::flatten_in_any_order(plain_array& array) {
  // Each stride must be the number of items in the dimensions that have smaller ones.
  std::int64_t covered = 1;
  std::int64_t lowest = 0;
  while (covered != array.size) {
    int next = 0;
    const auto stride = [&] { return array.strides[static_cast<std::size_t>(next)]; };
    while (next != array.shape.rank && (array.shape[next] == 1 || std::abs(stride()) != covered)) ++next;
    if (next == array.shape.rank) return false;
    lowest += std::min<std::int64_t>(stride(), 0) * (array.shape[next] - 1);
    covered *= array.shape[next];
  }
  array.data = static_cast<std::byte*>(array.data) + lowest * static_cast<std::int64_t>(size_of(array.type));
  make_vector(array);
  return true;
}

int plain_call::index_of(const plain_array& array, std::int64_t axis) const {
  if (axis < -array.shape.rank || axis >= array.shape.rank) fail(function, "there is no such axis");
  return static_cast<int>(axis < 0 ? axis + array.shape.rank : axis);
}

int plain_call::along(plain_array& array, optional_axis axis) {
  if (axis) return index_of(array, *axis);
  if (array.shape.rank != 1) flatten(array);
  return 0;
}

void plain_call::swap_with_last(plain_array& array, int axis) {
  const int last = array.shape.rank - 1;
  if (axis == last || !array.object.is_valid()) return;
  array =
      own(is_numpy() ? checked(PyArray_SwapAxes(as_numpy(array.object), axis, last))
                     : call_python(nb::getattr(array.object, "swapaxes"), nb::int_(axis), nb::int_(last)));
}

bool plain_call::is_writable(const plain_array& out) const {
  return is_numpy() && PyArray_ISWRITEABLE(as_numpy(out.object));
}

bool plain_call::prepare_to_write(const plain_array& array) const {
  if (!is_numpy()) call_python(library_->mark_written, array.object);
  return !is_numpy() || is_writable(array);
}

nb::object plain_call::result(plain_array& array) const {
  if (!is_numpy() || array.shape.rank != 0) return std::move(array.object);
  return checked(PyArray_Return(as_numpy(array.object.release())));
}

void define_plain_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  module.def("enrol", enrol);
}

}  // namespace upsweep::detail::python
