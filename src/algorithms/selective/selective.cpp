// Checks the arrays of a selective scan against the shapes of its form.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "algorithms/selective/selective_plan.hpp"
#include "arrays/overlap.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/abi/selective_job.hpp"

namespace upsweep::detail {
namespace {

/// The shapes that an array may have, a letter for each dimension.
using shape_choices = std::array<std::string_view, 3>;

struct selective_shapes {
  shape_choices items;  // of x, z and y
  shape_choices dt;
  shape_choices a;
  shape_choices rows;  // of B and C
  shape_choices d;
  shape_choices bias;
  shape_choices states;
};

constexpr selective_shapes scan_shapes[] = {
    {{"bct"}, {"bct"}, {"cn"}, {"cn", "bnt", "bgnt"}, {"c"}, {"c"}, {"scn"}},
    {{"bthc"}, {"bth"}, {"h"}, {"btgn"}, {"h", "hc"}, {"h"}, {"shcn"}}};

constexpr selective_shapes step_shapes[] = {
    {{"bc"}, {"bc"}, {"cn"}, {"bn", "bgn"}, {"c"}, {"c"}, {"scn"}},
    {{"bhc"}, {"bh", "bhc"}, {"h", "hcn"}, {"bn", "bgn"}, {"h", "hc"}, {"h", "hc"}, {"shcn"}}};

/// Holds arrays to their shapes. The first to have a dimension sets its extent, but each has its own groups.
class shape_binder {
 public:
  shape_binder(const call_site& where, const char* of_states) : where_(where) { names_.back() = of_states; }

  std::int64_t& extent(char letter) { return extents_[letters.find(letter)]; }

  float_array bind(const any_array& array, const shape_choices& choices) {
    if (array.name == nullptr) return {};
    if (array.type != dtype_of<float> && array.type != dtype_of<float16> && array.type != dtype_of<bfloat16>)
      fail(where_.function, "%s must hold float32, float16 or bfloat16", array.name);
    const std::string_view pattern = match(array, choices);
    require_reachable(where_, array);
    const auto has = [&](char letter) { return pattern.find(letter) != std::string_view::npos; };
    const auto stride = [&](char letter) { return has(letter) ? array.strides()[pattern.find(letter)] : 0; };
    return {.data = array.data,
            .type = array.type,
            .has_steps = has('b'),
            .has_channels = has('c'),
            .unit_channels =
                static_cast<int>(has('c') || has('h') ? extent('c') : channels() / groups_in(array, pattern)),
            .batch = stride('b') + stride('s'),
            .step = stride('t'),
            .unit = stride('h') + stride('g'),
            .channel = stride('c'),
            .state = stride('n')};
  }

  float_array bind_states(const any_array& array, const shape_choices& choices) {
    if (array.name != nullptr && array.type != dtype_of<float>)
      fail(where_.function, "%s must hold float32, since a rounded state would change later results",
           array.name);
    return bind(array, choices);
  }

  int channels() {
    const std::int64_t heads = extent('h') < 0 ? 1 : extent('h');
    if (heads != 0 && extent('c') > std::numeric_limits<int>::max() / heads)
      fail(where_.function, "there are 2^31 channels or more");
    return static_cast<int>(heads * extent('c'));
  }

 private:
  static constexpr std::string_view letters = "bthcngs";

  std::string_view match(const any_array& array, const shape_choices& choices) {
    const auto* const found = std::ranges::find(choices, array.shape().size(), &std::string_view::size);
    if (found == choices.end() || found->empty()) refuse(array, choices);
    extent('g') = -1;
    for (std::size_t i = 0; i < found->size(); ++i) {
      std::int64_t& known = extent((*found)[i]);
      if (known < 0) known = array.shape()[i];
    }
    for (std::size_t i = 0; i < found->size(); ++i) {
      if (extent((*found)[i]) != array.shape()[i]) refuse(array, {*found});
    }
    return *found;
  }

  std::int64_t groups_in(const any_array& array, std::string_view pattern) {
    if (pattern.find('g') == std::string_view::npos) return 1;
    const bool has_heads = extent('h') >= 0;
    const std::int64_t members = extent(has_heads ? 'h' : 'c');
    if (extent('g') == 0 || members % extent('g') != 0) {
      fail(where_.function, "%s has shape %s, but its %lld groups do not divide the %lld %s", array.name,
           text(array.shape()).c_str(), static_cast<long long>(extent('g')), static_cast<long long>(members),
           has_heads ? "heads" : "channels");
    }
    return extent('g');
  }

