// Stream compaction in one pass: a thread marks a tile, packs it in its cache, learns its place from the
// tile states, and copies it out. A tile is read before its count is posted, which makes it safe in place.

#include "algorithms/select/select_plan.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "algorithms/select/compress.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "simd/mark_heads.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"

namespace upsweep::detail {
namespace {

struct note {
  std::int64_t count;
  std::int64_t last_head;
};

struct add_notes {
  note operator()(note a, note b) const { return {a.count + b.count, std::max(a.last_head, b.last_head)}; }
};

/// One thread's tile.
class selected_tile {
 public:
  static constexpr int most_bits = 14;

  selected_tile(const select_plan& job, std::size_t item_bytes, std::byte* buffer)
      : job_(job), item_bytes_(item_bytes), buffer_(buffer) {}

  /// With `inverts`, it takes the items whose marks are not set.
  note take(std::int64_t first, std::int64_t size, bool inverts) {
    first_ = first;
    words_ = std::span(storage_).first(static_cast<std::size_t>(divide_up(size, 64)));
    count_ = mark_and_count(job_.marks, {first, size, words_.data(), job_.plan.what == selection::runs});
    if (inverts) {
      for (std::uint64_t& word : words_) word = ~word;
      words_.back() &= ~std::uint64_t{0} >> (-size & 63);
      count_ = size - count_;
    }
    if (count_ == 0) return {};
    if (job_.plan.what == selection::indices) {
      compress_indices(first, words_.data(), size, reinterpret_cast<std::int64_t*>(buffer_));
    } else if (job_.copy == nullptr) {
      compress_items(job_.items.as<std::byte>() + static_cast<std::size_t>(first) * item_bytes_, item_bytes_,
                     words_.data(), size, buffer_);
    }
    std::size_t last = words_.size() - 1;
    while (words_[last] == 0) --last;
    return {count_, first + static_cast<std::int64_t>(64 * last) + 63 - std::countl_zero(words_[last])};
  }

  void write(note before) const {
    if (job_.plan.lengths != nullptr) end_runs(before);
    const std::int64_t fitting = std::min(count_, job_.plan.room - before.count);
    if (fitting <= 0) return;
    if (job_.copy != nullptr) {
      job_.copy(job_.context, first_, words_.data(), fitting, before.count);
    } else {
      std::memcpy(static_cast<std::byte*>(job_.out) + static_cast<std::size_t>(before.count) * item_bytes_,
                  buffer_, static_cast<std::size_t>(fitting) * item_bytes_);
    }
  }

 private:
  /// Each head ends the run before it.
  void end_runs(note before) const {
    for (std::int64_t first = first_; const std::uint64_t word : words_) {
      for (std::uint64_t rest = word; rest != 0 && before.count <= job_.plan.room; rest &= rest - 1) {
        const std::int64_t head = first + std::countr_zero(rest);
        if (before.count != 0) job_.plan.lengths[before.count - 1] = head - before.last_head;
        before = {before.count + 1, head};
      }
      first += 64;
    }
  }

  const select_plan& job_;
  std::size_t item_bytes_;
  std::byte* buffer_;
  std::array<std::uint64_t, (1 << most_bits) / 64> storage_;
  std::span<std::uint64_t> words_;
  std::int64_t first_ = 0;
  std::int64_t count_ = 0;
};

/// Appends a selection to what `start` describes.
note select(const cpu_call& call, const select_plan& job, note start, bool inverts) {
  const std::size_t item_bytes =
      job.plan.what == selection::indices ? sizeof(std::int64_t) : job.items.item_bytes;
  const int bits =
      std::clamp(block_level(0, cpu_tuning::select_tile_bytes / std::max<std::size_t>(item_bytes, 1)), 6,
                 selected_tile::most_bits);
  const std::int64_t tile_size = std::int64_t{1} << bits;
  const tiling layout(0, static_cast<std::size_t>(divide_up(job.plan.count, tile_size) * tile_size), bits);
  const int threads = layout.threads(call.threads, cpu_tuning::simd_tiles_per_thread);
  const std::size_t buffer_bytes =
      static_cast<std::size_t>(divide_up(std::min(tile_size, job.plan.count), 64) * 64) * item_bytes +
      compress_slack_bytes;
  const host_scratch<std::byte> buffers(call.function, buffer_bytes * static_cast<std::size_t>(threads));
  const auto take = [&](selected_tile& tile, std::size_t at) {
    const auto first = static_cast<std::int64_t>(at);
    return tile.take(first, std::min(tile_size, job.plan.count - first), inverts);
  };
  add_notes add;
  if (threads == 1) {
    selected_tile tile(job, item_bytes, buffers.data());
    for (std::size_t index = 0; index < layout.tiles; ++index) {
      const note own = take(tile, layout.first_of(index));
      tile.write(std::exchange(start, add(start, own)));
    }
    return start;
  }
  frontier<note> state(start);
  std::atomic<std::size_t> started = 0;
  share_tiles(
      call.function, threads, layout, state, add, [] {},
      [&](tile_taker<note, add_notes>& tiles) {
        selected_tile tile(job, item_bytes, buffers.data() + started++ * buffer_bytes);
        tiles.take_all([&](std::size_t first) { return take(tile, first); },
                       [&](frontier<note>& own) { tile.write(*own.prefix(add)); });
      });
  return *state.prefix(add);
}

}  // namespace

void perform(const cpu_call& call, const select_plan& job) {
  const ieee_mode mode;
  const select_counts& plan = job.plan;
  const note all = select(call, job, {}, false);
  *plan.found = static_cast<std::uint64_t>(all.count);
  if (all.count > plan.room) return;
  if (plan.lengths != nullptr && all.count != 0) plan.lengths[all.count - 1] = plan.count - all.last_head;
  if (plan.what == selection::partition) select(call, job, all, true);
}

}  // namespace upsweep::detail
