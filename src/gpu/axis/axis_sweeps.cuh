// The sweeps of all the lines of a staged tile, by one block.
//
// The tree has *tiers*. Tier 0 is the items, and each tier above has the totals of the whole chunks of the
// one below. What is left at the end of a tier, fewer steps than a chunk, is its *rest*. A line of 300 steps:
//
//   tier 2     1 total                          a rest of 1
//   tier 1    18 totals     1 chunk  and a rest of 2
//   tier 0   300 items     18 chunks and a rest of 12
//
// The blocks of the rests, from the top down, are the frontier at the line's end: 256, 32, 8 and 4.
#pragma once

#include "gpu/axis/chunk_tree.cuh"

namespace upsweep::detail {

template <class Op>
class axis_sweeps {
  using item = typename Op::item;
  using part = typename Op::part;
  using node = typename Op::node;

 public:
  /// `origin` is the tile's first item in shared memory.
  UPSWEEP_DEVICE axis_sweeps(const axis_tile& tile, unsigned origin, const Op& op)
      : tile_(tile), plan_(tile.plan), shape_(tile.shape()), op_(op), origin_(origin), top_(items()) {}

  /// Fills the tiers. A block barrier follows each.
  UPSWEEP_DEVICE void up_sweep() {
    if (top_.chunks() == 0) return;
    total_chunks(top_, lane_twist<item>(shape_.inner), item_cursors(0), item_reader());
#pragma unroll 1
    for (top_ = above(top_); top_.chunks() != 0; top_ = above(top_))
      total_chunks(top_, lane_twist<part>(shape_.inner), total_cursors(top_), total_reader());
  }

  /// The total of a line whose steps are a power of two, and at least a chunk.
  [[nodiscard]] UPSWEEP_DEVICE node total(unsigned line) const {
    return fold_rest(op_.identity(), top_, total_cursors(top_)(line), total_reader());
  }

  /// The prefix after a line's last whole chunk, given that before the tile. The tile must not complete a
  /// larger block.
  [[nodiscard]] UPSWEEP_DEVICE node fold_chunks(unsigned line, node prefix) const {
#pragma unroll 1
    for (tier level = top_; level.height != 0; level = below(level))
      prefix = fold_rest(prefix, level, total_cursors(level)(line), total_reader());
    return prefix;
  }

  /// From there to the line's end.
  [[nodiscard]] UPSWEEP_DEVICE node fold_items(unsigned line, const node& prefix) const {
    return fold_rest(prefix, items(), item_cursors(0)(line), item_reader());
  }

  /// Turns the tiers above the items into prefixes. `ends` has those before and after each line.
  template <class Ends>
  UPSWEEP_DEVICE void down_sweep(const Ends& ends) const {
    const auto write = [](const step_cursor& at, const node& prefix) { in_shared<node>(at.to) = prefix; };
    const auto writer = [&](unsigned /*line*/) { return write; };
#pragma unroll 1
    for (tier level = top_; level.height != 0; level = below(level)) {
      const auto cursors = total_cursors(level);
      scan_chunks(level, 0, level.count, lane_twist<node>(shape_.inner), false, ends, cursors, total_reader(),
                  writer);
      scan_rests(level, false, before_rest(level, ends), cursors, total_reader(), writer);
      // A full tile's total merges with the blocks before it, so its last prefix is not `before op total`.
      for_each_in_block(0, level.chunks() == 0 && ends.has_after() ? shape_.lines : 0U, [&](unsigned line) {
        write(cursors(line).after(level.count - 1), ends.after(line));
      });
      __syncthreads();
    }
  }

