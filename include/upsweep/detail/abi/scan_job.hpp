// Checks the views of a call along an axis, and makes a job of them.
#pragma once

#include <cstddef>

#include "upsweep/detail/abi/line_job.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {

struct view_argument {
  template <class T>
  view_argument(const char* argument, const view<T>& array)
      : view_argument(argument, array.data(), sizeof(T), array) {}
  view_argument(const char* argument, const void* first, std::size_t bytes, const strided_shape& layout)
      : name(argument), data(first), item_bytes(static_cast<std::int64_t>(bytes)), shape(layout) {}

  const char* name;
  const void* data;
  std::int64_t item_bytes;
  const strided_shape& shape;
};

struct axis_call {
  const char* function;
  axis along;
  emit what;
  bool leads_with_init = false;
};

/// Throws std::invalid_argument for an axis out of range, an output of the wrong shape, a null pointer, and
/// for items of the outputs that share memory with each other or, unless in place, with the input.
UPSWEEP_API line_job plan_along(const axis_call& call, const view_argument& input,
                                const view_argument& output, const view_argument* second_output = nullptr);

/// The same for a recurrence, whose `states` may be null.
UPSWEEP_API line_job plan_recurrence(const axis_call& call, const view_argument& a, const view_argument& b,
                                     const view_argument& h, const view_argument* states,
                                     const segmentation& segments);

}  // namespace upsweep::detail
