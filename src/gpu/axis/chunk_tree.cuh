// The canonical tree over a few consecutive steps of a line in shared memory, by one thread.
//
// The chunks of neighbouring lanes are often a power of two apart, and so start in the same bank. A lane
// therefore takes the steps in the order i ^ twist, for a *twist* of its own:
//
//   twist 0:  ((0 1) (2 3))      twist 1:  ((1 0) (3 2))      twist 2:  ((2 3) (0 1))
//
// That only swaps the children of some nodes, and the built-in operators commute, so the bits are the same.
#pragma once

#include "gpu/axis/axis_tile.cuh"

namespace upsweep::detail {

/// For lanes that are mostly in different banks anyway. It spares a down-sweep a quarter of its instructions.
struct no_twist {
  /// With longer steps a warp spans so few chunks that their conflicts cost less than a twist.
  static constexpr unsigned least_step_bytes = 24;

  // NOLINTNEXTLINE(google-explicit-constructor): it is that number
  UPSWEEP_DEVICE operator unsigned() const { return 0; }
};

/// A twist that spreads a warp over the banks, if its lanes take `inner` interleaved lines and then the next
/// chunk of those. Lanes within 128 bytes of each other need no spreading, and a twist must move a whole
/// word.
template <class T>
UPSWEEP_DEVICE unsigned lane_twist(const tile_divisor& inner) {
  constexpr unsigned alike = sizeof(T) < 8 ? 128 / (chunk_size * sizeof(T)) : 1;
  const unsigned step = inner * sizeof(T);
  return (inner < alike ? lane_index() / alike : lane_index() / inner) *
         (step == 1  ? 4
          : step < 4 ? 2
                     : 1) %
         chunk_size;
}

/// A step of a line: its position in the tile, and the addresses where it is read and where it is written.
struct step_cursor {
  [[nodiscard]] UPSWEEP_DEVICE step_cursor after(unsigned steps) const {
    return {from + steps * from_step, from_step, to + steps * to_step, to_step, position + steps};
  }

  /// The same place in the other half of an aligned block of 2 * width steps.
  [[nodiscard]] UPSWEEP_DEVICE step_cursor mirrored(unsigned width, unsigned twist) const {
    return after((twist & width) != 0 ? -width : width);
  }

  unsigned from;
  unsigned from_step;
  unsigned to;
  unsigned to_step;
  unsigned position = 0;
};

/// The tree over N steps. Its `near` half has the step at the cursor, which is step `twist` of the block.
template <class Op, unsigned N>
class chunk_tree {
  using part = typename Op::part;
  using node = typename Op::node;
  static constexpr unsigned half = N / 2;

 public:
  /// Returns the total of read(cursor) over the steps.
  template <class Twist, class Read>
  UPSWEEP_DEVICE part up_sweep(const Op& op, const step_cursor& at, Twist twist, Read read) {
    const part near = near_.up_sweep(op, at, twist, read);
    const part far = far_.up_sweep(op, at.mirrored(half, twist), twist, read);
    earlier_ = select((twist & half) != 0, far, near);
    return op(near, far);
  }

  /// Calls write(cursor, prefix) for each step, given the prefixes at the two ends.
  template <class Twist, class Write>
  UPSWEEP_DEVICE void down_sweep(const Op& op, const step_cursor& at, Twist twist, const node& before,
                                 const node& after, bool is_exclusive, Write write) const {
    const node middle = op(before, op.widen(earlier_, 0));
    const bool is_swapped = (twist & half) != 0;
    const step_cursor mirror = at.mirrored(half, twist);
    if constexpr (N == 2) {
      const node end = select(is_exclusive, before, after);
      write(at, select(is_swapped != is_exclusive, end, middle));
      write(mirror, select(is_swapped != is_exclusive, middle, end));
    } else {
      near_.down_sweep(op, at, twist, select(is_swapped, middle, before), select(is_swapped, after, middle),
                       is_exclusive, write);
      far_.down_sweep(op, mirror, twist, select(is_swapped, before, middle),
                      select(is_swapped, middle, after), is_exclusive, write);
    }
  }

 private:
  part earlier_;  // the total of the half that comes first in the line
  chunk_tree<Op, half> near_;
  chunk_tree<Op, half> far_;
};

template <class Op>
class chunk_tree<Op, 1> {
  using node = typename Op::node;

 public:
  template <class Twist, class Read>
  UPSWEEP_DEVICE auto up_sweep(const Op& /*op*/, const step_cursor& at, Twist /*twist*/, Read read) {
    return read(at);
  }

  template <class Twist, class Write>
  UPSWEEP_DEVICE void down_sweep(const Op& /*op*/, const step_cursor& at, Twist /*twist*/, const node& before,
                                 const node& after, bool is_exclusive, Write write) const {
    write(at, select(is_exclusive, before, after));
  }
};

/// Calls visit(tree, cursor) for the aligned blocks of the `count` steps at a cursor, which are fewer than a
/// chunk: 13 steps are blocks of 8, 4 and 1.
template <class Op, unsigned N = chunk_size / 2, class Visit>
UPSWEEP_DEVICE void for_each_block(step_cursor at, unsigned count, Visit visit) {
  if ((count & N) != 0) {
    visit(chunk_tree<Op, N>{}, at);
    at = at.after(N);
  }
  if constexpr (N > 1) for_each_block<Op, N / 2>(at, count, visit);
}

}  // namespace upsweep::detail
