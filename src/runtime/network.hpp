// The collectives of ranks, made of what their transport has.
//
// MPI's own would need messages of one size, which every rank knows before it has heard from the others. Ours
// are only as long as their contents. That halves a short exchange within a machine, where Open MPI's
// quickest path ends at 256 bytes.
#pragma once

#include <cstddef>
#include <span>

#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail {

/// A kind of message, whose contents tell its size. Neither function throws.
class message_rules {
 public:
  [[nodiscard]] virtual std::size_t size_of(const std::byte* message) const = 0;

  /// Replaces `later` with what both messages say together. It is associative, and does not commute.
  virtual void merge(const std::byte* earlier, std::byte* later) const = 0;

 protected:
  ~message_rules() = default;
};

/// A rank's message, and a second buffer. A collective may spoil both, and leaves its result in either.
struct message_buffers {
  std::byte* own;
  std::byte* spare;
  std::size_t room;  // of each, and the same on every rank
};

/// A function throws if the transport fails.
class network {
 public:
  network(const char* function, const transport& link) : function_(function), link_(link) {}

  /// The merged messages of all the ranks.
  [[nodiscard]] const std::byte* all_reduce(message_buffers buffers, const message_rules& rules) const;

  /// Those of the lower ranks, or null on the first.
  [[nodiscard]] const std::byte* exclusive_scan(message_buffers buffers, const message_rules& rules) const;

  /// As that of the transport.
  void all_to_all(const void* sent, const std::size_t* sent_bytes, void* received,
                  const std::size_t* received_bytes, bool on_gpu = false) const;

 private:
  void exchange(std::span<const std::byte> sent, int to, std::span<std::byte> received, int from) const;
  [[nodiscard]] const std::byte* merge_copies(message_buffers buffers, const message_rules& rules,
                                              bool is_scan) const;

  const char* function_;
  const transport& link_;
};

}  // namespace upsweep::detail
