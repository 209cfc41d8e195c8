// All that is known of each built-in operator. Python's names, the kernels and the tests come from this
// table.
#pragma once

#include "upsweep/detail/core/type_list.hpp"
#include "upsweep/operators.hpp"

namespace upsweep::detail {

/// A value that a number of any type can stand for.
enum class constant : std::uint8_t {
  none,
  zero,
  minus_zero,  // the identity of a sum: adding +0 would turn a -0 into +0
  one,
  all_ones,
  least,
  greatest,
};

/// What an operator does to its operands, from which the engines take their liberties.
enum class effect : std::uint8_t {
  grows,    // A total outgrows its items. Integers wrap, and the bits of floats depend on the grouping.
  picks,    // It is one of the two operands, by their order. Any grouping gives the same bits.
  per_bit,  // Each bit is on its own. Any grouping gives the same bits.
  rounds,   // It stays near its operands, but its bits depend on the grouping.
};

/// How the CPU applies an operator to many numbers.
enum class vector_form : std::uint8_t {
  written,   // An instruction or two, written out in `apply` of src/simd/step-inl.hpp.
  compiled,  // The compiler vectorises the functor, which is too long to unroll a tree of it.
};

/// The operation of PTX's redux.sync, with which a warp reduces 32-bit numbers at once.
enum class warp_instruction : std::uint8_t { none, add, min, max, bit_and, bit_or, bit_xor };

/// A built-in commutes, has no side effects, and has an identity that changes no bit.
struct operator_facts {
  // No argument has a default, so a row that leaves one out does not compile.
  constexpr operator_facts(const char* python_name, const char* numpy_kinds, effect does, constant neutral,
                           constant of_no_items, vector_form on_cpu, warp_instruction on_gpu)
      : name(python_name),
        kinds(numpy_kinds),
        what(does),
        identity(neutral),
        of_nothing(of_no_items),
        vectors(on_cpu),
        instruction(on_gpu) {}

  [[nodiscard]] constexpr bool takes(char kind) const {
    const char* next = kinds;
    while (*next != kind && *next != '\0') ++next;
    return *next == kind;
  }

  const char* name;
  const char* kinds;  // of its accumulators: bool, signed and unsigned integers, floats, complex numbers
  effect what;
  constant identity;
  constant of_nothing;  // the total that users expect of no items
  vector_form vectors;
  warp_instruction instruction;
};

template <class Op>
struct operator_row : operator_facts {
  using operator_facts::operator_facts;
};

template <class... Ops>
struct operator_rows : operator_row<Ops>... {
  using operators = type_list<Ops...>;

  constexpr explicit operator_rows(operator_row<Ops>... rows) : operator_row<Ops>(rows)... {}
};

// A row's position is its opcode, which ranks compare. So a new row goes at the end.
// clang-format off
inline constexpr operator_rows operator_table{
//                          name         kinds    effect           identity              of no items         CPU                    GPU
  operator_row<plus>       {"sum",       "biufc", effect::grows,   constant::minus_zero, constant::zero,     vector_form::written,  warp_instruction::add},
  operator_row<multiplies> {"prod",      "biufc", effect::grows,   constant::one,        constant::one,      vector_form::written,  warp_instruction::none},
  operator_row<minimum>    {"min",       "biuf",  effect::picks,   constant::greatest,   constant::none,     vector_form::written,  warp_instruction::min},
  operator_row<maximum>    {"max",       "biuf",  effect::picks,   constant::least,      constant::none,     vector_form::written,  warp_instruction::max},
  operator_row<bit_and>    {"and",       "biu",   effect::per_bit, constant::all_ones,   constant::all_ones, vector_form::written,  warp_instruction::bit_and},
  operator_row<bit_or>     {"or",        "biu",   effect::per_bit, constant::zero,       constant::zero,     vector_form::written,  warp_instruction::bit_or},
  operator_row<bit_xor>    {"xor",       "biu",   effect::per_bit, constant::zero,       constant::zero,     vector_form::written,  warp_instruction::bit_xor},
  operator_row<log_add_exp>{"logsumexp", "f",     effect::rounds,  constant::least,      constant::least,    vector_form::compiled, warp_instruction::none},
};
// clang-format on

using builtin_operators = decltype(operator_table)::operators;

template <class Op>
concept builtin_operator = builtin_operators::contains<Op>;

template <builtin_operator Op>
inline constexpr operator_facts facts_of = static_cast<const operator_row<Op>&>(operator_table);

template <class Op, effect Effect>
concept operator_that = builtin_operator<Op> && facts_of<Op>.what == Effect;

/// Our namesake of a standard functor, which kernels may not call, and the type that the functor computes in.
/// Any other operator stands for itself.
template <class Op, class T = void>
struct namesake {
  using type = Op;
  using operand = T;
};
template <class T>
struct namesake<std::plus<T>> : namesake<plus, T> {};
template <class T>
struct namesake<std::multiplies<T>> : namesake<multiplies, T> {};
template <class T>
struct namesake<std::minus<T>> : namesake<minus, T> {};
template <class T>
struct namesake<std::bit_and<T>> : namesake<bit_and, T> {};
template <class T>
struct namesake<std::bit_or<T>> : namesake<bit_or, T> {};
template <class T>
struct namesake<std::bit_xor<T>> : namesake<bit_xor, T> {};

template <class Op>
using namesake_t = typename namesake<Op>::type;

}  // namespace upsweep::detail
