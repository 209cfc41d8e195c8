#include "algorithms/groups/label_sorter.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "recipes/segment_table.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

namespace upsweep::detail {
namespace {

int low_bits_for(std::int64_t size) {
  if (size <= cpu_tuning::most_direct_labels) return 0;
  const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(size - 1)));
  return std::min(16, bits - cpu_tuning::label_bucket_bits);
}

/// An array of any type of that size.
template <class Word>
struct word_array {
  [[nodiscard]] std::byte* at(std::int64_t index) const { return data + index * std::int64_t{sizeof(Word)}; }
  Word operator[](std::int64_t index) const {
    Word word;
    std::memcpy(&word, at(index), sizeof(Word));
    return word;
  }
  void set(std::int64_t index, Word word) const { std::memcpy(at(index), &word, sizeof(Word)); }

  /// The hardware does not follow so many streams.
  void prefetch_after(std::int64_t index) const { prefetch_ahead(at(index), 1, 64); }

  std::byte* data;
};

}  // namespace

label_sorter::label_sorter(const cpu_call& call, const any_array& labels, std::int64_t size)
    : function_(call.function),
      labels_(labels),
      size_(size),
      low_bits_(low_bits_for(size)),
      plan_(labels.size + size, sizeof(std::uint64_t), call.threads),
      starts_(static_cast<std::size_t>(divide_up(size, std::int64_t{1} << low_bits_)) + 1),
      places_(static_cast<std::size_t>(plan_.threads)),
      low_(function_, low_bits_ != 0 ? static_cast<std::size_t>(labels.size) : 0) {
  labels.item_bytes == 4 ? count_stripes<std::uint32_t>() : count_stripes<std::uint64_t>();
  std::int64_t place = 0;
  for (std::size_t bucket = 0; bucket < starts_.size(); ++bucket) {
    starts_[bucket] = place;
    for (auto& counts : places_) place += std::exchange(counts[bucket], place);
  }
}

std::int64_t label_sorter::first_of(std::int64_t stripe) const {
  return std::min(labels_.size, divide_up(labels_.size, plan_.threads) * stripe);
}

/// There are under 2^31 groups, so a negative label looks too great. Bad labels go to one more count.
template <class Label>
void label_sorter::count_stripes() {
  const auto* const labels = labels_.as<const Label>();
  const auto size = static_cast<Label>(size_);
  plan_.for_each(plan_.threads, [&, size, shift = low_bits_](std::int64_t stripe) {
    std::vector<std::int64_t> counts(starts_.size());
    const auto outside = static_cast<Label>(counts.size() - 1);
    for (const Label label : std::span(labels + first_of(stripe), labels + first_of(stripe + 1)))
      ++counts[label < size ? label >> shift : outside];
    places_[static_cast<std::size_t>(stripe)] = std::move(counts);
  });
  if (std::ranges::all_of(places_, [](const auto& counts) { return counts.back() == 0; })) return;
  const Label* const bad =
      std::find_if(labels, labels + labels_.size, [&](Label label) { return label >= size; });
  report_label(function_, bad - labels, labels_.type, bad, size_);
}

template <class Move>
void label_sorter::for_each_place(Move move) const {
  plan_.for_each(plan_.threads, [&](std::int64_t stripe) {
    std::vector<std::int64_t> places = places_[static_cast<std::size_t>(stripe)];
    const auto move_all = [move, next = places.data(), shift = low_bits_](
                              const auto* labels, std::int64_t first, std::int64_t end) {
      const auto own = move;  // which no store can change
      const unsigned mask = (1U << shift) - 1;
      for (std::int64_t i = first; i < end; ++i) {
        const auto label = static_cast<unsigned>(labels[i]);
        own(i, next[label >> shift]++, static_cast<std::uint16_t>(label & mask));
      }
    };
    labels_.item_bytes == 4
        ? move_all(labels_.as<const std::uint32_t>(), first_of(stripe), first_of(stripe + 1))
        : move_all(labels_.as<const std::uint64_t>(), first_of(stripe), first_of(stripe + 1));
  });
}

