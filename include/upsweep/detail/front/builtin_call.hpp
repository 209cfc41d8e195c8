// The operator and the init of a function that only the library has kernels for.
#pragma once

#include <optional>
#include <utility>

#include "upsweep/detail/abi/scan_job.hpp"
#include "upsweep/detail/front/accumulator.hpp"

namespace upsweep::detail {

/// The accumulator is that of the range forms.
template <class Item, class Output, class UserOp, class Init>
class builtin_call {
  using accumulator = range_accumulator_t<Item, Init, Output, UserOp>;
  using how = computing<accumulator, UserOp>;
  using T = typename how::type;
  using Op = decltype(native_operator<T>(how::with(std::declval<UserOp>())));
  static_assert(builtin<Op, T> && builtin_input<Item, T> && builtin_output<Output, T>,
                "upsweep: groups and skip_nan take only the built-in operators and types");

 public:
  explicit builtin_call(Init init) : init_(how::from(detail::holding<accumulator>(std::move(init)))) {}

  /// The result refers to this.
  [[nodiscard]] builtin_fold fold(bool skips_nan = false) const {
    return {opcode_of<Op>, dtype_of<T>, address_of(init_), skips_nan};
  }

 private:
  std::optional<T> init_;
};

}  // namespace upsweep::detail
