// Reads the code of a program, and checks its arrays against it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "algorithms/program/program_plan.hpp"
#include "runtime/dispatch.hpp"

namespace upsweep::detail {
namespace {

class code_reader {
 public:
  code_reader(const char* function, std::span<const std::byte> code) : function_(function), rest_(code) {}

  template <class T>
  std::vector<T> take(std::int32_t count) {
    require(count >= 0 && static_cast<std::size_t>(count) <= rest_.size() / sizeof(T));
    std::vector<T> taken(static_cast<std::size_t>(count));
    const std::span bytes = std::as_writable_bytes(std::span(taken));
    std::ranges::copy(rest_.first(bytes.size()), bytes.begin());
    rest_ = rest_.subspan(bytes.size());
    return taken;
  }

  dtype type(std::int32_t code) const {
    require(code >= 0 && code <= static_cast<std::int32_t>(dtype_of<double>));
    return static_cast<dtype>(code);
  }

  void require(bool is_sound) const {
    if (!is_sound) fail(function_, "this operator was traced by another release of upsweep");
  }

 private:
  const char* function_;
  std::span<const std::byte> rest_;
};

struct code_header {
  std::int32_t inputs;
  std::int32_t outputs;
  std::int32_t state;
  std::int32_t constants;
  std::int32_t temporaries;
  std::array<std::int32_t, routine_count> instructions;
};

std::int64_t product_of_extents(extents shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

/// The items of an array around the job's axis.
dense_axis items_of(const char* function, const program_job& job, const any_array& array,
                    item_format format) {
  if (job.axis < 0 || job.axis >= job.rank || job.rank > array.rank)
    fail(function, "%s has %d dimensions, but needs %d", array.name, array.rank, job.rank);
  const extents shape = array.shape().first(static_cast<std::size_t>(job.rank));
  const dtype real = array.type == dtype_of<twin<float>>    ? dtype_of<float>
                     : array.type == dtype_of<twin<double>> ? dtype_of<double>
                                                            : array.type;
  const auto bytes =
      product_of_extents(array.shape().subspan(shape.size())) * static_cast<std::int64_t>(array.item_bytes);
  if (real != format.type() || bytes != format.bytes())
    fail(function, "%s does not have the items that the operator was traced for", array.name);
  const auto axis = static_cast<std::size_t>(job.axis);
  return {product_of_extents(shape.first(axis)), shape[axis], product_of_extents(shape.subspan(axis + 1))};
}

}  // namespace

program_code::program_code(const char* function, std::span<const std::byte> code) {
  code_reader reader(function, code);
  const code_header header = reader.take<code_header>(1).front();
  inputs = reader.take<item_format>(header.inputs);
  outputs = reader.take<item_format>(header.outputs);
  for (const std::int32_t each : reader.take<std::int32_t>(header.state)) state.push_back(reader.type(each));
  reader.take<std::int32_t>(header.constants);  // their types, which the instructions tell too

  const auto numbers_in = [&](const std::vector<item_format>& formats) {
    int numbers = 0;
    for (const item_format& format : formats) {
      reader.type(format.type_code);
      reader.require(format.numbers > 0);
      numbers += format.numbers;
    }
    return numbers;
  };
  flags = numbers_in(inputs);
  earlier = flags + 2;
  later = earlier + header.state;
  results = later + header.state;
  constants = results + std::max(header.state, numbers_in(outputs));
  temporaries = constants + header.constants;
  registers = temporaries + header.temporaries;
  reader.require(header.state > 0 && header.outputs > 0 && header.temporaries >= 0);

  const auto exists = [&](int index) { return index >= 0 && index < registers; };
  for (std::size_t i = 0; i < routine_count; ++i) {
    routines[i] = reader.take<instruction>(header.instructions[i]);
    for (const instruction& each : routines[i])
      reader.require(each.result >= results && exists(each.result) &&
                     std::ranges::all_of(each.operands, exists));
  }
}

bool program_code::reads(routine which, int first, int count) const {
  return std::ranges::any_of(routines[which], [&](const instruction& each) {
    return std::ranges::any_of(each.operands,
                               [&](int index) { return index >= first && index < first + count; });
  });
}

void program_plan::require_cover(const char* function, std::int64_t first, std::int64_t last) const {
  if (first == 0 && last == length) return;
  fail(function, "offsets go from %lld to %lld, but must go from 0 to the %lld items",
       static_cast<long long>(first), static_cast<long long>(last), static_cast<long long>(length));
}

void execute(const call_site& where, const program_job& job) {
  const char* const function = where.function;
  program_plan plan{job, {function, job.code}};
  const program_code& code = plan.code;
  if (job.inputs.size() != code.inputs.size() || job.outputs.size() != code.outputs.size() ||
      job.constants.size() != 8 * static_cast<std::size_t>(code.temporaries - code.constants))
    fail(function, "these are not the arrays that the operator was traced for");

  std::vector<dense_axis> boxes;
  boxes.reserve(job.inputs.size() + job.outputs.size());
  for (std::size_t i = 0; i < job.inputs.size(); ++i)
    boxes.push_back(items_of(function, job, job.inputs[i], code.inputs[i]));
  for (std::size_t i = 0; i < job.outputs.size(); ++i)
    boxes.push_back(items_of(function, job, job.outputs[i], code.outputs[i]));
  plan.outer = boxes.back().outer;
  plan.inner = boxes.back().inner;
  for (const dense_axis& box : boxes) plan.length = box.length != 1 ? box.length : plan.length;

  for (std::size_t i = 0; i < boxes.size(); ++i) {
    const bool is_input = i < job.inputs.size();
    const any_array& array = is_input ? job.inputs[i] : job.outputs[i - job.inputs.size()];
    const auto [outer, length, inner] = boxes[i];
    const auto fits = [&](std::int64_t own, std::int64_t all) {
      return own == all || (is_input && own == 1);
    };
    if (!fits(outer, plan.outer) || !fits(inner, plan.inner) ||
        !fits(length, !is_input && job.what == emit::total ? 1 : plan.length))
      fail(function, "%s has the shape %s, which does not fit the others", array.name,
           text(array.shape()).c_str());
    require_dense(where, {array});
    plan.arrays.push_back({array.data, outer == plan.outer ? length * inner : 0,
                           length == plan.length ? inner : 0, inner == plan.inner ? 1 : 0});
  }

  require_dense(where, {job.offsets});
  if (plan.has_segments() && (job.offsets.size == 0 || job.what == emit::total))
    fail(function, "offsets must not be empty, and are for scans alone");
  dispatch(where, plan, plan.items() != 0 || plan.has_segments());
}

}  // namespace upsweep::detail
