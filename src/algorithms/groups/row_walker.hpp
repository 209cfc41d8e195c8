// One CPU thread's walk down some rows, with a frontier whose nodes are strips of a row.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "algorithms/groups/row_kernels.hpp"
#include "recipes/steps.hpp"
#include "runtime/host_scratch.hpp"
#include "simd/convert.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {

/// The same columns of each row of an array, read or written as accumulators.
class row_strips {
 public:
  template <class Void>
  row_strips(const basic_array<Void>& array, dtype accumulator, std::int64_t pitch)
      : converting_(array, accumulator),
        data_(const_cast<std::byte*>(static_cast<const std::byte*>(array.data))),
        item_bytes_(static_cast<std::int64_t>(size_of(array.type))),
        pitch_(pitch) {
    element_types::visit(promoted(accumulator), [&]<class T>(std::type_identity<T>) {
      if constexpr (!small_integer<T>) is_direct_ = holds<T>(array.type);
    });
  }

  void select(std::int64_t origin, std::int64_t width) {
    origin_ = origin;
    width_ = static_cast<std::size_t>(width);
  }

  [[nodiscard]] bool is_direct() const { return is_direct_; }
  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::int64_t bytes() const { return static_cast<std::int64_t>(width_) * item_bytes_; }
  [[nodiscard]] std::byte* at(std::int64_t row) const {
    return data_ + (origin_ + row * pitch_) * item_bytes_;
  }

  /// Where it lies if it can be, or else in `buffer`.
  const void* read(std::int64_t row, void* buffer) const {
    if (is_direct_) return at(row);
    converting_.read(origin_ + row * pitch_, 1, width_, buffer);
    return buffer;
  }

  /// Where to compute what is then to be written.
  void* place(std::int64_t row, void* buffer) const { return is_direct_ ? at(row) : buffer; }

  void write(std::int64_t row, const void* from) const {
    if (!is_direct_) {
      converting_.write(origin_ + row * pitch_, 1, width_, from);
    } else if (from != at(row)) {
      std::memcpy(at(row), from, static_cast<std::size_t>(bytes()));
    }
  }

 private:
  converting_array converting_;
  std::byte* data_;
  std::int64_t item_bytes_;
  std::int64_t pitch_;
  bool is_direct_ = false;
  std::int64_t origin_ = 0;
  std::size_t width_ = 0;
};

/// Step k of a walk is at the position first + k * direction, in the order if there is one.
struct row_run {
  [[nodiscard]] std::int64_t row(std::int64_t step) const {
    const std::int64_t position = first + step * direction;
    if (order == nullptr) return position;
    const auto last = static_cast<std::uint64_t>(order->size - 1);
    return static_cast<std::int64_t>(
        std::min(index_at(*order, std::clamp<std::int64_t>(position, 0, order->size - 1)), last));
  }

  std::int64_t first;
  std::int64_t count;
  std::int64_t direction = 1;
  const any_array* order = nullptr;
};

