// Scans across ranks. The collectives are Python's, so the module links to no MPI.

#include "upsweep/detail/abi/shards.hpp"

#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#include "fold.hpp"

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

/// Bytes where the back end can reach them.
template <class Call>
class staged {
 public:
  staged(const Call& where, std::span<const std::byte> bytes)
      : block_(where.function, where.policy, bytes.size()) {
    block_.write(bytes.data());
  }

  [[nodiscard]] std::byte* data() const { return static_cast<std::byte*>(block_.data()); }
  void read(std::byte* to) const { block_.read(to); }

 private:
  gpu_scratch block_;
};

template <>
class staged<cpu_call> {
 public:
  staged(const cpu_call& /*where*/, std::span<const std::byte> bytes) : block_(bytes.begin(), bytes.end()) {}

  std::byte* data() { return block_.data(); }
  void read(std::byte* to) const { std::memcpy(to, block_.data(), block_.size()); }

 private:
  std::vector<std::byte> block_;
};

/// Values travel in the kernel's type.
template <class Call>
void sum_up(const Call& where, const fold& how, any_input in, std::span<const item_run> blocks,
            std::byte* totals) {
  const fold bare = how.without_init();
  staged<Call> results(where, {totals, blocks.size() * size_of(how.kernel)});
  for (std::byte* place = results.data(); const item_run block : blocks) {
    bare.advance(where, emit::total,
                 {static_cast<const std::byte*>(in.data) + block.first * size_of(in.type), in.type},
                 block.count, {place, how.kernel}, {});
    place += size_of(how.kernel);
  }
  results.read(totals);
}

template <class Call>
void join(const Call& where, const fold& how, std::byte* pair) {
  staged<Call> values(where, {pair, 2 * size_of(how.kernel)});
  sum_up(where, how, {values.data(), how.kernel}, std::array{item_run{0, 2}}, pair);
}

template <class Call>
void run_shard(const Call& where, collective_call& ranks, const fold& how, emit what, const dense_array& in,
               any_output out) {
  if constexpr (on_gpu<Call>) require_no_capture(where.function, where.policy, no_capture_across_ranks);
  const any_input items{in.data, in.type};
  const std::size_t value_bytes = size_of(how.kernel);
  const int form = what == emit::exclusive ? 0x80 : 0;  // a bit that no operator's code has
  const shard own{.size = static_cast<std::size_t>(in.size),
                  .value_bytes = value_bytes,
                  .sum_up = [&](std::span<const item_run> blocks,
                                std::byte* totals) { sum_up(where, how, items, blocks, totals); },
                  // The CPU agrees with the GPU on every other operator.
                  .join =
                      [&](std::byte* pair) {
                        how.op == opcode_of<log_add_exp> ? join(where, how, pair)
                                                         : join(cpu_call{where.function, 1}, how, pair);
                      },
                  .kind = static_cast<std::uint16_t>(shard_kind(out.type, how.op) | form),
                  .init = {static_cast<const std::byte*>(how.start().init),
                           how.start().init != nullptr ? value_bytes : 0}};
  const packed_frontier from =
      what == emit::total ? ranks.frontier_after_all(own) : ranks.frontier_before(own);
  how.visit_kernel([&]<class K>(std::type_identity<K>) {
    staged<Call> earlier(where, from.by_level<K>());
    how.advance(where, what, items, what == emit::total ? 0 : own.size, out, {from.count, earlier.data()});
  });
}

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

void scan_shard(call& on, const nb::capsule& ranks, const input_array& x, const output_array& result,
                std::string_view op, std::string_view form, const nb::bytes& initial) {
  const operand in = on.take("x", x);
  const flat_job job = plan_flat(on, in, on.take("out", result), op, form, initial);
  auto& together = *static_cast<collective_call*>(ranks.data());
  on.run([&](const auto& where) { run_shard(where, together, job.how, job.what, job.items, job.out); });
}

}  // namespace

void define_shards(nb::module_& module) {
  module.def("on_every_rank", on_every_rank);
  define(module, "shard", scan_shard);
}

}  // namespace upsweep::detail::python
