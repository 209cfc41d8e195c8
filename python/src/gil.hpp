// The GIL, for threads that may outlive the interpreter.
//
// Before Python 3.14, a daemon thread that asks for the GIL during shutdown is ended by pthread_exit, whose
// unwinding aborts the process at the first destructor or catch (...). Such a thread sleeps here until the
// process ends, as it does in later releases of Python.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <concepts>

namespace upsweep::detail::python {

/// `function` calls Python's C API. That throws nothing, so what is caught is the end of the thread.
auto enter_python(auto function) noexcept {
  try {
    return function();
  } catch (...) {
    for (;;) pause();
  }
}

/// callable(arguments...), with the GIL held. Python code may give the GIL up and ask for it again.
nanobind::object call_python(nanobind::handle callable,
                             const std::derived_from<nanobind::handle> auto&... arguments) {
  PyObject* const result =
      enter_python([&] { return PyObject_CallFunctionObjArgs(callable.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

class without_gil {
 public:
  without_gil() = default;
  without_gil(const without_gil&) = delete;
  without_gil& operator=(const without_gil&) = delete;
  ~without_gil() {
    enter_python([this] { PyEval_RestoreThread(thread_); });
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

class with_gil {
 public:
  with_gil() = default;
  with_gil(const with_gil&) = delete;
  with_gil& operator=(const with_gil&) = delete;
  ~with_gil() { PyGILState_Release(before_); }

 private:
  PyGILState_STATE before_ = enter_python([] { return PyGILState_Ensure(); });
};

}  // namespace upsweep::detail::python
