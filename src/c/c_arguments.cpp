#include "c/c_arguments.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "arrays/array_checks.hpp"

namespace upsweep::detail::c {
namespace {

// Programs are compiled against these.
static_assert(sizeof(upsweep_array) == 88 && sizeof(upsweep_policy) == 96);
static_assert(sizeof(upsweep_options) == 616 && sizeof(upsweep_transport) == 96);

struct type_facts {
  upsweep_type constant;
  const char* name;
  dtype type;
  char kind;
};

template <class T>
constexpr type_facts type_row(upsweep_type constant, const char* name) {
  return {constant, name, dtype_of<T>, kind_of<T>};
}

struct op_facts {
  upsweep_op constant;
  const char* name;
  opcode op;
  std::string_view kinds;
};

template <class Op>
constexpr op_facts op_row(upsweep_op constant, const char* name) {
  return {constant, name, opcode_of<Op>, facts_of<Op>.kinds};
}

// C's constants are for ever, so they are not positions in the library's own lists.
constexpr std::array types_of_c{
    type_row<bool>(UPSWEEP_BOOL, "UPSWEEP_BOOL"),
    type_row<std::int8_t>(UPSWEEP_INT8, "UPSWEEP_INT8"),
    type_row<std::uint8_t>(UPSWEEP_UINT8, "UPSWEEP_UINT8"),
    type_row<std::int16_t>(UPSWEEP_INT16, "UPSWEEP_INT16"),
    type_row<std::uint16_t>(UPSWEEP_UINT16, "UPSWEEP_UINT16"),
    type_row<std::int32_t>(UPSWEEP_INT32, "UPSWEEP_INT32"),
    type_row<std::uint32_t>(UPSWEEP_UINT32, "UPSWEEP_UINT32"),
    type_row<std::int64_t>(UPSWEEP_INT64, "UPSWEEP_INT64"),
    type_row<std::uint64_t>(UPSWEEP_UINT64, "UPSWEEP_UINT64"),
    type_row<float16>(UPSWEEP_FLOAT16, "UPSWEEP_FLOAT16"),
    type_row<bfloat16>(UPSWEEP_BFLOAT16, "UPSWEEP_BFLOAT16"),
    type_row<float>(UPSWEEP_FLOAT32, "UPSWEEP_FLOAT32"),
    type_row<double>(UPSWEEP_FLOAT64, "UPSWEEP_FLOAT64"),
    type_row<twin<float>>(UPSWEEP_COMPLEX64, "UPSWEEP_COMPLEX64"),
    type_row<twin<double>>(UPSWEEP_COMPLEX128, "UPSWEEP_COMPLEX128"),
};

constexpr std::array operators_of_c{
    op_row<plus>(UPSWEEP_OP_SUM, "UPSWEEP_OP_SUM"),
    op_row<multiplies>(UPSWEEP_OP_PROD, "UPSWEEP_OP_PROD"),
    op_row<minimum>(UPSWEEP_OP_MIN, "UPSWEEP_OP_MIN"),
    op_row<maximum>(UPSWEEP_OP_MAX, "UPSWEEP_OP_MAX"),
    op_row<bit_and>(UPSWEEP_OP_AND, "UPSWEEP_OP_AND"),
    op_row<bit_or>(UPSWEEP_OP_OR, "UPSWEEP_OP_OR"),
    op_row<bit_xor>(UPSWEEP_OP_XOR, "UPSWEEP_OP_XOR"),
    op_row<log_add_exp>(UPSWEEP_OP_LOGSUMEXP, "UPSWEEP_OP_LOGSUMEXP"),
};

static_assert(types_of_c.size() == element_types::size, "upsweep.h lacks a type");
static_assert(operators_of_c.size() == builtin_operators::size, "upsweep.h lacks an operator");

const type_facts& facts(dtype type) { return *std::ranges::find(types_of_c, type, &type_facts::type); }

dtype type_among(const char* function, const char* called, upsweep_type constant, const type_set& types) {
  const auto* const found = std::ranges::find(types_of_c, constant, &type_facts::constant);
  if (found == types_of_c.end())
    fail(function, "the type of %s is %d, which is no upsweep_type", called, constant);
  const std::size_t bytes = size_of(found->type);
  if (types.kinds.find(found->kind) == std::string_view::npos || bytes < types.least_bytes ||
      bytes > types.most_bytes)
    fail(function, "%s is of %s, but must hold %s", called, found->name, types.name);
  return found->type;
}

}  // namespace

argument::argument(const char* function, const char* called, const upsweep_array& array,
                   const type_set& types)
    : any_array{.name = called, .data = array.data, .type = type_among(function, called, array.type, types)},
      function_(function) {
  item_bytes = size_of(type);
  if (array.ndim < 0 || array.ndim > UPSWEEP_MAX_NDIM)
    fail(function, "%s.ndim is %d, but must be from 0 to %d", called, array.ndim, UPSWEEP_MAX_NDIM);
  const std::span sides(array.shape, static_cast<std::size_t>(array.ndim));
  std::int64_t room = std::numeric_limits<std::int64_t>::max() / static_cast<std::int64_t>(item_bytes);
  for (const std::int64_t extent : sides) {
    if (extent < 0) fail(function, "%s has shape %s, with a negative extent", called, text(sides).c_str());
    room /= std::max<std::int64_t>(extent, 1);
    if (room == 0)
      fail(function, "%s has shape %s, which takes 2^63 bytes or more", called, text(sides).c_str());
  }
  lay_out(array.strides != nullptr ? strided_shape(sides, std::span(array.strides, sides.size()))
                                   : strided_shape(sides));
}

argument argument::if_given(const char* function, const char* called, const upsweep_array& array,
                            const type_set& types) {
  if (!is_given(array)) return {};
  return {function, called, array, types};
}

void argument::lay_out(const strided_shape& layout) {
  layout_ = layout;
  size = layout_.size();
  rank = layout_.rank();
  extents = layout_.shape().data();
  item_strides = layout_.strides().data();
}

void argument::broadcast_to(const any_array& other) {
  per_dimension steps = other.shape();
  bool fits = rank <= other.rank;
  for (int to = 0, from = rank - other.rank; to < other.rank; ++to, ++from) {
    const auto i = static_cast<std::size_t>(to);
    const bool is_whole = from >= 0 && extents[from] == other.shape()[i];
    fits = fits && (is_whole || from < 0 || extents[from] == 1);
    steps.values()[i] = is_whole ? item_strides[from] : 0;
  }
  if (!fits) {
    fail(function_, "%s has shape %s, which does not broadcast to the shape %s of %s", name,
         text(shape()).c_str(), text(other.shape()).c_str(), other.name);
  }
  lay_out({other.shape(), steps});
}

void argument::require_vector() const {
  if (rank != 1) fail(function_, "%s has shape %s, but must be a vector", name, text(shape()).c_str());
}

void argument::require_type(dtype wanted, const char* whose) const {
  if (type != wanted)
    fail(function_, "%s is of %s, but needs the type of %s, %s", name, facts(type).name, whose,
         facts(wanted).name);
}

const void* argument::as_initial(dtype accumulator) const {
  if (name == nullptr) return nullptr;
  if (rank != 0) fail(function_, "%s has shape %s, but must be a scalar", name, text(shape()).c_str());
  require_type(accumulator, "the accumulator");
  require_reachable({function_}, name, data);
  return data;
}

const upsweep_options& options_among(const char* function, const upsweep_options* options,
                                     std::initializer_list<std::string_view> taken, const char* when) {
  static constexpr upsweep_options defaults{};
  if (options == nullptr) return defaults;
  require_unused(function, "options", options->reserved);
  const auto check = [&](const char* option, bool is_set) {
    if (is_set && std::ranges::find(taken, option) == taken.end())
      fail(function, "options.%s is set, but this function does not take it%s", option, when);
  };
  check("axis", options->axis != 0);
  check("reverse", options->reverse);
  check("sequential", options->sequential);
  check("skip_nan", options->skip_nan);
  check("descending", options->descending);
  check("initial", is_given(options->initial));
  check("offsets", is_given(options->offsets));
  check("flags", is_given(options->flags));
  check("last_state", is_given(options->last_state));
  return *options;
}

void require_unused(const char* function, const char* what, std::span<const std::uint64_t> reserved) {
  if (std::ranges::any_of(reserved, std::identity{})) {
    fail(function, "%s.reserved is not zero; the struct has no initializer, or is from a newer upsweep.h",
         what);
  }
}

call_site site_of(const char* function, const upsweep_policy& policy) {
  if (policy.backend < UPSWEEP_SEQ || policy.backend > UPSWEEP_GPU)
    fail(function, "policy.backend is %d, which is no upsweep_backend", policy.backend);
  if (policy.threads < 0) fail(function, "policy.threads is %d, which is negative", policy.threads);
  if (policy.threads > 1 && policy.backend == UPSWEEP_SEQ)
    fail(function, "policy.threads is %d, but policy.backend is not UPSWEEP_PAR", policy.threads);
  if (policy.backend == UPSWEEP_GPU) {
    const gpu queue(static_cast<gpu_stream>(policy.stream));
    return {function, 0, true, queue.status(reinterpret_cast<gpu_status*>(policy.data_errors))};
  }
  if (policy.stream != nullptr || policy.data_errors != nullptr)
    fail(function, "the policy has a stream or data_errors, but policy.backend is not UPSWEEP_GPU");
  return {function, policy.backend == UPSWEEP_SEQ ? 1 : policy.threads};
}

opcode opcode_for(const char* function, upsweep_op op, dtype output) {
  const auto* const found = std::ranges::find(operators_of_c, op, &op_facts::constant);
  if (found == operators_of_c.end()) fail(function, "op is %d, which is no upsweep_op", op);
  if (found->kinds.find(facts(output).kind) == std::string_view::npos)
    fail(function, "%s is not defined for %s, the type of out", found->name, facts(output).name);
  return found->op;
}

axis axis_of(const upsweep_options& options) {
  const axis along = options.reverse ? axis(options.axis).reversed() : options.axis;
  return options.sequential ? along.sequential() : along;
}

}  // namespace upsweep::detail::c
