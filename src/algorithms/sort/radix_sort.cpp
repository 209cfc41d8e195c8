// The radix sort. A range that is larger than the cache is split by its highest digit that varies, back and
// forth between the output and one spare buffer. The *leaves* that remain are sorted from their lowest digit
// up.

#include "algorithms/sort/radix_sort.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <utility>

#include "algorithms/sort/sort_leaf.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"

namespace upsweep::detail {
namespace {

/// All its memory is allocated before anything is written.
template <class Order, std::size_t Bytes>
class radix_sort {
  using key = typename Order::key;
  using arrays = records<key, Bytes>;

 public:
  radix_sort(const cpu_call& call, const sort_plan& job, const Order& order)
      : job_(job),
        order_(order),
        length_(static_cast<std::size_t>(job.length)),
        size_(static_cast<std::size_t>(job.keys.size)),
        value_bytes_(job.sorted_values.item_bytes),
        leaf_(std::min(length_,
                       std::max(cpu_tuning::sort_leaf_bytes / (sizeof(key) + value_bytes_), 4 * radix))),
        plan_(job.keys.size, 4 * sizeof(std::uint64_t), call.threads),
        threads_(static_cast<std::size_t>(plan_.threads)),
        splits_rows_together_(size_ / length_ < 8 * threads_),
        spare_size_(length_ == leaf_        ? 0
                    : splits_rows_together_ ? size_
                                            : threads_ * length_),
        keys_(call.function,
              spare_size_ + 2 * threads_ * leaf_ + (job.sorted_keys.data == nullptr ? size_ : 0)),
        values_(call.function, (spare_size_ + 2 * threads_ * leaf_) * value_bytes_),
        chunk_counts_(call.function, 2 * spare_size_ / leaf_ + 1) {}

  void run() {
    const arrays spare{keys_.data(), values_.data(), value_bytes_};
    key* const sorted_keys = job_.sorted_keys.data != nullptr
                                 ? job_.sorted_keys.as<key>()
                                 : (spare + spare_size_ + 2 * threads_ * leaf_).keys;
    const arrays out{sorted_keys, job_.sorted_values.as<std::byte>(), value_bytes_};
    const arrays in{job_.keys.as<key>(),
                    job_.values.data != nullptr ? job_.values.as<std::byte>() : out.values, value_bytes_};
    if (job_.values.data == nullptr) number_rows();
    if (length_ == 1) return out.assign(in, size_);

    const auto row = [&](std::size_t index, std::size_t place) {
      return range{in + index * length_,
                   out + index * length_,
                   spare + (spare_size_ != 0 ? place * length_ : 0),
                   length_,
                   job_.end_bit,
                   true};
    };
    const std::size_t rows = size_ / length_;
    if (splits_rows_together_ && length_ != leaf_) {
      for (std::size_t index = 0; index < rows; ++index) sort(row(index, index), everyone);
      return;
    }
    const std::size_t each = std::max<std::size_t>(static_cast<std::size_t>(plan_.task_items) / length_, 1);
    for_each((rows + each - 1) / each, everyone, [&](std::size_t task, std::size_t thread) {
      for (std::size_t index = task * each; index < std::min((task + 1) * each, rows); ++index)
        sort(row(index, thread), thread);
    });
  }

 private:
  static constexpr std::size_t everyone = ~std::size_t{0};
  using chunk_counts = std::array<std::size_t, radix>;

  /// Records that are now in `from`, and whose ranks agree from bit `high` up.
  struct range {
    arrays from;
    arrays out;
    arrays spare;
    std::size_t count;
    int high;
    bool goes_to_spare;  // if it is split
  };

  /// Calls visit(task, thread): on the thread named, or shared among `everyone`.
  template <class Visit>
  void for_each(std::size_t tasks, std::size_t thread, Visit visit) const {
    if (thread != everyone) {
      for (std::size_t task = 0; task < tasks; ++task) visit(task, thread);
      return;
    }
    std::atomic<std::size_t> started = 0;
    plan_.share(static_cast<std::int64_t>(tasks), [&](const auto& next) {
      const std::size_t own = started++;
      for (std::int64_t task = next(); task >= 0; task = next()) visit(static_cast<std::size_t>(task), own);
    });
  }

  void number_rows() const {
    if constexpr (Bytes == 4 || Bytes == 8) {
      using index = std::conditional_t<Bytes == 4, std::uint32_t, std::uint64_t>;
      const auto each = static_cast<std::size_t>(plan_.task_items);
      for_each((size_ + each - 1) / each, everyone, [&](std::size_t task, std::size_t /*thread*/) {
        for (std::size_t i = task * each, next = i % length_; i < std::min((task + 1) * each, size_);
             ++i, next = next + 1 == length_ ? 0 : next + 1)
          job_.sorted_values.as<index>()[i] = static_cast<index>(next);
      });
    }
  }

  [[nodiscard]] leaf_sorter<Order, arrays> leaf_sorter_of(std::size_t thread) const {
    const arrays first =
        arrays{keys_.data(), values_.data(), value_bytes_} + (spare_size_ + 2 * thread * leaf_);
    return {order_, job_.begin_bit, first, first + leaf_};
  }

  /// Calls visit(chunk, first, count, thread) for each leaf-sized chunk of a range.
  template <class Visit>
  void for_each_chunk(const range& part, std::size_t thread, Visit visit) const {
    for_each((part.count + leaf_ - 1) / leaf_, thread, [&](std::size_t chunk, std::size_t own) {
      visit(chunk, chunk * leaf_, std::min(leaf_, part.count - chunk * leaf_), own);
    });
  }

