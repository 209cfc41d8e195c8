// upsweep._native: the library's entry points, for the package's own use.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <limits>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "shortcut.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/abi/histogram_job.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail::python {
namespace {

std::string describe_gpu() {
  try {
    require_kernels("info");
    const gpu_device device = current_gpu("info");
    return "device " + std::to_string(device.index) + ", " + std::to_string(device.multiprocessors) +
           " multiprocessors";
  } catch (const gpu_error& reason) {
    const std::string message = reason.what();
    return "none (" + message.substr(message.find(' ') + 1) + ")";
  }
}

/// A context manager.
struct float_mode {
  std::optional<ieee_mode> held;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](PyObject* type, const std::exception& error) {
    PyErr_Format(type, "%s", message_of(error).c_str());  // which mends a character that was cut in two
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const std::invalid_argument& error) {
    raise(PyExc_ValueError, error);
  } catch (const std::bad_alloc& error) {
    raise(PyExc_MemoryError, error);
  } catch (const std::runtime_error& error) {
    raise(PyExc_RuntimeError, error);
  }
}

}  // namespace
}  // namespace upsweep::detail::python

NB_MODULE(_native, module) {
  using namespace upsweep::detail;
  using namespace upsweep::detail::python;
  nb::register_exception_translator(translate);
  nb::set_leak_warnings(false);  // a daemon thread keeps its objects past the interpreter's end
  define_scans(module);
  define_algorithms(module);
  define_selective_scans(module);
  define_ranking(module);
  define_groups(module);
  define_programs(module);
  define_shards(module);
  define_xla(module);
  define_plain_arrays(module);
  define_scan_shortcuts(module);
  define_algorithm_shortcuts(module);
  nb::class_<float_mode>(module, "IeeeMode")
      .def(nb::init<>())
      .def("__enter__", [](float_mode& mode) { mode.held.emplace(); })
      .def("__exit__", [](float_mode& mode, const nb::args& /*exception*/) { mode.held.reset(); });
  module.def("is_in_c_order", [](const input_array& array) {
    return is_in_c_order(call("", {}).take("x", tensor_of(array)));
  });
  module.attr("version") = UPSWEEP_VERSION;
  module.attr("most_bins") = most_bins;
  module.attr("most_threads") = std::numeric_limits<int>::max();
  module.def("limit_threads", [](int limit) { thread_limit = limit; });
  module.def("usable_threads", [] { return usable_threads(thread_limit); });
  module.def("simd_target", [] { return simd_targets().front(); });
  module.def("simd_targets", simd_targets);
  module.def("use_simd_target", use_simd_target);
  module.def("gpu_available", upsweep::gpu_available);
  module.def("describe_gpu", describe_gpu);
}
