// How a rank knows where its shard starts before it has heard from the others.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/ranks_tuning.hpp"

namespace upsweep::detail {

/// Where a shard of some size started when this thread last had one. A wrong guess costs only time, so it
/// does not matter that two communicators may share one.
class place_guess {
 public:
  place_guess(const transport& ranks, std::uint64_t size) : key_{size, ranks.rank, ranks.size} {
    const auto* const known = std::ranges::find(memory().entries, key_, &entry::key);
    const bool is_known = known != memory().entries.end();
    offset = is_known ? known->offset : size * static_cast<std::uint64_t>(ranks.rank);
    is_trusted = is_known && known->is_trusted;
  }

  /// Once cuts have moved on any rank, none is trusted until they have stood still for a call. Otherwise some
  /// ranks would sum up before the opening, and the others after it.
  void remember(std::uint64_t actual, bool were_all_right) const {
    if (is_trusted && were_all_right) return;
    auto& [entries, next] = memory();
    auto* const known = std::ranges::find(entries, key_, &entry::key);
    const bool is_new = known == entries.end();
    (is_new ? entries[next++ % entries.size()] : *known) = {key_, actual, is_new || were_all_right};
  }

  std::uint64_t offset;
  bool is_trusted;

 private:
  struct shard_key {
    bool operator==(const shard_key&) const = default;

    std::uint64_t size;
    int rank;
    int ranks;
  };

  struct entry {
    shard_key key;
    std::uint64_t offset;
    bool is_trusted;
  };

  struct recent {
    std::array<entry, ranks_tuning::remembered_places> entries;
    std::size_t next;
  };

  static recent& memory() {
    thread_local recent own{};
    return own;
  }

  shard_key key_;
};

}  // namespace upsweep::detail
