// How Python enters a shortcut, which plain_call.hpp describes.
#pragma once

#include <exception>
#include <tuple>
#include <type_traits>

#include "plain_call.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail::python {

/// Whether it tells of an argument, so that the full path will mend or name it. An interrupt does not.
inline bool is_refusal(const nb::python_error& error) {
  return error.matches(PyExc_BufferError) || error.matches(PyExc_RuntimeError) ||
         error.matches(PyExc_TypeError) || error.matches(PyExc_ValueError);
}

/// `body` returns a null object to decline.
template <class... Parameters>
nb::object offer(nb::object (*body)(plain_call&, Parameters...), PyObject* const* given, Py_ssize_t count) {
  if (count != sizeof...(Parameters)) {
    PyErr_SetString(PyExc_SystemError, "upsweep._native: a shortcut was given the wrong number of arguments");
    throw nb::python_error();
  }
  const ieee_mode mode;
  plain_call on;
  std::tuple<std::remove_cvref_t<Parameters>...> arguments;
  return std::apply(
      [&](auto&... each) { return (on.read(*given++, each) && ...) ? body(on, each...) : nb::object(); },
      arguments);
}

/// In Python, it takes the arguments of `Body` after the first, and returns its result or None. nanobind's
/// dispatcher is passed by, since it could only raise where this declines.
template <auto Body>
void define_shortcut(nb::module_& module, const char* name) {
  const auto enter = +[](PyObject* /*module*/, PyObject* const* given, Py_ssize_t count) -> PyObject* {
    try {
      if (nb::object result = offer(Body, given, count); result.is_valid()) return result.release().ptr();
    } catch (nb::python_error& error) {
      if (is_refusal(error)) Py_RETURN_NONE;
      error.restore();
      return nullptr;
    } catch (const std::exception& /*refusal*/) {
      Py_RETURN_NONE;
    }
    Py_RETURN_NONE;
  };
  // NOLINTNEXTLINE(bugprone-casting-through-void): Python's tables have one type for all conventions
  const auto method = reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(enter));
  static PyMethodDef methods[2] = {{name, method, METH_FASTCALL, nullptr}};
  if (PyModule_AddFunctions(module.ptr(), methods) != 0) throw nb::python_error();
}

void define_scan_shortcuts(nb::module_& module);
void define_algorithm_shortcuts(nb::module_& module);

}  // namespace upsweep::detail::python