  [[noreturn]] void refuse(const any_array& array, const shape_choices& choices) {
    if (choices[0].size() != array.shape().size()) extent('g') = -1;
    std::string needed;
    for (const std::string_view pattern : choices) {
      std::string words;
      std::string numbers;
      for (const char letter : pattern) {
        const std::string word = names_[letters.find(letter)];
        words += (words.empty() ? "(" : ", ") + word;
        numbers +=
            (numbers.empty() ? "(" : ", ") + (extent(letter) < 0 ? word : std::to_string(extent(letter)));
      }
      if (pattern.empty()) continue;
      needed += (needed.empty() ? "" : " or ") + numbers + ")";
      if (words != numbers) needed += " for " + words + ")";
    }
    fail(where_.function, "%s has shape %s, but needs %s", array.name, text(array.shape()).c_str(),
         needed.c_str());
  }

  const call_site& where_;
  std::array<std::int64_t, letters.size()> extents_{-1, -1, -1, -1, -1, -1, -1};
  std::array<const char*, letters.size()> names_{"batch",  "time",   "heads", "channels",
                                                 "states", "groups", ""};
};

std::array<const any_array*, 9> all_of(const selective_arrays& arrays) {
  return {&arrays.x, &arrays.dt, &arrays.a,    &arrays.b,      &arrays.c,
          &arrays.d, &arrays.z,  &arrays.bias, &arrays.initial};
}

/// All but the initial state.
selective_operands bind_operands(shape_binder& binder, const selective_arrays& arrays,
                                 const selective_shapes& shapes) {
  return {binder.bind(arrays.x, shapes.items),
          binder.bind(arrays.dt, shapes.dt),
          binder.bind(arrays.a, shapes.a),
          binder.bind(arrays.b, shapes.rows),
          binder.bind(arrays.c, shapes.rows),
          binder.bind(arrays.d, shapes.d),
          binder.bind(arrays.z, shapes.items),
          binder.bind(arrays.bias, shapes.bias),
          {}};
}

selective_plan plan_inputs(const call_site& where, shape_binder& binder, const selective_arrays& in,
                           const selective_shapes& shapes, const any_array& y) {
  const std::array needed{&in.x, &in.dt, &in.a, &in.b, &in.c, &y};
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]->name == nullptr)
      fail(where.function, "%s is missing", std::array{"x", "dt", "A", "B", "C", "y"}[i]);
  }
  selective_plan plan;
  plan.in = bind_operands(binder, in, shapes);
  plan.y = binder.bind(y, shapes.items);
  if (const std::int64_t states = binder.extent('n'); states < 1 || states > most_selective_states) {
    fail(where.function, "there are %lld states, but there must be from 1 to %d",
         static_cast<long long>(states), most_selective_states);
  }
  plan.batch = binder.extent('b');
  plan.length = binder.extent('t') < 0 ? 1 : binder.extent('t');
  plan.channels = binder.channels();
  plan.states = static_cast<int>(binder.extent('n'));
  plan.is_per_head = !plan.in.dt.has_channels && !plan.in.a.has_channels && !plan.in.bias.has_channels;
  return plan;
}

void require_indices(const call_site& where, const any_array& indices) {
  if (indices.rank != 1)
    fail(where.function, "%s have shape %s, but need one dimension", indices.name,
         text(indices.shape()).c_str());
  require_dense(where, {indices});
}

selective_plan plan_scan(const call_site& where, shape_binder& binder, const selective_job& job) {
  const selective_shapes& shapes = scan_shapes[static_cast<std::size_t>(job.form)];
  selective_plan plan = plan_inputs(where, binder, job.in, shapes, job.y);
  if (plan.is_per_head) require_shape(where.function, job.in.c, job.in.b.shape());
  require_indices(where, job.offsets);
  if (job.offsets.name != nullptr && job.offsets.size == 0)
    fail(where.function, "%s have 0 items, but must have one more than there are sequences",
         job.offsets.name);
  if (plan.length >> 30 != 0)
    fail(where.function, "there are %lld steps, but one call takes fewer than 2^30",
         static_cast<long long>(plan.length));
  plan.has_softplus = job.has_softplus;
  plan.cuts = {job.offsets, plan.length};
  binder.extent('s') = plan.sequence_count();
  plan.in.initial = binder.bind_states(job.in.initial, shapes.states);
  plan.last = binder.bind_states(job.last, shapes.states);
  return plan;
}

