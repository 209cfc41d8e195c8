// Scans a *panel*: some lines side by side, whose items at one step make a *row*.
//
// A block of rows is held in bit-reversed order. All the left children of a level then come first and the
// right ones after, so each level of the tree is one long element-wise call of the operator. That is how
// any operator, on any number of lines down to one, runs in SIMD.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/core/frontier.hpp"
#include "upsweep/cpu/board.hpp"
#include "upsweep/cpu/boxes.hpp"
#include "upsweep/cpu/line_operator.hpp"
#include "upsweep/cpu/tuning.hpp"

namespace upsweep::detail {

/// What the threads of a job over lines share.
template <class T>
struct line_context {
  const line_job& job;
  const line_io<T>& io;
  const line_operator<T>& op;
  line_start<T> start;
  const T* sample = nullptr;  // for buffers to start with, if T is not trivial and there is any work
};

template <class T>
struct join_rows {
  item_buffer<T> operator()(const item_buffer<T>& earlier, item_buffer<T> later) const {
    op.join(later.data(), earlier.data(), later.data(), later.size());
    return later;
  }

  const line_operator<T>& op;
};

/// One thread's workspace for the blocks of a panel.
template <class T>
class panel_block {
  using row = item_buffer<T>;

 public:
  explicit panel_block(const line_context<T>& context) : context_(context), layout_(context.job.layout) {}

  /// Reads 2^level rows from a step of the panel on, and returns their total.
  row up_sweep(const line_box& panel, std::size_t step, int level) {
    box_ = {panel.origin + layout_.steps.stride * static_cast<std::int64_t>(step), std::int64_t{1} << level,
            panel.lines, panel.columns};
    level_ = level;
    width_ = static_cast<std::size_t>(panel.lines * panel.columns);
    if (const std::size_t needed = (width_ << level) + width_; nodes_.size() < needed) {
      nodes_ = row(needed, context_.sample);
      prefixes_ = row(needed, context_.sample);
    }
    read();
    T* lefts = nodes_.data();
    for (std::size_t half = (width_ << level) / 2; half >= width_; lefts += half, half /= 2)
      context_.op.join(lefts + half, lefts, lefts + half, half);
    return {lefts, width_};
  }

  /// `before` is null if nothing, not even an init, comes before the block.
  void down_sweep(const row* before) {
    T* const prefixes = prefixes_.data();
    const std::size_t size = width_ << level_;
    const std::size_t bare = before == nullptr ? width_ : 0;
    if (before != nullptr) std::copy_n(before->data(), width_, prefixes);
    for (std::size_t half = width_; half < size; half *= 2) {
      const T* lefts = nodes_.data() + (size - 2 * half);
      std::copy_n(lefts, bare, prefixes + half);
      context_.op.join(prefixes + half + bare, prefixes + bare, lefts + bare, half - bare);
    }
  }

  /// The prefixes are those before each row, so an inclusive scan moves them up, and ends with `after`.
  void write(const row& after) {
    const std::size_t lag = context_.job.what == emit::inclusive ? 1 : 0;
    const box_walk walk = by_steps(layout_, box_, &places::out);
    const std::size_t rows = std::size_t{1} << level_;
    const bool is_direct = context_.io.target != nullptr && has_plain_rows(&places::out);
    T* const to = is_direct ? context_.io.target + walk.origin() : nodes_.data();
    const std::ptrdiff_t pitch =
        is_direct ? layout_.steps.stride.out.first : static_cast<std::ptrdiff_t>(width_);
    const auto place = [=](std::size_t r) { return to + static_cast<std::ptrdiff_t>(r) * pitch; };
    copy_rows(
        rows - lag, [&](std::size_t r) { return prefixes_.data() + reversed(r + lag) * width_; }, place);
    if (lag != 0) std::copy_n(after.data(), width_, place(rows - 1));
    if (!is_direct) walk.write(context_.io, to);
  }