  void sort(range part, std::size_t thread) const {
    if (part.count <= leaf_)
      return leaf_sorter_of(thread == everyone ? 0 : thread).sort(part.from, part.out, part.count, part.high);

    // Ranges that are apart get counts that are apart.
    chunk_counts* const counts =
        chunk_counts_.data() + 2 * static_cast<std::size_t>(part.spare.keys - keys_.data()) / leaf_;
    for (int varying = 0; part.high > job_.begin_bit &&
                          (varying = count_digits(part, counts, thread)) + digit_bits <= part.high;)
      part.high = varying;
    if (part.high <= job_.begin_bit) {
      for_each_chunk(part, thread,
                     [&](std::size_t /*chunk*/, std::size_t first, std::size_t count,
                         std::size_t /*thread*/) { (part.out + first).assign(part.from + first, count); });
      return;
    }
    const arrays to = part.goes_to_spare ? part.spare : part.out;
    const std::array<std::size_t, radix + 1> bounds = split(part, to, counts, thread);
    const auto bucket = [&](std::size_t digit) {
      const std::size_t first = bounds[digit];
      return range{to + first,
                   part.out + first,
                   part.spare + first,
                   bounds[digit + 1] - first,
                   std::max(part.high - digit_bits, job_.begin_bit),
                   !part.goes_to_spare};
    };
    const auto is_shared = [&](std::size_t digit) {
      return thread == everyone && bucket(digit).count > std::max(part.count / (4 * threads_), 4 * leaf_);
    };
    for_each(radix, thread, [&](std::size_t digit, std::size_t own) {
      if (!is_shared(digit)) sort(bucket(digit), own);
    });
    for (std::size_t digit = 0; digit < radix; ++digit) {
      if (is_shared(digit)) sort(bucket(digit), everyone);
    }
  }

  [[nodiscard]] rank_bits<Order> top_digit(const range& part) const {
    return {order_, std::max(part.high - digit_bits, job_.begin_bit), part.high};
  }

  /// Counts the top digit in each chunk, and returns the bit from which up the ranks agree.
  int count_digits(const range& part, chunk_counts* counts, std::size_t thread) const {
    using word = typename Order::word;
    const rank_bits<Order> all(order_, job_.begin_bit, part.high);
    const int shift = top_digit(part).shift - job_.begin_bit;
    std::atomic<word> varying = 0;
    for_each_chunk(
        part, thread, [&](std::size_t chunk, std::size_t first, std::size_t count, std::size_t /*thread*/) {
          std::array<digit_counts, 2> tallies{};  // so that equal neighbours need not wait for each other
          const word sample = all(part.from.keys[0]);
          const key* const keys = part.from.keys + first;
          word differences = 0;
#pragma GCC unroll 2
          for (std::size_t i = 0; i < count; ++i) {
            const word bits = all(keys[i]);
            differences |= bits ^ sample;
            ++tallies[i % 2][bits >> shift];
          }
          for (std::size_t digit = 0; digit < radix; ++digit)
            counts[chunk][digit] = tallies[0][digit] + tallies[1][digit];
          varying |= differences;
        });
    const auto width = static_cast<int>(std::bit_width(varying.load()));
    return width == 0 ? job_.begin_bit - digit_bits : job_.begin_bit + width;
  }

  /// Each chunk is sorted in the cache, and leaves it in runs. Returns the bounds of the buckets.
  std::array<std::size_t, radix + 1> split(const range& part, const arrays& to, chunk_counts* counts,
                                           std::size_t thread) const {
    const std::size_t chunks = (part.count + leaf_ - 1) / leaf_;
    for (std::size_t chunk = 1; chunk < chunks; ++chunk) {
      for (std::size_t digit = 0; digit < radix; ++digit) counts[chunk][digit] += counts[chunk - 1][digit];
    }
    std::array<std::size_t, radix + 1> bounds{};
    std::partial_sum(counts[chunks - 1].begin(), counts[chunks - 1].end(), bounds.begin() + 1);
    for_each_chunk(part, thread,
                   [&](std::size_t chunk, std::size_t first, std::size_t count, std::size_t own) {
                     const chunk_counts before = chunk != 0 ? counts[chunk - 1] : chunk_counts{};
                     chunk_counts sizes;
                     for (std::size_t digit = 0; digit < radix; ++digit)
                       sizes[digit] = counts[chunk][digit] - before[digit];
                     const digit_counts places = first_places(sizes);
                     const arrays buffer = leaf_sorter_of(own).buffer();
                     scatter(part.from + first, buffer, count, top_digit(part), places);
                     for (std::size_t digit = 0; digit < radix; ++digit)
                       (to + (bounds[digit] + before[digit])).assign(buffer + places[digit], sizes[digit]);
                   });
    return bounds;
  }

  const sort_plan& job_;
  Order order_;
  std::size_t length_;
  std::size_t size_;
  std::size_t value_bytes_;
  std::size_t leaf_;  // the most records in one
  task_plan plan_;
  std::size_t threads_;
  bool splits_rows_together_;
  std::size_t spare_size_;
  host_scratch<key> keys_;  // the spare, two leaves for each thread, and an output if the caller wants none
  host_scratch<std::byte> values_;
  host_scratch<chunk_counts> chunk_counts_;
};

}  // namespace

void sort_by_radix(const cpu_call& call, const sort_plan& job) {
  visit_key_order(job, [&]<class Order>(const Order& order) {
    switch (job.sorted_values.item_bytes) {
      case 4:
        return radix_sort<Order, 4>(call, job, order).run();
      case 8:
        return radix_sort<Order, 8>(call, job, order).run();
      default:
        return radix_sort<Order, any_size>(call, job, order).run();
    }
  });
}

}  // namespace upsweep::detail
