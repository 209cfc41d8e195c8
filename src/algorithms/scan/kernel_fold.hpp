// A built-in operator and its init, as a kernel takes them.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "upsweep/detail/abi/scan_job.hpp"

namespace upsweep::detail {

class kernel_fold {
 public:
  /// Throws std::invalid_argument if the operator does not take the accumulator, or if the job `needs_init`
  /// and neither it nor the operator has one.
  kernel_fold(const char* function, const builtin_fold& given, bool needs_init);

  /// Both values are in the kernel's type.
  [[nodiscard]] line_start<void> start() const { return {address_of(init_), address_of(of_empty_)}; }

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

  std::optional<value> init_;
  std::optional<value> of_empty_;
};

}  // namespace upsweep::detail