 private:
  void read() {
    const box_walk walk = by_steps(layout_, box_, &places::in);
    const bool is_direct = context_.io.source != nullptr && has_plain_rows(&places::in);
    if (!is_direct) walk.read(context_.io, prefixes_.data());
    const T* const from = is_direct ? context_.io.source + walk.origin() : prefixes_.data();
    const std::ptrdiff_t pitch =
        is_direct ? layout_.steps.stride.in.first : static_cast<std::ptrdiff_t>(width_);
    copy_rows(
        std::size_t{1} << level_,
        [=](std::size_t r) { return from + static_cast<std::ptrdiff_t>(r) * pitch; },
        [&](std::size_t r) { return nodes_.data() + reversed(r) * width_; });
  }

  [[nodiscard]] bool has_plain_rows(offset_pair places::* side) const {
    return by_steps(layout_, {box_.origin, 1, box_.lines, box_.columns}, side).is_dense();
  }

  [[nodiscard]] std::size_t reversed(std::size_t r) const {
    return bit_reversals[r] >> (cpu_tuning::most_panel_bits - level_);
  }

  template <class From, class To>
  void copy_rows(std::size_t count, From from, To to) const {
    for (std::size_t r = 0; r < count; ++r) std::copy_n(from(r), width_, to(r));
  }

  const line_context<T>& context_;
  const line_layout& layout_;
  row nodes_;
  row prefixes_;
  line_box box_{};
  int level_ = 0;
  std::size_t width_ = 0;
};

/// Takes a frontier of rows over a panel.
template <class T>
class panel_scan {
  using row = item_buffer<T>;

 public:
  panel_scan(const line_context<T>& context, const line_box& panel, frontier<row>& state)
      : context_(context), panel_(panel), state_(state), start_(state.count()), join_{context.op} {}

  void run(panel_block<T>& block, int limit) {
    const auto count = static_cast<std::size_t>(panel_.steps);
    const tiling layout(start_, count, std::max(block_bits(), cpu_tuning::least_shared_panel_bits));
    if (const int threads = layout.threads(limit, cpu_tuning::simd_tiles_per_thread); threads > 1) {
      cpu_board<row, join_rows<T>> board(context_.job.function, start_, layout, join_);
      run_alone(block, layout.head);
      board.run(threads, state_, [&](frontier<row>& own) { run_tiles(layout, board, own); });
      board.catch_up(state_, layout.tiles);
    }
    run_alone(block, count);
  }

 private:
  [[nodiscard]] int block_bits() const {
    const auto row_bytes = static_cast<std::size_t>(panel_.lines * panel_.columns) * sizeof(T);
    return std::min(block_level(0, cpu_tuning::panel_block_bytes / row_bytes | 2),
                    cpu_tuning::most_panel_bits);
  }

  void run_alone(panel_block<T>& block, std::size_t end) {
    for (std::size_t step = 0; (step = state_.count() - start_) != end;) {
      const int level = std::min(block_level(state_.count(), end - step), block_bits());
      finish(block, state_, block.up_sweep(panel_, step, level), level);
    }
  }

  void run_tiles(const tiling& layout, cpu_board<row, join_rows<T>>& board, frontier<row>& own) {
    panel_block<T> block(context_);
    for (std::size_t tile = board.claim(); tile < layout.tiles; tile = board.claim()) {
      row total = block.up_sweep(panel_, layout.first_of(tile), layout.bits);
      board.publish(tile, total);
      if (context_.job.what == emit::total) continue;
      board.catch_up(own, tile);
      finish(block, own, std::move(total), layout.bits);
    }
  }

  void finish(panel_block<T>& block, frontier<row>& state, row total, int level) {
    const bool scans = context_.job.what != emit::total;
    if (scans) block.down_sweep(state.prefix(join_));
    state.push(std::move(total), level, join_);
    if (scans) block.write(*state.prefix(join_));
  }

  const line_context<T>& context_;
  line_box panel_;
  frontier<row>& state_;
  std::uint64_t start_;
  join_rows<T> join_;
};

}  // namespace upsweep::detail
