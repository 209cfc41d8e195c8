// Sorts keys alone, by methods that are not stable. Equal keys then have the same bits, but for the zeros and
// the NaNs of a float, which are noted first and put back in their order.
//
//   many short rows                 a sorting network whose vectors run across them
//   long rows of 8 or 16 bits       counting
//   any other                       Highway's vqsort, on a piece for each thread
//
// vqsort gets integers, since in Highway 1.0.3 it takes neither NaNs nor infinities.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <span>
#include <type_traits>
#include <utility>

#include "algorithms/histogram/histogram_plan.hpp"
#include "algorithms/sort/radix_sort.hpp"
#include "algorithms/sort/shared_partition.hpp"
#include "algorithms/sort/sort_simd.hpp"
#include "hwy/contrib/sort/vqsort.h"
#include "recipes/steps.hpp"
#include "runtime/host_scratch.hpp"
#include "runtime/tasks.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

/// The ties of some rows, in the order in which they came.
template <class Key>
class tie_list {
 public:
  tie_list(const key_codec<Key>& codec, Key* room) : codec_(codec), ties_(room) {}

  template <class KeyOf>
  void note(std::span<const Key> items, KeyOf key_of) {
    const key_codec<Key> codec = codec_;
    std::size_t count = 0;
    for (const Key item : items) {
      const Key key = ties_[count] = key_of(item);
      count += std::size_t{codec.is_zero(key)} | std::size_t{codec.is_nan(key)};
    }
    count_ = count;
  }

  /// The rows are now sorted.
  void put_back(std::span<Key> rows, std::size_t length) const {
    const auto rank = [&](Key key) {
      return codec_.encode(codec_.is_nan(key) ? codec_.magnitude : codec_.is_zero(key) ? Key{0} : key);
    };
    for (const Key* tie = ties_; tie != ties_ + count_; rows = rows.subspan(length)) {
      auto zeros = std::ranges::equal_range(rows.first(length), rank(0), {}, rank);
      auto nans = std::ranges::equal_range(rows.first(length), rank(codec_.magnitude), {}, rank);
      auto zero = zeros.begin();
      auto nan = nans.begin();
      for (; zero != zeros.end() || nan != nans.end(); ++tie) *(codec_.is_zero(*tie) ? zero++ : nan++) = *tie;
    }
  }

 private:
  const key_codec<Key>& codec_;
  Key* ties_;
  std::size_t count_ = 0;
};

template <class Key>
class key_sort {
 public:
  key_sort(const cpu_call& call, const sort_plan& job, const key_codec<Key>& codec)
      : function_(call.function),
        codec_(codec),
        simd_(*static_cast<const sort_simd<Key>*>(find_sort_simd(sizeof(Key)))),
        in_(job.keys.as<const Key>(), static_cast<std::size_t>(job.keys.size)),
        out_(job.sorted_keys.as<Key>(), in_.size()),
        length_(static_cast<std::size_t>(job.length)),
        rows_(in_.size() / length_),
        plan_(job.keys.size, 4 * sizeof(std::uint64_t), call.threads),
        threads_(static_cast<std::size_t>(plan_.threads)) {}

  void run() const {
    if (length_ == 1) return void(std::memmove(out_.data(), in_.data(), in_.size_bytes()));
    const bool shares_rows = rows_ < 4 * threads_ && rows_ % threads_ != 0 &&
                             length_ * sizeof(Key) >= cpu_tuning::least_shared_sort_bytes;
    if (length_ <= cpu_tuning::longest_network && 2 * rows_ >= network_lanes<Key>) return sort_by_networks();
    if constexpr (sizeof(Key) <= 2) {
      if (sizeof(Key) == 1 || length_ >= cpu_tuning::least_counted_keys) return sort_by_counting(shares_rows);
    }
    if constexpr (sizeof(Key) >= 2) shares_rows ? sort_in_pieces() : sort_whole_rows();
  }

 private:
  using bits = std::make_unsigned_t<Key>;

  /// Calls work(first, size, thread, ties) for batches of `each` rows.
  template <class Work>
  void for_each_batch(std::size_t each, int threads, Work work) const {
    const std::size_t batch = std::min(each, rows_) * length_;
    const std::size_t batches = (rows_ + each - 1) / each;
    const std::size_t room = codec_.is_float() ? batch : 0;  // few pages of it are ever touched
    const host_scratch<Key> ties(function_, room * std::min(static_cast<std::size_t>(threads), batches));
    task_plan plan = plan_;
    plan.threads = threads;
    std::atomic<std::size_t> started = 0;
    plan.share(static_cast<std::int64_t>(batches), [&](const auto& next) {
      const std::size_t thread = started++;
      for (std::int64_t task = next(); task >= 0; task = next()) {
        const std::size_t first = static_cast<std::size_t>(task) * batch;
        tie_list<Key> own(codec_, ties.data() + thread * room);
        work(first, std::min(batch, in_.size() - first), thread, own);
        own.put_back(out_.subspan(first), length_);
      }
    });
  }

  void note_ties(tie_list<Key>& ties, std::span<const Key> codes) const {
    ties.note(codes, [codec = codec_](Key code) { return codec.decode(code); });
  }

  /// Calls sort(codes, thread) for each batch.
  template <class Sort>
  void sort_codes(std::size_t each, Sort sort) const {
    for_each_batch(each, plan_.threads,
                   [&](std::size_t first, std::size_t size, std::size_t thread, tie_list<Key>& ties) {
                     const std::span codes = out_.subspan(first, size);
                     if (simd_.encode(codec_, &in_[first], size, codes.data())) note_ties(ties, codes);
                     sort(codes, thread);
                     simd_.decode(codec_, codes.data(), size);
                   });
  }