  /// After the down-sweep, calls writer(line)(cursor, prefix) for the steps [first, last) of each line.
  /// `origin` is the tile's first result in shared memory.
  template <class Ends, class Writer>
  UPSWEEP_DEVICE void scan_items(unsigned first, unsigned last, unsigned origin, const Ends& ends,
                                 Writer writer) const {
    const bool is_exclusive = plan_.what == emit::exclusive;
    with_twist<typename Op::result>([&](auto twist) {
      scan_chunks(items(), first, last, twist, is_exclusive, ends, item_cursors(origin), item_reader(),
                  writer);
    });
    const auto finish = [&](auto before) {
      scan_rests(items(), is_exclusive, before, item_cursors(origin), item_reader(), writer);
    };
    if (sizeof(item) <= 4 && plan_.has_no_chunks()) {
      finish([&](unsigned /*line*/) { return ends.init(); });
    } else if (last == shape_.steps) {
      finish(before_rest(items(), ends));
    }
    __syncthreads();
  }

 private:
  /// Above the items, a tier is a dense (outer, count, inner) array, and the tiers lie end to end.
  struct tier {
    [[nodiscard]] UPSWEEP_DEVICE unsigned chunks() const { return count / chunk_size; }

    unsigned height;
    unsigned count;  // of each line
    unsigned first;  // the number of its first node
  };

  [[nodiscard]] UPSWEEP_DEVICE tier items() const { return {0, shape_.steps, 0}; }
  [[nodiscard]] UPSWEEP_DEVICE tier above(const tier& level) const {
    return {level.height + 1, level.chunks(),
            level.height == 0 ? 0 : level.first + level.count * shape_.lines};
  }
  [[nodiscard]] UPSWEEP_DEVICE tier below(const tier& level) const {
    const unsigned count = shape_.steps >> chunk_bits * (level.height - 1);
    return {level.height - 1, count, level.first - count * shape_.lines};
  }

  [[nodiscard]] UPSWEEP_DEVICE unsigned first_node(const tier& level, unsigned line) const {
    return level.first + line + line / shape_.inner * (level.count - 1) * shape_.inner;
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned total_address(unsigned number) const {
    return tile_.shared(plan_.chunk_totals) + number * unsigned{sizeof(part)};
  }
  [[nodiscard]] UPSWEEP_DEVICE unsigned prefix_address(unsigned number) const {
    return tile_.shared(plan_.chunk_prefixes) + number * unsigned{sizeof(node)};
  }
  [[nodiscard]] UPSWEEP_DEVICE node prefix_of(unsigned number) const {
    return in_shared<node>(prefix_address(number));
  }

  // A tier is reached through two functions: from a line to its first cursor, and from a cursor to a part.
  UPSWEEP_DEVICE auto item_cursors(unsigned results) const {
    return [this, results](unsigned line) {
      return step_cursor{origin_ + shape_.offset(shape_.item_strides, line), plan_.input.shared_step,
                         results + shape_.offset(shape_.result_strides, line), plan_.output.shared_step};
    };
  }
  UPSWEEP_DEVICE auto item_reader() const {
    return [this](const step_cursor& at) { return op_.lift(in_shared<item>(at.from), at.position); };
  }
  UPSWEEP_DEVICE auto total_cursors(const tier& level) const {
    return [this, level](unsigned line) {
      const unsigned number = first_node(level, line);
      return step_cursor{total_address(number), shape_.inner * unsigned{sizeof(part)}, prefix_address(number),
                         shape_.inner * unsigned{sizeof(node)}};
    };
  }
  UPSWEEP_DEVICE static auto total_reader() {
    return [](const step_cursor& at) { return in_shared<part>(at.from); };
  }

  /// Calls f(twist). Only narrow items are so short of instructions as to be worth a second copy of the code.
  template <class T, class F>
  UPSWEEP_DEVICE void with_twist(F f) const {
    if constexpr (sizeof(T) <= 2) {
      if (shape_.inner * sizeof(T) >= no_twist::least_step_bytes) return f(no_twist{});
    }
    f(lane_twist<T>(shape_.inner));
  }

  /// Calls visit(line, chunk, number of the chunk's node) for the chunks of the steps [first, last), in the
  /// order of their memory. The range is the whole tier, unless all the lines are interleaved.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_chunk(const tier& level, unsigned first, unsigned last, Visit visit) const {
    const tile_divisor& inner = shape_.inner;
    const tile_divisor& chunks = shape_.chunks[min(level.height, most_chunk_tiers - 1)];
    for_each_in_block(first / chunk_size * shape_.lines, last / chunk_size * shape_.lines, [&](unsigned i) {
      const unsigned row = i / inner;
      visit(i % inner + row / chunks * inner, row % chunks, above(level).first + i);
    });
  }

