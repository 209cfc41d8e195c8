// What ranks say to each other during a call on a sharded array. It knows neither MPI nor the values' type.
//
// Every rank goes through the same collectives, whatever fails on it. src/runtime/ranks.cpp lists them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "upsweep/detail/core/builtins.hpp"
#include "upsweep/detail/core/packed_frontier.hpp"

namespace upsweep {

/// Where one rank's items lie among those of all the ranks.
struct shard_place {
  std::uint64_t offset;  // the items of the lower ranks
  std::uint64_t size;
  std::uint64_t total;
};

namespace detail {

/// How ranks reach each other: by an exchange between two of them, or else by one of all with all. It is
/// plain data, so that C can fill it in. Each function blocks, is called from the caller's thread, and
/// returns 0 or a code for the error message. One that is written in C++ may throw instead.
struct transport {
  /// As MPI_Sendrecv, so the message that arrives may be shorter than its `room`. A side with no bytes has no
  /// message, and its rank means nothing.
  using of_two = int(std::intptr_t context, const void* sent, int bytes, int to, void* received, int room,
                     int from);

  /// As MPI_Alltoallv on bytes. Each buffer has one part for every rank, this one too, in rank order and with
  /// no gaps. A part may be empty, and a buffer has fewer than 2^31 bytes.
  using of_all = int(std::intptr_t context, const void* sent, const std::size_t* sent_bytes, void* received,
                     const std::size_t* received_bytes);

  std::intptr_t context;
  int rank;
  int size;
  of_two* exchange;

  /// Only where `exchange` is null, which it then is on all ranks.
  of_all* all_to_all = nullptr;

  /// For buffers on the GPU, in the order of the call's stream. If it is null, they pass through the host.
  of_all* all_to_all_on_gpu = nullptr;
};

/// What `make` returned in the first call. A program's modules thus agree on one key of MPI's attributes.
UPSWEEP_API int process_wide_key(int (*make)());

/// Some items of a shard.
struct item_run {
  std::size_t first;
  std::size_t count;
};

/// One rank's part of the array. The functions may throw.
struct shard {
  std::size_t size;
  std::size_t value_bytes;

  /// Writes the total of each block, one after another.
  std::function<void(std::span<const item_run> blocks, std::byte* totals)> sum_up;

  /// Writes op(pair[0], pair[1]) over pair[0].
  std::function<void(std::byte* pair)> join;

  /// Ranks must agree on these. The first names the accumulator and the operator, if they are built-ins.
  std::uint32_t kind = 0;
  std::span<const std::byte> init{};
  std::span<const std::int64_t> row_shape{};  // if a value is a row of an array

  /// The last item at which a segment starts.
  std::optional<std::size_t> last_head{};

  /// Any grouping gives the same bits, so a reduction sums up the whole shard as one block.
  bool is_exact = false;

  /// Whether `join`, or what the caller does with a reduction's frontier, may throw on this rank alone.
  bool may_throw = true;
};

/// `op` is empty unless it is a built-in.
constexpr std::uint32_t shard_kind(dtype accumulator, std::optional<opcode> op, emit what = emit::inclusive,
                                   dtype result = {}) {
  const auto code = [](auto member) { return static_cast<std::uint32_t>(member) + 1; };
  return code(what) << 24 | code(result) << 16 | code(accumulator) << 8 | (op ? code(*op) : 0);
}

inline constexpr const char* no_capture_across_ranks = "the ranks cannot wait for each other's totals";

class UPSWEEP_API collective_call {
 public:
  collective_call(const char* function, const transport& ranks) : function_(function), ranks_(ranks) {}

  /// Calls `body` on every rank. It must call one of the next four functions, once. If it throws on any rank,
  /// this throws on all: that exception where it arose, and elsewhere one that names the rank and repeats it.
  void run(const std::function<void()>& body);

  /// The frontier where the shard starts, counted from the last head before it.
  packed_frontier frontier_before(const shard& own) { return exchange(own, false); }

  /// The frontier at the end of the whole array. That of an exact shard has one block at most.
  packed_frontier frontier_after_all(const shard& own) { return exchange(own, true); }

  shard_place place(std::uint64_t size);

  /// For a caller that sends its own messages. Checks that the ranks agree, and returns the `word` of each.
  std::vector<std::uint64_t> gather(const shard& own, std::uint64_t word);

  /// After `gather`: calls `step`, and throws on every rank if it throws on any.
  void confirm(const std::function<void()>& step);

  /// After `gather`. No rank may skip one, even if it has failed.
  void all_to_all(const void* sent, std::span<const std::size_t> sent_bytes, void* received,
                  std::span<const std::size_t> received_bytes, bool on_gpu = false);

  [[nodiscard]] const transport& ranks() const { return ranks_; }

 private:
  class protocol;
  enum class stage : std::uint8_t { unopened, open, closed };

  packed_frontier exchange(const shard& own, bool is_reduction);

  const char* function_;
  transport ranks_;
  stage stage_ = stage::unopened;
};

}  // namespace detail
}  // namespace upsweep
