// Scans a *panel*: several lines at once, such as some columns of a matrix. Their items at one step make a
// *row*, and rows are added as vectors, so no instruction works along a line.
//
// The up-sweep of a block of rows turns each four rows into their total, tier after tier, until one is left.
// The down-sweep then turns each total into the prefix before it. Those are an exclusive scan's results, and
// an inclusive scan writes each of them one row earlier. Contiguous rows are read and written where they
// are; others pass through a buffer.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "upsweep/detail/core/frontier.hpp"
#include "upsweep/detail/cpu/boxes.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/line_operator.hpp"
#include "upsweep/detail/cpu/shared_tiles.hpp"

namespace upsweep::detail {

/// What the threads of a job over lines share.
template <class T>
struct line_context {
  const line_job& job;
  const line_io<T>& io;
  const line_operator<T>& op;
  line_start<T> start;
  const T* sample = nullptr;  // for buffers to start with, if T is not trivial and there is any work
  const line_inits<T>* inits = nullptr;  // in place of start.init
};

template <class T>
struct join_rows {
  item_buffer<T> operator()(const item_buffer<T>& earlier, item_buffer<T> later) const {
    op.join(earlier.data(), later.data(), later.size());
    return later;
  }

  const line_operator<T>& op;
};

/// One thread's workspace for the blocks of a panel.
template <class T>
class panel_block {
  using row = item_buffer<T>;

 public:
  explicit panel_block(const line_context<T>& context)
      : context_(context), layout_(context.job.layout), lag_(context.job.what == emit::inclusive ? 1 : 0) {}

  /// Reads 2^level rows from a step of the panel on, and returns their total. The level is even.
  row up_sweep(const line_box& panel, std::size_t step, int level) {
    panel_ = panel;
    step_ = static_cast<std::int64_t>(step);
    rows_ = std::int64_t{1} << level;
    width_ = panel.lines * panel.columns;
    if (width_ == 1 && context_.job.what == emit::total) {
      const offset_pair stride = layout_.steps.stride.in;
      if (const auto known =
              context_.io.total({panel.origin.in + stride * step_, stride, std::size_t{1} << level}))
        return {&*known, 1};
    }
    read();
    const T* total = leaves_;
    T* parents = reserve(nodes_, rows_ / (family_size - 1));
    for (std::int64_t families = rows_ / family_size, pitch = pitch_; families != 0;
         families /= family_size) {
      context_.op.sweep_up({families, width_, total, std::exchange(pitch, width_), parents});
      total = std::exchange(parents, parents + families * width_);
    }
    return {total, static_cast<std::size_t>(width_)};
  }

  /// `before` may be null for a first row that is its own inclusive prefix.
  void down_sweep(const row* before) {
    if (rows_ == 1) {
      if (step_ >= lag_) write(panel_, step_ - lag_, 1, before->data());
      return;
    }
    T* parents = nodes_.data() + (rows_ / (family_size - 1) - 1) * width_;
    std::copy_n(before->data(), width_, parents);
    for (std::int64_t families = 1; families * family_size < rows_; families *= family_size) {
      T* const children = parents - families * family_size * width_;
      context_.op.sweep_down(
          {families, width_, children, width_, std::exchange(parents, children), children, width_});
    }
    write_leaves();
  }

  /// Writes dense rows to the output, from a step on.
  void write(const line_box& panel, std::int64_t step, std::int64_t rows, const T* from) const {
    walk(panel, step, rows, &places::out).write(context_.io, from);
  }

 private:
  [[nodiscard]] box_walk walk(const line_box& panel, std::int64_t step, std::int64_t rows,
                              offset_pair places::* side) const {
    return by_steps(layout_, {panel.origin + layout_.steps.stride * step, rows, panel.lines, panel.columns},
                    side);
  }

  /// The vectors of a lone line run along it, so it must be contiguous too.
  [[nodiscard]] bool has_plain_rows(offset_pair places::* side) const {
    return walk(panel_, 0, width_ == 1 ? 2 : 1, side).is_dense();
  }

  T* reserve(row& buffer, std::int64_t rows) const {
    const auto size = static_cast<std::size_t>(rows * width_);
    if (buffer.size() < size) buffer = row(size, context_.sample);
    return buffer.data();
  }

