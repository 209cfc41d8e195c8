// The sweeps of a program over one tile on the CPU. See lane_array.hpp for its layout.
//
// Within the chunks the tree joins whole rows. Above them it joins the lanes of one row, so that row is first
// put in bit-reversed order. At each level its first half then holds the left children, and its second half
// the right ones:
//
//     chunks   0 4 2 6 | 1 5 3 7    ->    01 45 | 23 67    ->    0123 | 4567
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "algorithms/program/lane_array.hpp"

namespace upsweep::detail {

class lane_sweeps {
 public:
  lane_sweeps(const linked_program& program, std::int64_t most_lanes)
      : program_(program), code_(program.plan.code), most_lanes_(most_lanes), machine_(program, most_lanes) {
    const program_array* array = program.plan.arrays.data();
    int first = 0;
    for (const item_format& format : code_.inputs) {
      inputs_.push_back({{*array++, format, false}, first, readers_of(first, format.numbers)});
      first += format.numbers;
    }
    for (const item_format& format : code_.outputs) outputs_.emplace_back(*array++, format, true);
    reads_flags_ = readers_of(code_.flags, 2) != 0;
  }

  [[nodiscard]] interpreter& machine() { return machine_; }

  /// The state before each line, if the program has one.
  std::optional<lane_rows> start(const lane_tile& tile) {
    if (code_.routines[start_routine].empty()) return std::nullopt;
    for (input& each : inputs_) {
      if (!each.is_read_by(start_routine)) continue;
      each.array.shape_for(tile);
      each.array.read_heads(tile);
    }
    lane_rows states = program_.make_states(1, tile.line_count());
    bind_inputs(start_routine, 0);
    machine_.bind(code_.results, {&states});
    machine_.run(start_routine, tile.line_count());
    return states;
  }

  /// Loads a tile, and returns the total of each line's share.
  lane_rows up_sweep(const lane_tile& tile) {
    prepare(tile);
    for (input& each : inputs_) {
      if (!each.is_read_by(lift_routine) && !each.is_read_by(finish_routine)) continue;
      each.array.shape_for(tile);
      each.array.read(tile);
    }
    if (reads_flags_) mark_ends();
    sweep_rows_up(0, tile.shape.chunk_steps);
    const lane_states root = sweep_lanes_up();
    lane_rows totals = program_.make_states(1, tile.line_count());
    program_.copy({&totals}, root, tile.line_count());
    return totals;
  }

  /// Stores that tile, given each line's prefixes at its two ends. Null stands for nothing before it.
  void down_sweep(const lane_rows* before, const lane_rows& after) {
    const emit what = program_.plan.job.what;
    const lane_shape& shape = tile_.shape;
    const std::int64_t last_step = (tile_.lines.front().length - 1) % shape.steps();
    wanted_row_ = what == emit::total ? std::optional(last_step % shape.chunk_steps) : std::nullopt;
    for (lane_array& each : outputs_) each.shape_for(tile_);

    // With nothing before a line, its first chunk computes with this, and is then mended.
    const edge_states lines{{before != nullptr ? before : &after}, {&after}, before != nullptr};
    sweep_rows_down(0, shape.chunk_steps, shape.chunks == 1 ? lines : sweep_lanes_down(lines));
    for (lane_array& each : outputs_)
      what == emit::total ? each.write_totals(tile_, tile_.mirrored(last_step, shape.steps()))
                          : each.write(tile_);
  }

 private:
  struct input {
    [[nodiscard]] bool is_read_by(routine which) const { return (readers >> which & 1U) != 0; }

    lane_array array;
    int first_register;
    unsigned readers;
  };

  /// The prefixes at the two ends of a range.
  struct edge_states {
    lane_states before;
    lane_states after;
    bool has_prefix;  // if not, `before` is junk for the first chunk of each line
  };

  [[nodiscard]] unsigned readers_of(int first, int count) const {
    unsigned readers = 0;
    for (const routine each : {start_routine, lift_routine, finish_routine})
      readers |= code_.reads(each, first, count) ? 1U << each : 0;
    return readers;
  }

