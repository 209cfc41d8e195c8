#include "arrays/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <utility>

#include "arrays/array_checks.hpp"
#include "upsweep/error.hpp"
#include "upsweep/view.hpp"

namespace upsweep::detail {
namespace {

/// The bytes [first, first + size) of a view, or of its dimensions whose stride is no multiple of `period`.
struct footprint {
  explicit footprint(const any_array& array, std::int64_t period = 0)
      : first(reinterpret_cast<std::intptr_t>(array.data)),
        size(static_cast<std::int64_t>(array.item_bytes)) {
    for (std::size_t i = 0; i < array.shape().size(); ++i) {
      if (array.shape()[i] == 1) continue;
      const std::int64_t stride = array.strides()[i] * static_cast<std::int64_t>(array.item_bytes);
      if (period != 0 && stride % period == 0) continue;
      const std::int64_t reach = stride * (array.shape()[i] - 1);
      first += std::min<std::int64_t>(reach, 0);
      size += std::abs(reach);
    }
  }

  std::int64_t first;
  std::int64_t size;
};

/// Views that interleave, as two columns of one matrix do, are apart modulo one of their strides.
bool are_apart(const any_array& a, const any_array& b) {
  if (a.size == 0 || b.size == 0) return true;
  const footprint all_a(a);
  const footprint all_b(b);
  if (all_a.first + all_a.size <= all_b.first || all_b.first + all_b.size <= all_a.first) return true;
  const auto interleave_at = [&](const any_array& one) {
    return std::ranges::any_of(one.strides(), [&](std::int64_t stride) {
      const std::int64_t period = std::abs(stride * static_cast<std::int64_t>(one.item_bytes));
      if (period == 0) return false;
      const footprint of_a(a, period);
      const footprint of_b(b, period);
      const std::int64_t lead = ((of_b.first - of_a.first) % period + period) % period;
      return of_a.size <= lead && lead + of_b.size <= period;
    });
  };
  return interleave_at(a) || interleave_at(b);
}

bool are_same(const any_array& a, const any_array& b) {
  if (a.data != b.data || a.item_bytes != b.item_bytes || !std::ranges::equal(a.shape(), b.shape()))
    return false;
  for (std::size_t i = 0; i < a.shape().size(); ++i) {
    if (a.shape()[i] != 1 && a.strides()[i] != b.strides()[i]) return false;
  }
  return true;
}

/// Each stride must step past all that the smaller ones reach.
bool has_distinct_items(const any_array& array) {
  std::array<std::pair<std::int64_t, std::int64_t>, max_rank> sides{};
  const std::span used(sides.data(), array.shape().size());
  for (std::size_t i = 0; i < used.size(); ++i) used[i] = {std::abs(array.strides()[i]), array.shape()[i]};
  std::ranges::sort(used);
  std::int64_t reach = 0;
  for (const auto& [stride, extent] : used) {
    if (extent > 1 && stride <= reach) return false;
    reach += stride * (extent - 1);
  }
  return true;
}

}  // namespace

void check_same_or_apart(const char* function, const any_array& output, const any_array& input) {
  if (!are_same(input, output) && !are_apart(input, output)) {
    fail(function, "%s (at %p) partly overlaps %s (at %p), or may; they must be the same or apart",
         output.name, output.data, input.name, input.data);
  }
}

void check_apart(const char* function, const any_array& output, const any_array& other) {
  if (!are_apart(output, other))
    fail(function, "%s (at %p) overlaps %s (at %p)", output.name, output.data, other.name, other.data);
}

void check_distinct_items(const char* function, const any_array& output) {
  if (output.size != 0 && !has_distinct_items(output)) {
    fail(function, "%s has strides %s for shape %s, so its items may share memory", output.name,
         text(output.strides()).c_str(), text(output.shape()).c_str());
  }
}

}  // namespace upsweep::detail