  void sort_by_networks() const {
    constexpr std::size_t lanes = network_lanes<Key>;
    const std::size_t each = lanes * std::max<std::size_t>(cpu_tuning::network_batch_bytes / 64 / length_, 1);
    const std::size_t room = (each + lanes) * length_ + 2 * lanes;
    const host_scratch<network_word<Key>> memory(function_, threads_ * room + lanes);
    auto* const buffers = aligned_to_cache_line(memory.data());
    sort_codes(each, [&](std::span<Key> codes, std::size_t thread) {
      simd_.sort_rows(codes.data(), codes.size() / length_, length_, buffers + thread * room);
    });
  }

  void sort_whole_rows() const {
    sort_codes(1, [](std::span<Key> codes, std::size_t /*thread*/) { quicksort(codes); });
  }

  void sort_in_pieces() const {
    const shared_partition<Key> partition(function_, plan_, simd_, length_);
    for_each_batch(1, 1,
                   [&](std::size_t first, std::size_t size, std::size_t /*thread*/, tie_list<Key>& ties) {
                     const std::span codes = out_.subspan(first, size);
                     std::atomic<bool> shows_order = false;
                     for_each_part(plan_, [&](std::size_t start, std::size_t count) {
                       if (simd_.encode(codec_, &in_[first + start], count, &codes[start]))
                         shows_order = true;
                     });
                     if (shows_order) note_ties(ties, codes);
                     const std::span pieces = partition.cut(codes);
                     plan_.for_each(std::ssize(pieces), [&](std::int64_t index) {
                       const std::span piece = pieces[static_cast<std::size_t>(index)];
                       quicksort(piece);
                       simd_.decode(codec_, piece.data(), piece.size());
                     });
                   });
  }

  void sort_by_counting(bool shares_rows) const {
    constexpr std::size_t values = std::size_t{std::numeric_limits<bits>::max()} + 1;
    const auto key_at = [codec = codec_](std::size_t rank) {
      return codec.decode(static_cast<Key>(rank - values / 2));
    };
    const task_plan within(static_cast<std::int64_t>(length_), sizeof(Key), shares_rows ? plan_.threads : 1);
    const host_scratch<std::uint64_t> memory(function_,
                                             2 * values * (shares_rows ? 1 : std::min(threads_, rows_)));
    const auto sort = [&](std::size_t first, std::size_t size, std::size_t thread, tie_list<Key>& ties) {
      std::uint64_t* const counts = memory.data() + 2 * values * thread;
      std::uint64_t* const ends = counts + values;
      const std::span keys = in_.subspan(first, size);
      perform(
          cpu_call{function_, within.threads},
          bincount_plan{{array_of(reinterpret_cast<bits*>(const_cast<Key*>(keys.data())), std::ssize(keys)),
                         array_of(counts, values)},
                        fault::value_outside});
      bool shows_order = false;
      for (std::size_t rank = 0, end = 0; rank < values; ++rank) {
        const std::uint64_t count = counts[static_cast<bits>(key_at(rank))];
        shows_order = shows_order || (codec_.shows_order(key_at(rank)) && count != 0);
        ends[rank] = end += count;
      }
      if (shows_order && codec_.is_float()) ties.note(keys, std::identity());
      for_each_part(within, [&](std::size_t start, std::size_t count) {
        Key* const row = &out_[first];
        const std::size_t last = start + count;
        for (const std::uint64_t* end = std::upper_bound(ends, ends + values, start); start != last; ++end) {
          const std::size_t stop = std::min<std::size_t>(*end, last);
          std::fill(row + std::exchange(start, stop), row + stop,
                    key_at(static_cast<std::size_t>(end - ends)));
        }
      });
    };
    for_each_batch(1, shares_rows ? 1 : plan_.threads, sort);
  }

  /// Calls visit(start, count) for the parts of a row.
  template <class Visit>
  void for_each_part(const task_plan& plan, Visit visit) const {
    constexpr std::size_t each = cpu_tuning::task_bytes / sizeof(Key);
    plan.for_each(static_cast<std::int64_t>((length_ + each - 1) / each), [&](std::int64_t part) {
      const std::size_t start = static_cast<std::size_t>(part) * each;
      visit(start, std::min(each, length_ - start));
    });
  }

  static void quicksort(std::span<Key> codes) {
    if (codes.size() > 1) hwy::Sorter()(codes.data(), codes.size(), hwy::SortAscending());
  }

  const char* function_;
  key_codec<Key> codec_;
  const sort_simd<Key>& simd_;
  std::span<const Key> in_;
  std::span<Key> out_;
  std::size_t length_;
  std::size_t rows_;
  task_plan plan_;
  std::size_t threads_;
};

}  // namespace

void perform(const cpu_call& call, const sort_plan& job) {
  const bool takes_all_bits = job.begin_bit == 0 && std::cmp_equal(job.end_bit, 8 * job.keys.item_bytes);
  if (job.sorted_values.item_bytes != 0 || !takes_all_bits) return sort_by_radix(call, job);
  visit_key_order(job, [&]<class Order>(const Order& order) {
    using Key = std::make_signed_t<typename Order::key>;
    // A rank is unsigned, and a code signed.
    const auto flip = static_cast<Key>(Order::is_float ? order.flip : order.flip ^ Order::sign);
    const Key magnitude = Order::is_float ? std::numeric_limits<Key>::max() : 0;
    key_sort<Key>(call, job,
                  {flip, magnitude, static_cast<Key>(magnitude & ~static_cast<Key>(order.infinity))})
        .run();
  });
}

}  // namespace upsweep::detail
