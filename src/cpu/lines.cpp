// Compiles the engine for lines for each built-in and each measure, and dispatches to it.

#include "cpu/lines.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "cpu/convert.hpp"
#include "cpu/join.hpp"
#include "upsweep/compiled/measures.hpp"
#include "upsweep/cpu/lines.hpp"

namespace upsweep::detail {
namespace {

/// An array of any built-in type, read or written as accumulators.
class converting_array {
 public:
  converting_array(const any_input& array, dtype accumulator)
      : converting_array(array.data, array.type, find_converter(array.type, promoted(accumulator))) {}
  converting_array(const any_output& array, dtype accumulator)
      : converting_array(array.data, array.type, find_converter(promoted(accumulator), array.type)) {}

  void read(std::int64_t origin, std::int64_t stride, std::size_t count, void* to,
            std::ptrdiff_t spacing = 1) const {
    convert_(data_ + origin * item_bytes_, stride, to, spacing, count);
  }

  void write(std::int64_t origin, std::int64_t stride, std::size_t count, const void* from,
             std::ptrdiff_t spacing = 1) const {
    convert_(from, spacing, data_ + origin * item_bytes_, stride, count);
  }

 private:
  converting_array(const void* data, dtype type, converter convert)
      : data_(static_cast<std::byte*>(const_cast<void*>(data))),
        item_bytes_(static_cast<std::int64_t>(size_of(type))),
        convert_(convert) {}

  std::byte* data_;
  std::int64_t item_bytes_;
  converter convert_;
};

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
  explicit flat_io(const cpu_job& job)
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
  const cpu_job& job_;
};

template <class Measure, class Node = typename Measure::node>
class measure_io final : public line_io<Node> {
  using item = typename Measure::item;
  static constexpr std::size_t batch = 256;

 public:
  measure_io(const builtin_operands& operands, const Measure& measure)
      : in_(operands.input, operands.accumulator),
        first_(operands.output, operands.accumulator),
        second_(operands.second_output, Measure::is_indexed ? dtype_of<std::int64_t> : operands.accumulator),
        measure_(measure) {}

  void read(const strided_run& run, Node* to) const override {
    const Measure measure = measure_;
    std::array<item, batch> items;
    for_each_batch(run, [&](offset_pair at, std::int64_t done, std::size_t count) {
      in_.read(at.first, run.stride.first, count, items.data());
      for (std::int64_t i = 0; i < static_cast<std::int64_t>(count); ++i)
        to[(done + i) * run.spacing] = measure.lift(items.data()[i], at.second + i * run.stride.second);
    });
  }

  void write(const strided_run& run, const Node* from) const override {
    std::array<item, batch> firsts;
    std::array<decltype(measure_.second(*from)), batch> seconds;
    for_each_batch(run, [&](offset_pair at, std::int64_t done, std::size_t count) {
      for (std::int64_t i = 0; i < static_cast<std::int64_t>(count); ++i) {
        firsts.data()[i] = measure_.first(from[(done + i) * run.spacing]);
        seconds.data()[i] = measure_.second(from[(done + i) * run.spacing]);
      }
      first_.write(at.first, run.stride.first, count, firsts.data());
      second_.write(at.second, run.stride.second, count, seconds.data());
    });
  }

 private:
  static void for_each_batch(const strided_run& run, auto visit) {
    for (std::size_t done = 0; done < run.count; done += batch) {
      const auto first = static_cast<std::int64_t>(done);
      visit(run.origin + run.stride * first, first, std::min(batch, run.count - done));
    }
  }

  converting_array in_;
  converting_array first_;
  converting_array second_;
  Measure measure_;
};

/// An operator that is too long to unroll.
template <class Op>
struct out_of_line : transparent_operator {
  static constexpr float identity() { return identity_of<Op, float>; }

  template <class T>
  UPSWEEP_NOINLINE T operator()(T a, T b) const {
    return Op{}(a, b);
  }
};

template <class T, class Op, bool IsSlow = std::is_same_v<Op, log_add_exp>>
class compiled_operator final
    : public basic_line_operator<T, std::conditional_t<IsSlow, out_of_line<Op>, Op>> {
 public:
  explicit compiled_operator(joiner simd_join)
      : compiled_operator::basic_line_operator({}), join_(simd_join) {
    if constexpr (IsSlow) {
      this->longest_sweep = cpu_tuning::longest_slow_sweep;
    } else if constexpr (has_simd_engine<Op, T>) {
      this->simd = opcode_of<Op>;
      this->longest_sweep = cpu_tuning::longest_builtin_sweep;
    }
  }

  void join(T* to, const T* earlier, const T* later, std::size_t count) const override {
    join_(to, earlier, later, count);
  }

 private:
  joiner join_;
};

template <class T>
void resume_panel(const cpu_job& job, const line_operator<T>& op, emit what) {
  using row = item_buffer<T>;
  const auto count = static_cast<std::int64_t>(job.count);
  const line_job line{job.function, arrange({}, {count, {{1, 0}, {1, 0}}}, {}), what};
  const flat_io<T> io(job);
  const line_context<T> context{line, io, op, {}};

  auto& state = *static_cast<frontier<T>*>(job.frontier);
  frontier<row> rows(state, [](const T& value) { return row(&value, 1); });
  panel_block<T> block(context);
  panel_scan<T>(context, {{}, count, 1, 1}, rows).run(block, job.threads);

  const auto join = [&](const T& earlier, T later) { return op.join(&later, &earlier, &later, 1), later; };
  std::destroy_at(&state);
  std::construct_at(&state, rows, [](const row& value) { return *value.data(); })->prefix(join);
}

}  // namespace

void scan_as_panel(const cpu_job& job, opcode code, emit what) {
  visit_builtin(code, job.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    if constexpr (!has_simd_engine<Op, T>)
      resume_panel<T>(job, compiled_operator<T, Op>(find_joiner(code, job.accumulator)), what);
  });
}

void cpu_scan_lines(const line_job& job, int threads, const builtin_operands& operands, opcode code) {
  visit_builtin(code, operands.accumulator, [&]<class Op, class T>(Op /*op*/, std::type_identity<T>) {
    const line_start<T> start{static_cast<const T*>(operands.start.init),
                              static_cast<const T*>(operands.start.of_empty)};
    const builtin_io<T> arrays(operands.input, operands.output, operands.accumulator);
    run_lines<T>({job, operands.io != nullptr ? *static_cast<const line_io<T>*>(operands.io) : arrays,
                  compiled_operator<T, Op>(find_joiner(code, operands.accumulator)), start},
                 threads);
  });
}

void cpu_measure(const line_job& job, int threads, const builtin_operands& operands, measure kind) {
  visit_measure(kind, operands.accumulator, job.what, [&]<class Measure>(const Measure& chosen) {
    using node = typename Measure::node;
    const node zero{};
    run_lines<node>({job,
                     measure_io<Measure>(operands, chosen),
                     compiled_operator<node, typename Measure::join>(find_joiner(kind, operands.accumulator)),
                     {.of_empty = &zero}},
                    threads);
  });
}

}  // namespace upsweep::detail