  /// Gives out the memory for states, and finds the lane of each chunk in bit-reversed order.
  void prepare(const lane_tile& tile) {
    const bool is_alike = tile.line_count() == tile_.line_count() &&
                          tile.shape.chunks == tile_.shape.chunks &&
                          tile.shape.chunk_steps == tile_.shape.chunk_steps;
    tile_ = tile;
    if (is_alike) return;
    const auto levels =
        static_cast<std::size_t>(std::countr_zero(static_cast<std::size_t>(tile.shape.chunks)));
    nodes_.resize(static_cast<std::size_t>(tile.shape.chunk_steps));
    levels_.resize(levels + 1);
    const std::int64_t count = std::ssize(nodes_) + std::ssize(levels_) + 4;
    if (count > state_room_) states_ = program_.make_states(state_room_ = count, most_lanes_);
    std::int64_t taken = 0;
    const auto take = [&] { return lane_states{&states_, taken++ * program_.state_numbers()}; };
    std::ranges::generate(nodes_, take);
    std::ranges::generate(levels_, take);
    for (lane_states* const each : {&spare_, &prefixes_, &before_, &after_}) *each = take();

    lanes_.resize(static_cast<std::size_t>(tile.lanes()));
    std::int64_t* const lanes = lanes_.data();
    for (std::int64_t line = 0; line < tile.line_count(); ++line) lanes[line] = first_lane(line);
    for (std::int64_t done = tile.line_count(), bit = tile.shape.chunks / 2; bit != 0; done *= 2, bit /= 2) {
      for (std::int64_t i = 0; i < done; ++i) lanes[done + i] = lanes[i] ^ bit;
    }
  }

  [[nodiscard]] std::int64_t first_lane(std::int64_t line) const {
    return line * tile_.shape.chunks + tile_.mirrored(0, tile_.shape.chunks);
  }

  /// Sets the rows of is_first and is_last.
  void mark_ends() {
    const lane_shape& shape = tile_.shape;
    flags_ = {2 * shape.chunk_steps, tile_.lanes(), sizeof(std::uint32_t)};
    for (std::int64_t line = 0; line < tile_.line_count(); ++line) {
      const std::array ends{std::int64_t{0}, tile_.lines.data()[line].length - 1};
      for (std::int64_t flag = 0; const std::int64_t end : ends) {
        if (const std::int64_t step = end - tile_.index * shape.steps(); step >= 0 && step < shape.steps()) {
          auto* const row =
              reinterpret_cast<std::uint32_t*>(flags_.row(2 * (step % shape.chunk_steps) + flag));
          row[first_lane(line) ^ (step / shape.chunk_steps)] = 1;
        }
        ++flag;
      }
    }
  }

  /// `place` is a step of the chunks, in the order of memory.
  void bind_inputs(routine which, std::int64_t place) {
    for (const input& each : inputs_) {
      if (!each.is_read_by(which)) continue;
      for (std::int64_t k = 0; k < each.array.numbers(); ++k)
        machine_.bind(each.first_register + k, each.array.row(place, k));
    }
  }

  void bind_item(routine which, std::int64_t row) {
    bind_inputs(which, tile_.mirrored(row, tile_.shape.chunk_steps));
    for (int flag = 0; reads_flags_ && flag < 2; ++flag)
      machine_.bind(code_.flags + flag, flags_.row(2 * row + flag));
  }

  /// A reduction has no down-sweep to fetch the later parts.
  void prefetch(std::int64_t part) const {
    for (const input& each : inputs_) {
      each.array.prefetch(part);
      if (program_.plan.job.what == emit::total) each.array.prefetch(part ^ tile_.shape.chunk_steps);
    }
    for (const lane_array& each : outputs_) each.prefetch(part);
  }

  lane_states& node(std::int64_t row) { return nodes_.data()[row]; }

  /// Leaves at each row the total of the largest block that ends there.
  void sweep_rows_up(std::int64_t first, std::int64_t count) {  // NOLINT(misc-no-recursion): four deep
    if (count == 1) {
      prefetch(first);
      bind_item(lift_routine, first);
      machine_.bind(code_.results, node(first));
      return machine_.run(lift_routine, tile_.lanes());
    }
    const std::int64_t half = count / 2;
    sweep_rows_up(first, half);
    sweep_rows_up(first + half, half);
    machine_.combine(spare_, node(first + half - 1), node(first + count - 1), tile_.lanes());
    std::swap(spare_, node(first + count - 1));
  }