  void read() {
    const box_walk from = walk(panel_, step_, rows_, &places::in);
    if (context_.io.source != nullptr && has_plain_rows(&places::in)) {
      leaves_ = context_.io.source + from.origin();
      pitch_ = layout_.steps.stride.in.first;
    } else {
      from.read(context_.io, reserve(staging_, rows_));
      leaves_ = staging_.data();
      pitch_ = width_;
    }
  }

  void write_leaves() {
    const bool is_direct = context_.io.target != nullptr && has_plain_rows(&places::out);
    const std::int64_t dropped = step_ < lag_ ? 1 : 0;
    const std::int64_t staged = is_direct ? dropped * family_size : rows_;
    if (staged != 0) {
      T* const prefixes = reserve(staging_, staged);
      context_.op.sweep_down(
          {staged / family_size, width_, leaves_, pitch_, nodes_.data(), prefixes, width_});
      write(panel_, step_ + dropped - lag_, staged - dropped, prefixes + dropped * width_);
    }
    if (staged == rows_) return;
    context_.op.sweep_down(
        {(rows_ - staged) / family_size, width_, leaves_ + staged * pitch_, pitch_,
         nodes_.data() + staged / family_size * width_,
         context_.io.target + walk(panel_, step_ + staged - lag_, 1, &places::out).origin(),
         layout_.steps.stride.out.first});
  }

  const line_context<T>& context_;
  const line_layout& layout_;
  std::int64_t lag_;
  row nodes_;  // the tiers above the leaves, one after another
  row staging_;

  // The block in hand.
  line_box panel_{};
  std::int64_t step_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t width_ = 0;
  const T* leaves_ = nullptr;
  std::int64_t pitch_ = 0;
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
    if (count == 0) return;
    // A block needs a prefix to start from, and no operator is assumed to have an identity.
    const std::size_t lead = scans() && state_.prefix(join_) == nullptr ? 1 : 0;
    run_alone(block, lead);
    const tiling layout(state_.count(), count - lead,
                        std::max(block_bits(), cpu_tuning::least_shared_panel_bits));
    if (const int threads = layout.threads(limit, cpu_tuning::simd_tiles_per_thread); threads > 1) {
      share_tiles(
          context_.job.function, threads, layout, state_, join_,
          [&] { run_alone(block, lead + layout.head); },
          [&](tile_taker<row, join_rows<T>>& tiles) { run_tiles(lead, tiles); });
    }
    run_alone(block, count);
    if (context_.job.what == emit::inclusive)
      block.write(panel_, panel_.steps - 1, 1, state_.prefix(join_)->data());
  }

 private:
  [[nodiscard]] bool scans() const { return context_.job.what != emit::total; }

  [[nodiscard]] int block_bits() const {
    const auto row_bytes = static_cast<std::size_t>(panel_.lines * panel_.columns) * sizeof(T);
    return block_level(0, cpu_tuning::panel_block_bytes / row_bytes | family_size) & -family_bits;
  }

  void run_alone(panel_block<T>& block, std::size_t end) {
    for (std::size_t step = 0; (step = state_.count() - start_) != end;) {
      const int level = std::min(block_level(state_.count(), end - step) & -family_bits, block_bits());
      row total = block.up_sweep(panel_, step, level);
      if (scans()) block.down_sweep(state_.prefix(join_));
      state_.push(std::move(total), level, join_);
    }
  }

  /// An inclusive tile writes over the last row of the tile before it, which has published its total and
  /// does not read that row again.
  void run_tiles(std::size_t lead, tile_taker<row, join_rows<T>>& tiles) {
    panel_block<T> block(context_);
    const auto total_of = [&](std::size_t first) {
      return block.up_sweep(panel_, lead + first, tiles.layout.bits);
    };
    if (!scans()) return tiles.take_all(total_of, nullptr);
    tiles.take_all(total_of, [&](frontier<row>& own) { block.down_sweep(own.prefix(join_)); });
  }

  const line_context<T>& context_;
  line_box panel_;
  frontier<row>& state_;
  std::uint64_t start_;
  join_rows<T> join_;
};

}  // namespace upsweep::detail
