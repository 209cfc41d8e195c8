// The jobs on groups, once their arguments have been checked.
#pragma once

#include <cstdint>

#include "arrays/array_checks.hpp"
#include "upsweep/detail/abi/group_job.hpp"
#include "upsweep/detail/core/inits.hpp"

namespace upsweep::detail {

struct group_plan {
  [[nodiscard]] bool is_vector() const { return shape.outer == 1 && shape.inner == 1; }

  any_array in;
  any_array out;
  dense_axis shape;  // of the input
  emit what;
  bool is_reversed;
  grouping groups;      // its size is the number of groups, however they are given
  std::int64_t folded;  // the first so many groups; the rows of the others are left alone
  opcode op;
  dtype accumulator;
  line_start<void> start;  // in the kernel's type
};

/// Sorts values of 4 or 8 bytes by their labels. If they are absent, their indices stand for them.
struct label_sort_plan {
  any_array labels;
  any_array values;
  any_array sorted;
  any_array offsets;
};

void perform(const cpu_call& call, const group_plan& job);
void perform(const gpu_call& call, const group_plan& job);
void perform(const cpu_call& call, const label_sort_plan& job);
void perform(const gpu_call& call, const label_sort_plan& job);

/// The engines for groups by offsets, with or without an order. They check nothing.
void walk_rows(const cpu_call& call, const group_plan& job);
void walk_rows(const gpu_call& call, const group_plan& job);
void queue_group_walks(const gpu_call& call, const group_plan& job);

}  // namespace upsweep::detail
