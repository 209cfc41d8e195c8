// A built-in operator with its accumulator and its init, all chosen at run time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "call.hpp"

namespace upsweep::detail::python {

/// Halves are computed in float.
dtype accumulator_for(dtype result);

/// Throws unless the library can read that input for that accumulator.
void require_readable(const char* function, const operand& input, dtype accumulator);

inline emit emit_named(std::string_view name) {
  return named<emit>(name, {"inclusive", "exclusive", "total"});
}

class fold {
 public:
  /// `initial` has the bytes of an accumulator, or none. A scan that `needs_init` and has none starts from
  /// the total of no items.
  fold(const char* function, std::string_view name, const operand& input, dtype result,
       const nb::bytes& initial, bool needs_init);

  /// Both are of the kernel's type.
  [[nodiscard]] line_start<void> start() const { return {address_of(init_), address_of(of_empty_)}; }

  /// Advances a frontier over a contiguous input. A reduction writes one value.
  void advance(const cpu_call& where, emit what, any_input in, std::size_t count, any_output out,
               const gpu_resume& frontiers) const;
  void advance(const gpu_call& where, emit what, any_input in, std::size_t count, any_output out,
               const gpu_resume& frontiers) const;

  [[nodiscard]] fold without_init() const {
    fold bare = *this;
    bare.init_.reset();
    return bare;
  }

  /// Calls f(std::type_identity<K>{}) with the kernel's type.
  template <class F>
  void visit_kernel(F f) const {
    element_types::visit(kernel, [&]<class K>(std::type_identity<K> type) {
      if constexpr (!small_integer<K> && !half_number<K>) f(type);
    });
  }

  opcode op{};
  dtype accumulator;
  dtype kernel{};

 private:
  struct alignas(16) value {
    std::array<std::byte, 16> bytes;
  };

  const void* init_for(const char* function, emit what, std::uint64_t items) const;

  std::optional<value> init_;
  std::optional<value> of_empty_;
};

/// A scan or a reduction of a contiguous array, with its arguments checked.
struct flat_job {
  dense_array items;
  any_output out;
  emit what;
  fold how;
};

flat_job plan_flat(const call& on, const operand& in, const operand& out, std::string_view op,
                   std::string_view form, const nb::bytes& initial);

[[noreturn]] void refuse_no_items(const char* function);

}  // namespace upsweep::detail::python
