// Compiles the engine for lines for each built-in and each map-reduce, and dispatches to it.

#include "simd/panel_fallback.hpp"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/map_reduce/node_kernels.hpp"
#include "algorithms/map_reduce/nodes.hpp"
#include "simd/columns/scan_columns.hpp"
#include "simd/convert.hpp"
#include "simd/line_sweeps.hpp"
#include "simd/lone_line.hpp"
#include "simd/tier_kernels.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/line_worker.hpp"

namespace upsweep::detail {
namespace {

template <class T>
class builtin_io : public line_io<T> {
 public:
  builtin_io(any_input in, any_output out, dtype accumulator) : in_(in, accumulator), out_(out, accumulator) {
    if (holds<T>(in.type)) this->source = static_cast<const T*>(in.data);
    if (holds<T>(out.type)) this->target = static_cast<T*>(out.data);
  }

  void read(const strided_run& run, T* to) const override {
    in_.read(run.origin.first, run.stride.first, run.count, to, run.spacing);
  }
  void write(const strided_run& run, const T* from) const override {
    out_.write(run.origin.first, run.stride.first, run.count, from, run.spacing);
  }

 private:
  converting_array in_;
  converting_array out_;
};

/// The load and the store of a flat job, either of which may be a callback.
template <class T>
class flat_io final : public builtin_io<T> {
 public:
  explicit flat_io(const frontier_job& job)
      : builtin_io<T>(job.load.array, job.store.array, job.accumulator), job_(job) {
    if (job.load.fill != nullptr) this->source = nullptr;
  }

  void read(const strided_run& run, T* to) const override {
    if (job_.load.fill == nullptr) return builtin_io<T>::read(run, to);
    job_.load.fill(job_.load.context, static_cast<std::size_t>(run.origin.first), run.count, to);
  }

  void write(const strided_run& run, const T* from) const override {
    if (job_.store.drain == nullptr) return builtin_io<T>::write(run, from);
    job_.store.drain(job_.store.context, static_cast<std::size_t>(run.origin.first), run.count, from);
  }

 private:
  const frontier_job& job_;
};

template <class T, class Op>
class compiled_operator final : public line_operator<T> {
 public:
  explicit compiled_operator(const void* kernels) : kernels_(*static_cast<const tier_kernels<T>*>(kernels)) {
    if constexpr (transparent<Op, T>) this->neutral = identity<T>(Op{});
    if constexpr (std::is_same_v<Op, log_add_exp>) {  // a sweep would make a call for each item
      this->longest_sweep = cpu_tuning::longest_slow_sweep;
    } else if constexpr (has_simd_engine<Op, T>) {
      this->simd = opcode_of<Op>;
      vector_sweep_ = find_line_sweep(opcode_of<Op>, dtype_of<T>);
      if (vector_sweep_ == nullptr) this->longest_sweep = cpu_tuning::longest_builtin_sweep;
    }
  }

  void join(const T* earlier, T* to, std::size_t width) const override { kernels_.join(earlier, to, width); }
  void sweep_up(const tier<T>& rows) const override { kernels_.sweep_up(rows); }
  void sweep_down(const tier<T>& rows) const override { kernels_.sweep_down(rows); }

  void sweep(emit what, const T* in, T* out, const line_batch& lines, line_start<T> start) const override {
    const bool is_tiny = lines.uniform_length != 0 && lines.uniform_length <= 4;
    if (vector_sweep_ != nullptr && !is_tiny)
      return vector_sweep_(what, in, out, lines.bounds, {start.init, start.of_empty});
    Op op;
    sweep_short_lines(what, in, out, lines, start, op);
  }

 private:
  const tier_kernels<T>& kernels_;
  line_sweep vector_sweep_ = nullptr;
};

template <class T>
void resume_panel(const cpu_call& call, const frontier_job& job, const line_operator<T>& op) {
  const line_job line{call.function,
                      arrange({}, {static_cast<std::int64_t>(job.count), {{1, 0}, {1, 0}}}, {}), job.what};
  advance_as_panel<T>({line, flat_io<T>(job), op, {}}, call.threads,
                      *static_cast<frontier<T>*>(job.frontier));
}

}  // namespace

void scan_as_panel(const cpu_call& call, const frontier_job& job) {
  visit_builtin(job.op, job.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (!has_simd_engine<Op, T>)
      resume_panel<T>(call, job, compiled_operator<T, Op>(find_tier_kernels(job.op, job.accumulator)));
  });
}

void cpu_scan_lines(const line_job& job, int threads, const builtin_operands& operands, opcode code) {
  visit_builtin(code, operands.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    const line_start<T> start{static_cast<const T*>(operands.start.init),
                              static_cast<const T*>(operands.start.of_empty)};
    line_job rest = job;
    if constexpr (has_simd_engine<Op, T>) {
      const T initial = start.init != nullptr ? *start.init : identity_of<Op, T>;
      const column_job columns{job,
                               find_scan_columns(code, operands.accumulator),
                               operands.accumulator,
                               operands.input,
                               {},
                               operands.output,
                               &initial};
      if (job.what != emit::total && operands.io == nullptr && try_scan_columns(columns, threads)) {
        if (!job.leads_with_init) return;
        rest.layout.steps.extent = 0;
      }
    }
    const builtin_io<T> arrays(operands.input, operands.output, operands.accumulator);
    run_lines<T>({rest, operands.io != nullptr ? *static_cast<const line_io<T>*>(operands.io) : arrays,
                  compiled_operator<T, Op>(find_tier_kernels(code, operands.accumulator)), start},
                 threads);
  });
}

void cpu_map_reduce(const line_job& job, int threads, const builtin_operands& operands, map_reduce kind) {
  if (try_cpu_fold(job, threads, operands, kind)) return;
  visit_map_reduce(
      kind, operands.accumulator, least_index_wins(job), [&]<class MapReduce>(const MapReduce& chosen) {
        using node = typename MapReduce::node;
        const node zero{};
        compiled_operator<node, typename MapReduce::join> op(find_tier_kernels(kind, operands.accumulator));
        if (job.what == emit::total &&
            kind == map_reduce::moments) {  // the load has a faster way with long lines
          op.simd.reset();
          op.longest_sweep =
              std::min<decltype(op.longest_sweep)>(op.longest_sweep, cpu_tuning::least_lone_line - 1);
        }
        run_lines<node>({job, map_reduce_io<MapReduce>(operands, chosen, kind), op, {.of_empty = &zero}},
                        threads);
      });
}

}  // namespace upsweep::detail