/// A prefix is a strip of accumulators, or null where nothing comes before.
class row_walker {
 public:
  row_walker(const char* function, const row_kernels& kernels, std::size_t value_bytes, std::int64_t widest,
             std::int64_t longest)
      : kernels_(kernels),
        value_bytes_(value_bytes),
        pitch_((static_cast<std::size_t>(widest) * value_bytes + 63) / 64 * 64),
        levels_(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(longest)))),
        memory_(function, pitch_ * static_cast<std::size_t>(2 * levels_ + spares) + 64),
        buffers_(aligned_to_cache_line(memory_.data())) {}

  /// Writes the prefix after the run to a row of `out`. There must be one.
  void reduce(const row_strips& in, const row_run& run, const void* prefix, const row_strips& out,
              std::int64_t row) {
    start(in);
    while (done_ + 4 <= run.count) {
      const row_kernels::four_rows rows = read_four(in, run);
      kernels_.fold_four(rows, next_total(2), width_);
      push(next_total(2), 2);
    }
    while (done_ < run.count) push(read(in, run, 0), 0);
    for (auto rest = static_cast<std::uint64_t>(done_); rest != 0; rest ^= std::bit_floor(rest)) {
      const void* const total = totals_[static_cast<std::size_t>(std::bit_width(rest)) - 1];
      prefix = joined(prefix, total, std::has_single_bit(rest) ? out.place(row, spare(7)) : spare(7));
    }
    out.write(row, prefix);
  }

  /// An exclusive scan has a prefix to start from.
  void scan(const row_strips& in, const row_run& run, const void* before, const row_strips& out,
            bool is_exclusive) {
    start(in);
    const int lag = is_exclusive ? 1 : 0;
    for (const void* prefix = before; done_ < run.count;) {
      const std::int64_t first = done_;
      if (first % 4 == 0 && first + 4 <= run.count && prefix != nullptr) {
        const row_kernels::four_rows rows = read_four(in, run);
        const auto place = [&](int k) { return out.place(run.row(first + k + lag), spare(4 + k)); };
        const std::array inner{place(0), place(1), place(2)};
        kernels_.scan_four(rows, prefix, inner, next_total(2), width_);
        for (int k = 0; k < 3 && !out.is_direct(); ++k) out.write(run.row(first + k + lag), spare(4 + k));
        push(next_total(2), 2);
      } else {
        const void* const item = read(in, run, 0);
        push(first % 2 == 0 ? kept(item) : item, 0);
      }
      if (is_exclusive) out.write(run.row(first), prefix);
      prefix = extend(before);
      if (!is_exclusive) out.write(run.row(done_ - 1), prefix);
    }
  }

 private:
  static constexpr int spares = 8;  // four for items, three for inner prefixes, and one for a result

  [[nodiscard]] void* buffer(int index) const { return buffers_ + static_cast<std::size_t>(index) * pitch_; }
  [[nodiscard]] void* spare(int index) const { return buffer(2 * levels_ + index); }
  static std::size_t lowest_level(std::int64_t count) {
    return static_cast<std::size_t>(std::countr_zero(static_cast<std::uint64_t>(count)));
  }

  /// The buffer of the block that the next 2^level rows complete.
  [[nodiscard]] void* next_total(int level) const {
    return buffer(static_cast<int>(lowest_level(done_ + (std::int64_t{1} << level))));
  }

  void start(const row_strips& in) {
    done_ = 0;
    width_ = in.width();
    fetched_ = std::min(in.bytes(), cpu_tuning::gathered_row_start_bytes);
    lead_ = std::clamp<std::int64_t>(cpu_tuning::gathered_row_prefetch_bytes / in.bytes(), 4, 32);
  }

  /// The prefetch runs on into the groups that follow.
  const void* read(const row_strips& in, const row_run& run, int k) const {
    if (run.order != nullptr) {
      const std::byte* const later = in.at(run.row(done_ + k + lead_));
      for (std::int64_t byte = 0; byte < fetched_; byte += 64) __builtin_prefetch(later + byte);
      __builtin_prefetch(later + fetched_ - 1);
    }
    return in.read(run.row(done_ + k), spare(static_cast<int>((done_ + k) % 4)));
  }

  [[nodiscard]] row_kernels::four_rows read_four(const row_strips& in, const row_run& run) const {
    return {read(in, run, 0), read(in, run, 1), read(in, run, 2), read(in, run, 3)};
  }

  /// A scan in place writes over an item that the frontier still needs.
  const void* kept(const void* item) const { return std::memcpy(buffer(0), item, width_ * value_bytes_); }

  const void* joined(const void* earlier, const void* later, void* to) const {
    if (earlier == nullptr) return later;
    kernels_.join(earlier, later, to, width_);
    return to;
  }

  void push(const void* total, int level) {
    void* const to = next_total(level);
    done_ += std::int64_t{1} << level;
    const std::size_t top = lowest_level(done_);
    for (auto lower = static_cast<std::size_t>(level); lower < top; ++lower)
      total = joined(totals_[lower], total, to);
    totals_[top] = total;
  }

  /// The prefix after the last block.
  const void* extend(const void* before) {
    const std::size_t top = lowest_level(done_);
    const std::int64_t earlier = done_ & (done_ - 1);
    return prefixes_[top] = joined(earlier != 0 ? prefixes_[lowest_level(earlier)] : before, totals_[top],
                                   buffer(levels_ + static_cast<int>(top)));
  }

  row_kernels kernels_;
  std::size_t value_bytes_;
  std::size_t pitch_;
  int levels_;
  host_scratch<std::byte> memory_;
  std::byte* buffers_;

  std::size_t width_ = 0;
  std::int64_t lead_ = 0;     // the rows from a read to its prefetch
  std::int64_t fetched_ = 0;  // the bytes of that
  std::int64_t done_ = 0;
  std::array<const void*, 64> totals_{};    // for each set bit of `done_`, the total of a block
  std::array<const void*, 64> prefixes_{};  // and the prefix at its end
};

}  // namespace upsweep::detail
