// The protocol of a call across ranks. It has up to four collectives, and every rank leaves out the same
// ones.
//
//     opening     all-reduce       Do the ranks agree, and has none failed? Are their guesses right?
//     places      exclusive scan   Where does each shard start? Only if a guess was wrong.
//     summaries   either           Only if the opening did not carry them.
//     closing     all-reduce       Has any rank failed since? Only if one may have.
//
// A shard's summary depends on where it starts, which a rank cannot know before the others have spoken. So it
// guesses, and the opening checks that each shard ends where the next one starts. For a reduction the opening
// also carries the summaries at the guessed places, and then it is usually the whole call.

#include "upsweep/detail/abi/shards.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "arrays/array_checks.hpp"
#include "runtime/census.hpp"
#include "runtime/network.hpp"
#include "runtime/place_guess.hpp"
#include "runtime/ranks_tuning.hpp"
#include "runtime/shard_summary.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

/// The items since the last head.
struct position {
  [[nodiscard]] position followed_by(position later) const {
    return later.has_head != 0 ? later : position{items + later.items, has_head};
  }

  std::uint64_t items = 0;
  std::uint64_t has_head = 0;
};

/// For a message of one size, which has a member followed_by.
template <class Message>
struct plain_rules final : message_rules {
  std::size_t size_of(const std::byte* /*message*/) const override { return sizeof(Message); }

  void merge(const std::byte* earlier, std::byte* later) const override {
    pack_value(later, unpack<Message>(earlier).followed_by(unpack<Message>(later)));
  }
};

struct summary_rules final : message_rules {
  explicit summary_rules(shard_summary& summary) : own(summary) {}

  std::size_t size_of(const std::byte* message) const override { return own.size_of(message); }
  void merge(const std::byte* earlier, std::byte* later) const override { own.merge(earlier, later, false); }

  shard_summary& own;
};

/// The first message: a census, and then a summary or only its header, unless the call has none.
class opening final : public message_rules {
 public:
  opening(const transport& ranks, shard_summary* summary)
      : room_(ranks_tuning::opening_bytes(ranks)), summary_(summary) {}

  [[nodiscard]] bool has_room_for(std::uint64_t items) const {
    return sizeof(census) + summary_->bytes_for(items) <= room_;
  }

  [[nodiscard]] std::byte* own_summary() { return memory_.data() + sizeof(census); }

  /// This rank's message, with its summary as it is.
  message_buffers complete(const census& own) {
    own_ = own;
    pack_value(memory_.data(), own);
    return {memory_.data(), memory_.data() + room_, room_};
  }

  std::size_t size_of(const std::byte* message) const override {
    const auto counted = unpack<census>(message);
    if (summary_ == nullptr || counted.has_fault()) return sizeof(census);
    return sizeof(census) +
           (counted.lacks_totals != 0 ? sizeof(summary_header) : summary_->size_of(message + sizeof(census)));
  }

  void merge(const std::byte* earlier, std::byte* later) const override {
    census both = unpack<census>(earlier).followed_by(unpack<census>(later));
    // Other ranks may agree with each other, but on values that this one cannot join.
    const bool is_ours = both.call == own_.call && both.shape == own_.shape;
    if (summary_ != nullptr && is_ours && !both.has_fault()) {
      if (!has_room_for(both.items)) both.lacks_totals = 1;
      summary_->merge(earlier + sizeof(census), later + sizeof(census), true, both.lacks_totals == 0);
    }
    pack_value(later, both);
  }

 private:
  std::size_t room_;
  shard_summary* summary_;
  census own_;
  std::array<std::byte, 2 * ranks_tuning::most_opening_bytes> memory_;
};

}  // namespace

class collective_call::protocol {
 public:
  explicit protocol(collective_call& call)
      : call_(call), function_(call.function_), ranks_(call.ranks_), network_(function_, ranks_) {}

  /// After a failure of the transport, there can be no further message.
  void send(auto collective) {
    const stage before = std::exchange(call_.stage_, stage::closed);
    collective(network_);
    call_.stage_ = before;
  }