  /// Returns the root.
  lane_states sweep_lanes_up() {
    if (tile_.shape.chunks == 1) return nodes_.back();
    program_.move(levels_.front(), nodes_.back(), tile_.lanes(),
                  [lanes = lanes_.data()](std::int64_t i) { return std::pair(i, lanes[i]); });
    for (std::size_t level = 1; level < levels_.size(); ++level) {
      const std::int64_t half = tile_.lanes() >> level;
      machine_.combine(levels_[level], levels_[level - 1], levels_[level - 1].from(half), half);
    }
    return levels_.back();
  }

  /// From the edges of the lines to those of the chunks. Each level appends the prefixes of right children.
  edge_states sweep_lanes_down(const edge_states& lines) {
    const std::int64_t count = tile_.line_count();
    program_.copy(prefixes_, lines.before, count);
    for (std::size_t level = levels_.size() - 1; level != 0; --level) {
      const std::int64_t half = tile_.lanes() >> level;
      machine_.combine(spare_, prefixes_, levels_[level - 1], half);
      if (!lines.has_prefix) program_.copy(spare_, levels_[level - 1], count);
      program_.copy(prefixes_.from(half), spare_, half);
    }
    program_.move(before_, prefixes_, tile_.lanes(),
                  [lanes = lanes_.data()](std::int64_t i) { return std::pair(lanes[i], i); });

    // Each chunk ends where the next begins.
    const std::int64_t shift = tile_.reverse ? 1 : 0;
    program_.copy(after_.from(shift), before_.from(1 - shift), tile_.lanes() - 1);
    program_.move(after_, lines.after, count, [this](std::int64_t line) {
      return std::pair(first_lane(line) ^ (tile_.shape.chunks - 1), line);
    });
    return {before_, after_, lines.has_prefix};
  }

  // NOLINTNEXTLINE(misc-no-recursion): four deep
  void sweep_rows_down(std::int64_t first, std::int64_t count, const edge_states& edges) {
    if (wanted_row_ && (*wanted_row_ < first || *wanted_row_ >= first + count)) return;
    if (count == 1)
      return finish(first, program_.plan.job.what == emit::exclusive ? edges.before : edges.after);
    const std::int64_t half = count / 2;
    lane_states& middle = node(first + half - 1);
    machine_.combine(spare_, edges.before, middle, tile_.lanes());
    if (!edges.has_prefix) {
      program_.move(spare_, middle, tile_.line_count(),
                    [this](std::int64_t line) { return std::pair(first_lane(line), first_lane(line)); });
    }
    std::swap(spare_, middle);
    sweep_rows_down(first, half, {edges.before, middle, edges.has_prefix});
    sweep_rows_down(first + half, half, {middle, edges.after, true});
  }

  void finish(std::int64_t row, const lane_states& prefixes) {
    prefetch(tile_.shape.chunk_steps + row);
    bind_item(finish_routine, row);
    machine_.bind(code_.earlier, prefixes);
    for (int next = code_.results; const lane_array& each : outputs_) {
      for (std::int64_t k = 0; k < each.numbers(); ++k)
        machine_.bind(next++, each.row(tile_.mirrored(row, tile_.shape.chunk_steps), k));
    }
    machine_.run(finish_routine, tile_.lanes());
  }

  const linked_program& program_;
  const program_code& code_;
  std::int64_t most_lanes_;
  interpreter machine_;
  std::vector<input> inputs_;
  std::vector<lane_array> outputs_;
  bool reads_flags_;

  lane_tile tile_{};
  std::optional<std::int64_t> wanted_row_;  // a reduction needs only one
  std::vector<std::int64_t> lanes_;         // in bit-reversed order
  lane_rows flags_;

  lane_rows states_;  // the memory of all below
  std::int64_t state_room_ = 0;
  std::vector<lane_states> nodes_;   // by row
  std::vector<lane_states> levels_;  // above the chunks
  lane_states spare_{};
  lane_states prefixes_{};  // before the chunks, in bit-reversed order
  lane_states before_{};
  lane_states after_{};
};

}  // namespace upsweep::detail
