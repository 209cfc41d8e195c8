// One rank's summary of its shard, and its part in merging those of others.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>

#include "runtime/summary.hpp"
#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail {

/// What the shard's functions throw is kept in `error`, and the summary is then lost.
class shard_summary {
 public:
  /// It has all its memory from here on, since a rank may not drop out between collectives.
  shard_summary(const shard& own, bool is_reduction)
      : own_(own),
        is_one_block_(is_reduction && own.is_exact),
        room_(bytes_for(std::numeric_limits<std::uint64_t>::max())),
        on_heap_(3 * room_ > nearby_.size() ? std::make_unique_for_overwrite<std::byte[]>(3 * room_)
                                            : nullptr),
        memory_(on_heap_ ? on_heap_.get() : nearby_.data()) {}
  shard_summary(const shard_summary&) = delete;
  shard_summary& operator=(const shard_summary&) = delete;

  /// Whether the totals are the same wherever the shard lies.
  [[nodiscard]] bool is_one_block() const { return is_one_block_; }

  /// Enough for any piece of an array of so many items.
  [[nodiscard]] std::size_t bytes_for(std::uint64_t items) const {
    return summary_bytes(is_one_block_ ? 1 : items, own_.value_bytes);
  }

  /// Without its totals, if it has none that are of any use.
  [[nodiscard]] std::size_t size_of(const std::byte* summary) const {
    const auto header = unpack<summary_header>(summary);
    return (header.is_lost | header.is_adrift) != 0 ? sizeof(header) : used_bytes(header, own_.value_bytes);
  }

  [[nodiscard]] std::byte* sent() const { return memory_; }
  [[nodiscard]] std::byte* received() const { return memory_ + room_; }

  /// For the items from `skipped` on, the first of which has that index.
  [[nodiscard]] summary_header header_at(std::uint64_t index, std::size_t skipped = 0) const {
    if (skipped == own_.size) return {};  // so an empty rank need not know its place
    return is_one_block_ ? summary_header{0, 1, 0, 0}
                         : summary_header{index, index + (own_.size - skipped), 0, 0};
  }

  /// Fills `sent` with their summary, unless it has that, and returns its size.
  std::size_t sum_up(std::uint64_t index, std::size_t skipped = 0) {
    summary_header header = header_at(index, skipped);
    std::array<item_run, 128> blocks;
    std::size_t used = 0;
    for_each_aligned_block(header.first, header.last, [&](std::uint64_t first, std::uint64_t count) {
      blocks[used++] = is_one_block_ ? item_run{0, own_.size} : item_run{skipped + (first - index), count};
    });
    if (used != 0 && summed_at_ != header.first)
      attempt([&] { own_.sum_up({blocks.data(), used}, sent() + sizeof(header)); });
    summed_at_ = header.first;
    header.is_lost = error ? 1 : 0;
    pack_value(sent(), header);
    return size_of(sent());
  }

  /// Replaces `later` with the summary of both. Unless their places are `guessed`, one that starts at 0
  /// starts a segment.
  void merge(const std::byte* earlier, std::byte* later, bool guessed, bool has_totals = true) {
    const auto left = unpack<summary_header>(earlier);
    const auto right = unpack<summary_header>(later);
    const bool has_gap = !is_one_block_ && !left.is_empty() && !right.is_empty() && left.last != right.first;
    summary_header both{left.is_empty() ? right.first : left.first, right.is_empty() ? left.last : right.last,
                        left.is_lost | right.is_lost, left.is_adrift | right.is_adrift};
    if (has_gap && guessed) {
      both.is_adrift = 1;
    } else if (has_gap) {
      return;
    } else if (has_totals && both.is_lost == 0 && both.is_adrift == 0 && !left.is_empty()) {
      both.is_lost = attempt([&] { merge_totals(earlier, later); }) ? 0 : 1;
    }
    pack_value(later, both);
  }

  std::exception_ptr error;

 private:
  bool attempt(auto step) {
    try {
      step();
      return true;
    } catch (...) {
      if (!error) error = std::current_exception();
      return false;
    }
  }

  /// The values are joined in our own memory, since a transport's may have any alignment.
  void merge_totals(const std::byte* earlier, std::byte* later) {
    const auto left = unpack<summary_header>(earlier);
    std::byte* const spare = memory_ + 2 * room_;
    std::byte* end = spare + used_bytes(left, own_.value_bytes);
    std::memcpy(spare, earlier, static_cast<std::size_t>(end - spare));
    if (!is_one_block_) {
      end = append_totals(left.first, end, later, own_.value_bytes, std::cref(own_.join));
    } else if (!unpack<summary_header>(later).is_empty()) {
      std::memcpy(end, later + sizeof(left), own_.value_bytes);
      own_.join(end - own_.value_bytes);
    }
    std::memcpy(later, spare, static_cast<std::size_t>(end - spare));
  }

  const shard& own_;
  bool is_one_block_;
  std::size_t room_;
  alignas(16) std::array<std::byte, 3 * summary_bytes(~std::uint64_t{0}, sizeof(double))> nearby_;
  std::unique_ptr<std::byte[]> on_heap_;
  std::byte* memory_;  // for the summary that is sent, the one that is received, and one that is being merged
  std::optional<std::uint64_t> summed_at_;
};

}  // namespace upsweep::detail