  [[nodiscard]] census count(const shard& own, bool is_reduction = false) const {
    // The size of a built-in value follows from its kind and its shape.
    const std::array<std::uint64_t, 3> call{fingerprint(std::span(std::string_view(function_))),
                                            own.kind != 0 ? own.kind : own.value_bytes << 32,
                                            is_reduction && own.is_exact ? 1U : 0U};
    return {.items = own.size,
            .call = fingerprint(std::span(call)),
            .init = fingerprint(own.init),
            .shape = fingerprint(own.row_shape),
            .first = ranks_.rank,
            .may_throw = static_cast<std::uint16_t>(own.may_throw || !is_reduction)};
  }

  /// Returns the message of all the ranks, or throws on each if one has failed or differs.
  const std::byte* open(opening& message, const census& own, const std::exception_ptr& error,
                        extents row_shape) {
    const std::byte* const merged = combine(false, message.complete(own), message);
    const auto all = unpack<census>(merged);
    call_.stage_ = all.has_fault() ? stage::closed : stage::open;
    if (all.has_fault()) refuse(all, error, row_shape);
    return merged;
  }

  /// The same with no summary.
  census open(const census& own, const std::exception_ptr& error = nullptr, extents row_shape = {}) {
    opening message(ranks_, nullptr);
    return unpack<census>(open(message, own, error, row_shape));
  }

  /// In place of the opening or the closing that the other ranks are at.
  void close(const std::exception_ptr& error) {
    const census own{.first = ranks_.rank, .failed = error ? ranks_.rank : no_rank};
    if (call_.stage_ == stage::unopened) {
      open(own, error);
    } else if (const census all = all_reduce(own); all.failed != no_rank) {
      spread(error, all.failed);
    }
  }

  position position_after_lower_ranks(position own) { return combine_values(true, own); }

  packed_frontier exchange(const shard& own, bool is_reduction) {
    shard_summary summary(own, is_reduction);
    const place_guess guess(ranks_, own.size);
    opening message(ranks_, &summary);
    const census counted = start_opening(message, own, is_reduction, summary, guess);
    const std::byte* result = open(message, counted, summary.error, own.row_shape);
    const auto all = unpack<census>(result);
    result += sizeof(all);
    const auto header = unpack<summary_header>(result);
    const bool are_guesses_right = header.is_adrift == 0 && (header.is_empty() || header.first == 0);

    const std::size_t skipped = own.last_head.value_or(0);
    const position before = are_guesses_right
                                ? position{guess.offset, 0}
                                : position_after_lower_ranks({own.size - skipped, own.last_head ? 1U : 0U});
    if (own.size != 0 && before.has_head == 0 && !summary.is_one_block())
      guess.remember(before.items, are_guesses_right);

    if (!are_guesses_right || all.lacks_totals != 0) {
      // In a scan nobody needs the last rank's summary, so it makes that of no items.
      const bool is_needed = is_reduction || ranks_.rank + 1 != ranks_.size;
      summary.sum_up(own.last_head ? 0 : before.items, is_needed ? skipped : own.size);
      result = combine(!is_reduction, {summary.sent(), summary.received(), summary.bytes_for(all.items)},
                       summary_rules(summary));
    }

    const auto found = result != nullptr ? unpack<summary_header>(result) : summary_header{};
    if (summary.error || found.is_lost != 0) close(summary.error);  // it throws: some rank has the cause
    if (all.may_throw == 0) call_.stage_ = stage::closed;
    const std::uint64_t items = found.last - found.first;
    if (items == 0) return {};
    result += sizeof(found);
    return {items, {result, result + static_cast<std::size_t>(std::popcount(items)) * own.value_bytes}};
  }

 private:
  const std::byte* combine(bool is_scan, message_buffers buffers, const message_rules& rules) {
    const std::byte* result = nullptr;
    send([&](const network& all) {
      result = is_scan ? all.exclusive_scan(buffers, rules) : all.all_reduce(buffers, rules);
    });
    return result;
  }