  template <class Cursors, class Read>
  UPSWEEP_DEVICE void total_chunks(const tier& level, unsigned twist, Cursors cursors, Read read) const {
    for_each_chunk(level, 0, level.count, [&](unsigned line, unsigned chunk, unsigned number) {
      const step_cursor at = cursors(line).after(chunk * chunk_size + twist);
      in_shared<part>(total_address(number)) = chunk_tree<Op, chunk_size>{}.up_sweep(op_, at, twist, read);
    });
    __syncthreads();
  }

  template <class Read>
  [[nodiscard]] UPSWEEP_DEVICE node fold_rest(node prefix, const tier& level, const step_cursor& line,
                                              Read read) const {
    const step_cursor rest = line.after(level.chunks() * chunk_size);
    for_each_block<Op>(rest, level.count, [&](auto tree, const step_cursor& at) {
      prefix = op_(prefix, op_.widen(tree.up_sweep(op_, at, no_twist{}, read), tile_.first_step()));
    });
    return prefix;
  }

  /// Chunks are swept up again, which is cheaper than the room to keep their trees.
  template <class Twist, class Ends, class Cursors, class Read, class Writer>
  UPSWEEP_DEVICE void scan_chunks(const tier& level, unsigned first, unsigned last, Twist twist,
                                  bool is_exclusive, const Ends& ends, Cursors cursors, Read read,
                                  Writer writer) const {
    for_each_chunk(level, first, last, [&](unsigned line, unsigned chunk, unsigned number) {
      const step_cursor at = cursors(line).after(chunk * chunk_size + twist);
      const node before = chunk == 0 ? ends.before(line) : prefix_of(number - shape_.inner);
      const node after = prefix_of(number);
      chunk_tree<Op, chunk_size> tree;
      tree.up_sweep(op_, at, twist, read);
      tree.down_sweep(op_, at, twist, before, after, is_exclusive, writer(line));
    });
  }

  /// From a line to the prefix before its rest.
  template <class Ends>
  UPSWEEP_DEVICE auto before_rest(const tier& level, const Ends& ends) const {
    return [this, level, &ends](unsigned line) {
      return level.chunks() == 0
                 ? ends.before(line)
                 : prefix_of(first_node(above(level), line) + (level.chunks() - 1) * shape_.inner);
    };
  }

  template <class Before, class Cursors, class Read, class Writer>
  UPSWEEP_DEVICE void scan_rests(const tier& level, bool is_exclusive, Before prefix_before, Cursors cursors,
                                 Read read, Writer writer) const {
    for_each_in_block(0, level.count % chunk_size != 0 ? shape_.lines : 0U, [&](unsigned line) {
      const auto write = writer(line);
      node before = prefix_before(line);
      const step_cursor rest = cursors(line).after(level.chunks() * chunk_size);
      for_each_block<Op>(rest, level.count, [&](auto tree, const step_cursor& at) {
        const node after = op_(before, op_.widen(tree.up_sweep(op_, at, no_twist{}, read), 0));
        tree.down_sweep(op_, at, no_twist{}, before, after, is_exclusive, write);
        before = after;
      });
    });
  }

  const axis_tile& tile_;
  const axis_plan& plan_;
  const tile_shape& shape_;
  const Op& op_;
  unsigned origin_;
  tier top_;
};

}  // namespace upsweep::detail
