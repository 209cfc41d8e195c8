// From a scan or a reduction of lines to the library's kernels, or to those that the headers compile.
#pragma once

#include <iterator>
#include <optional>
#include <utility>

#include "upsweep/detail/abi/scan_job.hpp"
#include "upsweep/detail/front/accumulator.hpp"

namespace upsweep::detail {

/// `in` and `out` point to the first items of the request's arrays. The accumulator is that of the range
/// forms.
template <class Backend, class I, class O, class UserOp, class Init>
void run_request(const Backend& backend, const line_request& request, I in, O out, UserOp user_op,
                 Init init) {
  using accumulator = range_accumulator_t<std::iter_value_t<I>, Init, std::iter_value_t<O>, UserOp>;
  using how = computing<accumulator, UserOp>;
  using T = typename how::type;
  auto op = how::with(std::move(user_op));
  using Op = decltype(native_operator<T>(op));
  const std::optional<T> start = how::from(detail::holding<accumulator>(std::move(init)));
  if constexpr (Backend::template has_kernel<Op, T, I, O>) {
    execute(backend.where(), scan_job{request, {opcode_of<Op>, dtype_of<T>, address_of(start)}});
  } else {
    const std::optional<T> of_empty = start ? start : total_of_nothing<T, Op>();
    backend.template scan_lines<T>(plan_lines(backend.where(), request, of_empty.has_value()), in, out,
                                   std::move(op), {address_of(start), address_of(of_empty)});
  }
}

}  // namespace upsweep::detail
