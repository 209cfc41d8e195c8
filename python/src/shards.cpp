// Scans across ranks. The collectives are Python's, so the module links to no MPI.

#include "upsweep/detail/abi/shards.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>

#include "plain_fold.hpp"
#include "scan_arguments.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"

namespace upsweep::detail::python {
namespace {

/// Over a `Link` of _shards.py. Its functions may be called without the GIL.
class python_transport {
 public:
  explicit python_transport(const nb::tuple& link)
      : rank_(nb::cast<int>(link[0])),
        size_(nb::cast<int>(link[1])),
        exchange_(link[2]),
        all_to_all_(link[3]),
        all_to_all_on_gpu_(link[4]) {}

  /// It refers to this object.
  [[nodiscard]] transport functions() const {
    return {reinterpret_cast<std::intptr_t>(this),
            rank_,
            size_,
            exchange_.is_none() ? nullptr : exchange,
            all_to_all_.is_none() ? nullptr : all_to_all<false>,
            all_to_all_on_gpu_.is_none() ? nullptr : all_to_all<true>};
  }

 private:
  static const python_transport& at(std::intptr_t context) {
    return *reinterpret_cast<const python_transport*>(context);  // NOLINT(performance-no-int-to-ptr)
  }

  static nb::object view_of(const void* data, std::size_t bytes) {
    PyObject* const view = PyMemoryView_FromMemory(static_cast<char*>(const_cast<void*>(data)),
                                                   static_cast<Py_ssize_t>(bytes), PyBUF_WRITE);
    if (view == nullptr) throw nb::python_error();
    return nb::steal(view);
  }

  template <bool OnGpu>
  static int all_to_all(std::intptr_t context, const void* sent, const std::size_t* sent_bytes,
                        void* received, const std::size_t* received_bytes) {
    const auto& self = at(context);
    const with_gil gil;
    const auto parts = [&](const void* data, const std::size_t* bytes) {
      nb::list counts;
      for (int i = 0; i < self.size_; ++i) counts.append(bytes[i]);
      if (OnGpu) return nb::make_tuple(reinterpret_cast<std::uintptr_t>(data), counts);
      return nb::make_tuple(view_of(data, std::reduce(bytes, bytes + self.size_)), counts);
    };
    call_python(OnGpu ? self.all_to_all_on_gpu_ : self.all_to_all_, parts(sent, sent_bytes),
                parts(received, received_bytes));
    return 0;
  }

  static int exchange(std::intptr_t context, const void* sent, int bytes, int to, void* received, int room,
                      int from) {
    const with_gil gil;
    const nb::object& mpi = at(context).exchange_;
    const nb::object nobody = mpi[1];
    const auto part = [](const void* data, int size) {
      return size != 0 ? view_of(data, static_cast<std::size_t>(size)) : nb::none();
    };
    const auto rank = [&](int other, int size) -> nb::object { return size != 0 ? nb::int_(other) : nobody; };
    call_python(nb::object(mpi[0]), part(sent, bytes), rank(to, bytes), nb::int_(0), part(received, room),
                rank(from, room));
    return 0;
  }

