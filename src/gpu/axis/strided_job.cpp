#include "gpu/axis/strided_job.hpp"

namespace upsweep::detail::axis_planning {

std::optional<strided_job> describe(const line_job& job, const builtin_operands& operands,
                                    const axis_sizes& sizes) {
  const line_layout& layout = job.layout;
  if (job.is_segmented() || job.leads_with_init || layout.line_count() == 0 || layout.steps.extent == 0 ||
      layout.outer_rank > 2)
    return std::nullopt;
  std::array dimensions{layout.columns, layout.lines, layout.outer[0], layout.outer[1]};
  places origin = layout.origin;
  for (auto& [extent, stride] : dimensions) {  // lines may be taken in any order, so forwards
    if (stride.in.first >= 0) continue;
    origin = origin + stride * (extent - 1);
    stride = stride * -1;
  }
  // Neighbouring lanes take neighbouring lines. A reduction of short ones writes so much that its output
  // decides.
  const bool follows_output = job.what == emit::total && layout.steps.extent < 2 * chunk_size;
  std::ranges::sort(dimensions, {}, [&](const dimension& one) {
    return one.extent == 1 ? INT64_MAX : follows_output ? one.stride.out.first : one.stride.in.first;
  });
  if (dimensions[along].extent != 1) return std::nullopt;
  dimensions[along] = layout.steps;

  const auto array = [](const void* data, std::int64_t first, std::int64_t item_bytes) {
    return strided_array{static_cast<std::byte*>(const_cast<void*>(data)) + first * item_bytes, item_bytes};
  };
  strided_job found{job.what != emit::total,
                    {1, 1, 1, 1},
                    array(operands.input.data, origin.in.first, sizes.item),
                    array(operands.output.data, origin.out.first, sizes.result)};
  const bool has_two_outputs = operands.second_output.data != nullptr;
  if (has_two_outputs && !(origin.out == offset_pair{})) return std::nullopt;
  for (unsigned d = 0; d < box_rank; ++d) {
    const auto& [extent, stride] = dimensions[d];
    if (extent == 1) continue;
    if (d == along ? stride.in.first == 0 : stride.in.first <= 0 || stride.out.first <= 0)
      return std::nullopt;
    if (has_two_outputs && stride.out.first != stride.out.second) return std::nullopt;
    found.shape[d] = extent;
    found.input.strides[d] = stride.in.first * sizes.item;
    found.output.strides[d] = stride.out.first * sizes.result;
  }
  return found;
}

}  // namespace upsweep::detail::axis_planning