template <class Word, class Move>
void label_sorter::for_each_bucket(const any_array& sorted, Move move) const {
  plan_.share(std::ssize(starts_) - 1, [&](const auto& next) {
    std::vector<std::int64_t> places;
    std::vector<Word> held;
    for (std::int64_t bucket = next(); bucket >= 0; bucket = next()) {
      const std::int64_t start = starts_[static_cast<std::size_t>(bucket)];
      const std::span low(low_.data() + start, low_.data() + starts_[static_cast<std::size_t>(bucket) + 1]);
      const std::int64_t first_label = bucket << low_bits_;
      places.assign(static_cast<std::size_t>(std::min(std::int64_t{1} << low_bits_, size_ - first_label)), 0);
      held.resize(low.size());
      if (!low.empty())
        std::memcpy(held.data(), word_array<Word>{sorted.as<std::byte>()}.at(start),
                    low.size() * sizeof(Word));
      move(first_label, start, low, std::span(places), held.data());
    }
  });
}

void label_sorter::sort(const any_array& values, const any_array& sorted, const any_array& offsets) {
  visit_word(sorted.item_bytes, [&]<class Word>(std::type_identity<Word>) {
    const word_array<Word> from{values.as<std::byte>()};
    const word_array<Word> to{sorted.as<std::byte>()};
    for_each_place([from, to, low = low_bits_ != 0 ? low_.data() : nullptr](
                       std::int64_t index, std::int64_t place, std::uint16_t label) {
      to.prefetch_after(place);
      to.set(place, from.data != nullptr ? from[index] : static_cast<Word>(index));
      if (low == nullptr) return;
      prefetch_ahead(low + place, 1, 64);
      low[place] = label;
    });
    if (low_bits_ == 0) return;
    for_each_bucket<Word>(sorted,
                          [&](std::int64_t label, std::int64_t place, std::span<const std::uint16_t> low,
                              std::span<std::int64_t> places, const Word* held) {
                            for (const std::uint16_t own : low) ++places[own];
                            for (const any_array starts = offsets; std::int64_t& count : places) {
                              set_index(starts, label++, place);
                              place += std::exchange(count, place);
                            }
                            for (const word_array<Word> words = to; const std::uint16_t own : low)
                              words.set(places[own]++, *held++);
                          });
  });
  for (std::int64_t label = 0; low_bits_ == 0 && label < size_; ++label)
    set_index(offsets, label, starts_[static_cast<std::size_t>(label)]);
  set_index(offsets, size_, labels_.size);
}

void label_sorter::unsort(const any_array& sorted, const any_array& offsets, const any_array& values) const {
  visit_word(sorted.item_bytes, [&]<class Word>(std::type_identity<Word>) {
    const word_array<Word> from{sorted.as<std::byte>()};
    const word_array<Word> to{values.as<std::byte>()};
    if (low_bits_ != 0) {
      for_each_bucket<Word>(sorted,
                            [&](std::int64_t label, std::int64_t place, std::span<const std::uint16_t> low,
                                std::span<std::int64_t> places, const Word* held) {
                              for (std::int64_t& first : places)
                                first = static_cast<std::int64_t>(index_at(offsets, label++)) - place;
                              for (const word_array<Word> words = from; const std::uint16_t own : low)
                                words.set(place++, held[places[own]++]);
                            });
    }
    for_each_place([from, to](std::int64_t index, std::int64_t place, std::uint16_t /*label*/) {
      from.prefetch_after(place);
      to.set(index, from[place]);
    });
  });
}

void perform(const cpu_call& call, const label_sort_plan& job) {
  label_sorter(call, job.labels, job.offsets.size - 1).sort(job.values, job.sorted, job.offsets);
}

}  // namespace upsweep::detail