  int rank_;
  int size_;
  nb::object exchange_;
  nb::object all_to_all_;
  nb::object all_to_all_on_gpu_;
};

/// It leaves no Python error set, which would keep this rank out of the next collective.
std::string text_of(nb::handle exception) {
  const nb::object text = nb::steal(enter_python([&] { return PyObject_Str(exception.ptr()); }));
  const nb::object bytes = nb::steal(
      text.is_valid() ? PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace") : nullptr);
  if (bytes.is_valid()) return PyBytes_AsString(bytes.ptr());
  PyErr_Clear();
  return nb::str(exception.type().attr("__name__")).c_str();
}

/// Calls body(ranks), which prepares its arguments and calls one of the bindings below. If that raises on any
/// rank, this does on all.
void on_every_rank(const char* function, const nb::tuple& link, const nb::callable& body) {
  const python_transport between(link);
  collective_call together(function, between.functions());
  std::exception_ptr raised;
  try {
    together.run([&] {
      try {
        call_python(body, nb::capsule(&together));
      } catch (const nb::python_error& error) {
        raised = std::current_exception();
        const std::string message = text_of(error.value());
        if (error.matches(PyExc_MemoryError)) throw out_of_memory(message);
        if (error.matches(PyExc_ValueError) || error.matches(PyExc_TypeError))
          throw std::invalid_argument(message);
        throw std::runtime_error(message);
      }
    });
  } catch (...) {
    if (raised) std::rethrow_exception(raised);
    throw;
  }
}

void run_on_shard(const call& on, const auto& job, collective_call& ranks) {
  on.with_site([&](const call_site& where) {
    if (where.is_gpu) require_no_capture(on.function, where.policy, no_capture_across_ranks);
    execute(where, job, ranks);
  });
}

collective_call& ranks_in(const nb::capsule& ranks) { return *static_cast<collective_call*>(ranks.data()); }

void scan_shard(call& on, const nb::capsule& ranks, const input_tensor& x, const output_tensor& result,
                int index, std::string_view op, std::string_view form, raw_bytes initial,
                const optional_input& flags) {
  scan_job job = scan_of(on, x, result, op, form, initial);
  job.lines.along = index;
  job.lines.marks = on.take("flags", flags);
  if (flags) job.lines.segments.by = segmentation::kind::flags;
  run_on_shard(on, job, ranks_in(ranks));
}

void recurrence_shard(call& on, const nb::capsule& ranks, const input_tensor& a, const input_tensor& b,
                      const output_tensor& h, int index, raw_bytes initial) {
  recurrence_job job{on.take("a", a), on.take("b", b), on.take("h", h), index, {}};
  job.accumulator = half_as_float(job.h.type);
  job.initial = init_in(initial, job.accumulator);
  run_on_shard(on, job, ranks_in(ranks));
}

/// A shortcut for a reduction, which declines only before it has sent a message. The full path sends the same
/// ones, so ranks need not take the same path.
nb::object try_reduce_shard(const char* function, const nb::tuple& link, nb::handle given,
                            nb::handle given_op, nb::handle given_axis, nb::handle given_dtype,
                            nb::handle given_initial) {
  const ieee_mode mode;
  plain_call on;
  item_array x;
  std::optional<plain_fold> plan;
  plain_array totals;
  int index = 0;
  try {
    const operator_facts* op = nullptr;
    optional_axis axis;
    std::optional<dtype> wanted;
    std::optional<plain_number> initial;
    if (!on.read(given, x) || !on.read(given_op, op) || !on.read(given_axis, axis) ||
        !on.read(given_dtype, wanted) || !on.read(given_initial, initial) ||
        !plan.emplace(on, x, op, wanted, initial).is_plain)
      return nb::none();
    if (x.shape.rank > 2 && axis) return nb::none();  // the full path merges the other axes
    totals = on.empty(on.reduced_shape(x, axis, false), plan->result);
    index = on.along(x, axis);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    return nb::none();
  } catch (const std::exception& /*refusal*/) {
    return nb::none();
  }
  on.function = function;
  const python_transport between(link);
  collective_call together(function, between.functions());
  const scan_job job{{x, totals, emit::total, index}, plan->fold()};
  const auto reduce = [&] { run_on_shard(on, job, together); };
  together.run(std::cref(reduce));
  return on.result(totals);
}

}  // namespace

void define_shards(nb::module_& module) {
  const auto anything = nb::arg().none();
  module.def("on_every_rank", on_every_rank);
  module.def("try_reduce_shard", try_reduce_shard, nb::arg(), nb::arg(), anything, anything, anything,
             anything, anything);
  define(module, "shard", scan_shard);
  define(module, "recurrence_shard", recurrence_shard);
}

}  // namespace upsweep::detail::python