  template <class Message>
  Message combine_values(bool is_scan, const Message& own) {
    std::array<std::byte, 2 * sizeof(own)> memory;
    const message_buffers buffers{memory.data(), pack_value(memory.data(), own), sizeof(own)};
    const std::byte* const result = combine(is_scan, buffers, plain_rules<Message>());
    return result != nullptr ? unpack<Message>(result) : Message{};
  }

  template <class Message>
  Message all_reduce(const Message& own) {
    return combine_values(false, own);
  }

  /// Writes the summary of the opening, and returns its census.
  [[nodiscard]] census start_opening(opening& message, const shard& own, bool is_reduction,
                                     shard_summary& summary, const place_guess& guess) const {
    census counted = count(own, is_reduction);
    const bool is_worth_it = summary.is_one_block() || guess.is_trusted ||
                             own.size * own.value_bytes <= ranks_tuning::cheap_shard_bytes;
    if (is_reduction && is_worth_it && message.has_room_for(own.size)) {
      std::memcpy(message.own_summary(), summary.sent(), summary.sum_up(guess.offset));
      if (summary.error) counted.failed = ranks_.rank;
    } else {
      summary_header header = summary.header_at(guess.offset);
      header.is_adrift = own.last_head ? 1 : 0;  // a segment's place is not guessed
      pack_value(message.own_summary(), header);
      counted.lacks_totals = 1;
    }
    return counted;
  }

  [[noreturn]] void refuse(const census& all, const std::exception_ptr& error, extents row_shape) {
    if (all.failed != no_rank) spread(error, all.failed);
    if (all.other_call != no_rank)
      fail(
          function_,
          "rank %d differs from rank 0 in the function, the accumulator or the operator, or in whether it is "
          "exclusive",
          all.other_call);
    if (all.other_shape != no_rank)
      fail(function_,
           "rank %d differs from rank 0 in the shape apart from the sharded axis, which here is %s",
           all.other_shape, text(row_shape).c_str());
    fail(function_, "rank %d has another init than rank 0; give the same to all", all.other_init);
  }

  [[noreturn]] void spread(const std::exception_ptr& error, int culprit) {
    failure own;
    if (error) own.describe(error);
    const failure news = all_reduce(own);
    call_.stage_ = stage::closed;
    if (error) std::rethrow_exception(error);
    news.raise(function_, culprit);
  }

  collective_call& call_;
  const char* function_;
  const transport& ranks_;
  network network_;
};

void collective_call::run(const std::function<void()>& body) {
  confirm(body);
  stage_ = stage::closed;
}

void collective_call::confirm(const std::function<void()>& step) {
  std::exception_ptr error;
  try {
    step();
  } catch (...) {
    if (stage_ == stage::closed) throw;
    error = std::current_exception();
  }
  if (stage_ != stage::closed) protocol(*this).close(error);
}

shard_place collective_call::place(std::uint64_t size) {
  protocol steps(*this);
  const shard own{.size = size, .value_bytes = 0, .sum_up = {}, .join = {}};
  const std::uint64_t total = steps.open(steps.count(own)).items;
  stage_ = stage::closed;  // nothing is left that could fail
  return {steps.position_after_lower_ranks({size}).items, size, total};
}

std::vector<std::uint64_t> collective_call::gather(const shard& own, std::uint64_t word) {
  const std::vector sent(static_cast<std::size_t>(ranks_.size), word);
  const std::vector bytes(sent.size(), sizeof(word));
  std::vector<std::uint64_t> all(sent.size());
  protocol steps(*this);
  steps.open(steps.count(own), nullptr, own.row_shape);
  all_to_all(sent.data(), bytes, all.data(), bytes);
  return all;
}

void collective_call::all_to_all(const void* sent, std::span<const std::size_t> sent_bytes, void* received,
                                 std::span<const std::size_t> received_bytes, bool on_gpu) {
  protocol(*this).send([&](const network& all) {
    all.all_to_all(sent, sent_bytes.data(), received, received_bytes.data(), on_gpu);
  });
}

packed_frontier collective_call::exchange(const shard& own, bool is_reduction) {
  return protocol(*this).exchange(own, is_reduction);
}

}  // namespace upsweep::detail
