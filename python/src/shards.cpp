// Scans across ranks. The collectives are Python's, so the module links to no MPI.

#include "upsweep/detail/abi/shards.hpp"

#include <cstring>
#include <stdexcept>
#include <string>

#include "scan_arguments.hpp"

namespace upsweep::detail::python {
namespace {

/// Over a upsweep.mpi._Ranks. It may be used without the GIL.
class python_transport final : public transport {
 public:
  explicit python_transport(nb::handle ranks)
      : ranks_(ranks), rank_(nb::cast<int>(ranks.attr("rank"))), size_(nb::cast<int>(ranks.attr("size"))) {}

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }

  void exclusive_scan(std::span<const std::byte> own, std::byte* received, const merge& op) override {
    reduce_with("exclusive_scan", own, received, op);
  }

  void all_reduce(std::span<const std::byte> own, std::byte* received, const merge& op) override {
    reduce_with("all_reduce", own, received, op);
  }

  void broadcast(std::span<std::byte> message, int root) override {
    const with_gil gil;
    exchange("broadcast", message, message.data(), nb::int_(root));
  }

 private:
  void exchange(const char* collective, std::span<const std::byte> own, std::byte* received,
                const nb::object& argument) const {
    const nb::bytearray reply(own.data(), own.size());
    call_python(nb::getattr(ranks_, collective), reply, argument);
    std::memcpy(received, reply.data(), own.size());
  }

  void reduce_with(const char* collective, std::span<const std::byte> own, std::byte* received,
                   const merge& op) const {
    const with_gil gil;
    exchange(collective, own, received,
             nb::cpp_function([&](const input_array& earlier, const output_array& later) {
               op(static_cast<const std::byte*>(earlier.data()), static_cast<std::byte*>(later.data()));
             }));
  }

  nb::handle ranks_;
  int rank_;
  int size_;
};

/// It leaves no Python error set, which would keep this rank out of the next collective.
std::string text_of(nb::handle exception) {
  const nb::object text = nb::steal(enter_python([&] { return PyObject_Str(exception.ptr()); }));
  const nb::object bytes = nb::steal(
      text.is_valid() ? PyUnicode_AsEncodedString(text.ptr(), "utf-8", "backslashreplace") : nullptr);
  if (bytes.is_valid()) return PyBytes_AsString(bytes.ptr());
  PyErr_Clear();
  return Py_TYPE(exception.ptr())->tp_name;
}

/// Calls body(), which prepares its arguments and calls `shard`. If that raises on any rank, this does on
/// all.
void on_every_rank(const char* function, nb::handle ranks, const nb::callable& body) {
  python_transport between(ranks);
  collective_call together(function, between);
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

void scan_shard(call& on, const nb::capsule& ranks, const input_tensor& x, const output_tensor& result,
                std::string_view op, std::string_view form, raw_bytes initial) {
  const scan_job job = scan_of(on, x, result, op, form, initial);
  auto& together = *static_cast<collective_call*>(ranks.data());
  on.with_site([&](const call_site& where) { execute(where, job, together); });
}

}  // namespace

void define_shards(nb::module_& module) {
  module.def("on_every_rank", on_every_rank);
  define(module, "shard", scan_shard);
}

}  // namespace upsweep::detail::python
