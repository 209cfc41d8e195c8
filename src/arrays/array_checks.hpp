// The checks that jobs make of their arrays. Each throws std::invalid_argument unless what its name says is
// so, and passes an array that is absent.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "upsweep/detail/abi/job.hpp"

namespace upsweep::detail {

using extents = std::span<const std::int64_t>;

/// A contiguous array around one of its axes.
struct dense_axis {
  std::int64_t outer;
  std::int64_t length;
  std::int64_t inner;
};

std::string text(extents values);

/// It is not null, unless it is empty, and the back end can reach it.
void require_reachable(const call_site& where, const any_array& array);
void require_reachable(const call_site& where, const char* name, const void* address);

/// Each is reachable, and contiguous in C order.
void require_dense(const call_site& where, std::initializer_list<any_array> arrays);

void require_shape(const char* function, const any_array& array, extents shape);
void require_size(const char* function, const any_array& array, std::int64_t size);

/// The library's kernels can convert its items to that accumulator.
void require_readable(const char* function, const any_array& array, dtype accumulator);

// These take contiguous arrays.
void require_same_or_apart(const char* function, const any_array& output, const any_array& input);
void require_all_apart(const char* function, std::initializer_list<any_array> outputs,
                       std::initializer_list<any_array> inputs);

/// Returns the axis, counted from 0.
std::size_t require_axis(const char* function, const any_array& array, int along);
dense_axis require_dense_axis(const char* function, const any_array& array, int along);

}  // namespace upsweep::detail
