// The CPU's counting sort by labels. Each thread counts a stripe of the input, and then moves it to its
// places. If there are too many labels for the cache, that pass goes by their high bits, and a second sorts
// each bucket.
#pragma once

#include <cstdint>
#include <vector>

#include "algorithms/groups/group_plan.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"

namespace upsweep::detail {

/// Values have up to 8 bytes.
class label_sorter {
 public:
  /// Throws std::invalid_argument for a label that is not below `size`.
  label_sorter(const cpu_call& call, const any_array& labels, std::int64_t size);

  /// If the values are absent, their indices stand for them.
  void sort(const any_array& values, const any_array& sorted, const any_array& offsets);

  /// Takes other values back the way that those came, and spoils `sorted`. That reads a few streams in order,
  /// where a scatter by indices would miss the cache for each value.
  void unsort(const any_array& sorted, const any_array& offsets, const any_array& values) const;

 private:
  template <class Label>
  void count_stripes();

  /// Calls move(index, place, low bits of the label) for each item.
  template <class Move>
  void for_each_place(Move move) const;

  /// Calls move(first label, first place, low labels, a zero for each label, a copy of the words).
  template <class Word, class Move>
  void for_each_bucket(const any_array& sorted, Move move) const;

  [[nodiscard]] std::int64_t first_of(std::int64_t stripe) const;

  const char* function_;
  any_array labels_;
  std::int64_t size_;
  int low_bits_;  // of a label, which the second pass sorts by
  task_plan plan_;
  std::vector<std::int64_t> starts_;  // of the buckets
  std::vector<std::vector<std::int64_t>>
      places_;  // for each stripe and bucket: a count, and then its first place
  host_scratch<std::uint16_t> low_;
};

}  // namespace upsweep::detail