/// An output may be the same array as `twin`.
void check_writable(const char* function, const any_array& output, const selective_arrays& in,
                    const any_array* twin, std::initializer_list<const any_array*> others) {
  if (output.name == nullptr) return;
  check_distinct_items(function, output);
  for (const any_array* input : all_of(in))
    (input == twin ? check_same_or_apart : check_apart)(function, output, *input);
  for (const any_array* other : others) check_apart(function, output, *other);
}

const char* name_of_sequences(const selective_job& job) {
  return job.offsets.name != nullptr ? "batch * sequences" : "batch";
}

}  // namespace

void require_slots(const char* function, const any_array& slots, std::int64_t cache_size) {
  std::vector<std::pair<std::int64_t, std::int64_t>> taken;  // slots and their rows
  std::uint64_t first = 0;
  for (std::int64_t row = 0; row < slots.size; ++row) {
    const auto slot = static_cast<std::int64_t>(index_at(slots, row));
    if (slot < -1 || slot >= cache_size) first = std::max(first, fault_word(fault::slot_outside, row));
    if (slot >= 0) taken.emplace_back(slot, row);
  }
  std::ranges::sort(taken);
  for (std::size_t i = 1; i < taken.size(); ++i) {
    if (taken[i].first == taken[i - 1].first)
      first = std::max(first, fault_word(fault::slot_repeats, taken[i].second));
  }
  if (first != 0) report(function, first);
}

void execute(const call_site& where, const selective_job& job) {
  shape_binder binder(where, name_of_sequences(job));
  const selective_plan plan = plan_scan(where, binder, job);
  check_writable(where.function, job.y, job.in, &job.in.x, {&job.offsets, &job.last});
  check_writable(where.function, job.last, job.in, &job.in.initial, {&job.offsets});
  dispatch(where, plan, plan.sequence_count() != 0 && plan.channels != 0);
}

void execute(const call_site& where, const selective_step_job& job) {
  const any_array& cache = job.in.initial;
  if (cache.name == nullptr) fail(where.function, "the cache is missing");
  const bool has_slots = job.slots.name != nullptr;
  shape_binder binder(where, has_slots ? "slots" : "batch");
  const selective_shapes& shapes = step_shapes[cache.rank < 4 ? 0 : 1];
  selective_plan plan = plan_inputs(where, binder, job.in, shapes, job.y);
  require_indices(where, job.slots);
  require_shape(where.function, job.slots, std::array{plan.batch});
  if (!has_slots) binder.extent('s') = plan.batch;
  plan.has_softplus = job.has_softplus;
  plan.cuts = {{}, 1};
  plan.last = plan.in.initial = binder.bind_states(cache, shapes.states);
  plan.slots = job.slots;
  plan.cache_size = binder.extent('s');
  check_writable(where.function, job.y, job.in, &job.in.x, {&job.slots});
  check_writable(where.function, cache, job.in, &cache, {&job.slots});
  dispatch(where, plan, plan.batch != 0 && plan.channels != 0);
}

void execute(const call_site& where, const selective_adjoint_job& job) {
  const selective_job& pass = job.pass;
  const selective_shapes& shapes = scan_shapes[static_cast<std::size_t>(pass.form)];
  shape_binder binder(where, name_of_sequences(pass));
  selective_adjoint_plan plan{plan_scan(where, binder, pass), {}};
  const auto inputs = all_of(pass.in);
  const auto gradients = all_of(job.gradients);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    const any_array& gradient = *gradients[i];
    if (gradient.name == nullptr) continue;
    if (inputs[i]->name == nullptr)
      fail(where.function, "%s is asked for, but that input is missing", gradient.name);
    require_shape(where.function, gradient, inputs[i]->shape());
    check_writable(where.function, gradient, pass.in, nullptr, {&pass.offsets, &pass.y, &pass.last});
    for (std::size_t k = 0; k < i; ++k) check_apart(where.function, gradient, *gradients[k]);
  }
  plan.of = bind_operands(binder, job.gradients, shapes);
  plan.of.initial = binder.bind_states(job.gradients.initial, shapes.states);
  if (plan.channels == 0 && (plan.of.b || plan.of.c || plan.of.dt || plan.of.a))
    fail(where.function, "%s has no channels, so it has no backward pass", pass.in.x.name);
  dispatch(where, plan, plan.channels != 0);
}

}  // namespace upsweep::detail
