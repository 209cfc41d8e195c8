// Segmented scans by flags. The items before a shard's first head go on with a segment of a lower rank, and
// those from its last head on are all that the higher ranks need of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>

#include "upsweep/compact.hpp"
#include "upsweep/detail/mpi/distributed_backend.hpp"
#include "upsweep/segmented.hpp"

namespace upsweep::detail {

/// Finds the outermost flags that are set, in windows that double, so it reads little more than it passes.
template <class Local, class I>
class head_finder {
 public:
  head_finder(const Local& backend, I flags, std::size_t size)
      : backend_(backend.without_status()), flags_(flags), size_(size) {}

  /// The size, if there is none.
  [[nodiscard]] std::size_t first() const {
    for (std::size_t begin = 0, width = least_width; begin < size_; begin += width, width *= 2) {
      if (const heads seen = look(begin, std::min(begin + width, size_)); seen.count != 0)
        return begin + seen.at[0];
    }
    return size_;
  }

  /// There must be one.
  [[nodiscard]] std::size_t last() const {
    for (std::size_t end = size_, width = room;;) {
      const std::size_t begin = end - std::min(width, end);
      const heads seen = look(begin, end);
      if (seen.count == 0) {
        end = begin;
        width *= 2;
      } else if (seen.count > room) {
        width = room;
      } else {
        return begin + seen.at[seen.count - 1];
      }
    }
  }

 private:
  static constexpr std::size_t room = 1024;
  static constexpr std::size_t least_width = 16 * room;

  struct heads {
    std::uint64_t count;
    std::uint64_t at[room];  // the first so many
  };

  [[nodiscard]] heads look(std::size_t begin, std::size_t end) const {
    const std::ranges::subrange window(detail::advanced(flags_, begin), detail::advanced(flags_, end));
    return backend_.template result_of<heads>([&](heads* place) {
      flatnonzero_overloads::call(backend_, window, std::span(place->at), &place->count);
    });
  }

  Local backend_;
  I flags_;
  std::size_t size_;
};

template <class Local, class In, class Out, segmentation::kind By, class I, class Equal, class Op, class Init>
void run_segments(const distributed_backend<Local>& backend, emit what, In& in, Out& out,
                  const segment_marks<By, I, Equal>& flags, Op op, Init init) {
  static_assert(By == segmentation::kind::flags, "upsweep: across ranks, segments are marked by flags");
  using accumulator =
      range_accumulator_t<std::ranges::range_value_t<In>, Init, std::ranges::range_value_t<Out>, Op>;
  using how = computing<accumulator, Op>;
  const Local& local = backend.local;
  const auto input = range_source(backend.function, in);
  plan_lines(local.where(), segment_request<Local>(what, in, out, flags), true);  // before the ranks speak
  with_output(
      backend.function, input, begin_of_partner(backend.function, "the output", in, out), [&](auto to) {
        const head_finder heads(local, flags.first, flags.size);
        const std::size_t lead = heads.first();
        const auto start = how::from(detail::holding<accumulator>(init));
        const packed_frontier before = backend.frontier_before(
            input, to, how::with(op), start, lead != flags.size ? std::optional(heads.last()) : std::nullopt);

        // The flags may be the output, so the part that reads them goes first.
        std::ranges::subrange rest(detail::advanced(input.first, lead), input.last);
        std::ranges::subrange results(detail::advanced(to, lead), detail::advanced(to, flags.size));
        run_segments(local, what, rest, results,
                     segment_marks<By, I>{detail::advanced(flags.first, lead), flags.size - lead}, op, init);
        return what == emit::exclusive
                   ? local.template resume<true>(slice(input, {0, lead}), to, how::with(op), start, before)
                   : local.template resume<false>(slice(input, {0, lead}), to, how::with(op), start, before);
      });
}

}  // namespace upsweep::detail
