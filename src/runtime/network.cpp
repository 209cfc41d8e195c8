#include "runtime/network.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <stdexcept>
#include <utility>
#include <vector>

#include "runtime/host_scratch.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

// A butterfly, among a power of two of *seats*. Each of the first few has two neighbouring ranks, of which
// the higher speaks for both: 6 ranks sit as (0 1) (2 3) (4) (5).
const std::byte* network::all_reduce(message_buffers buffers, const message_rules& rules) const {
  if (link_.exchange == nullptr) return merge_copies(buffers, rules, false);
  auto& [own, spare, room] = buffers;
  const int rank = link_.rank;
  const auto seats = static_cast<int>(std::bit_floor(static_cast<unsigned>(link_.size)));
  const int pairs = link_.size - seats;
  const bool is_paired = rank < 2 * pairs;
  if (is_paired && rank % 2 == 0) {
    exchange({own, rules.size_of(own)}, rank + 1, {spare, room}, rank + 1);
    return spare;
  }

  if (is_paired) {
    exchange({}, 0, {spare, room}, rank - 1);
    rules.merge(spare, own);
  }
  const int seat = is_paired ? rank / 2 : rank - pairs;
  for (int distance = 1; distance < seats; distance *= 2) {
    const int other_seat = seat ^ distance;
    const int other = other_seat < pairs ? 2 * other_seat + 1 : other_seat + pairs;
    exchange({own, rules.size_of(own)}, other, {spare, room}, other);
    if (other > rank) std::swap(own, spare);
    rules.merge(spare, own);
  }
  if (is_paired) exchange({own, rules.size_of(own)}, rank - 1, {}, 0);
  return own;
}

// The messages move up by one rank, and then ranks 1 and above scan them by doubling the distance.
const std::byte* network::exclusive_scan(message_buffers buffers, const message_rules& rules) const {
  if (link_.exchange == nullptr) return merge_copies(buffers, rules, true);
  const int rank = link_.rank;
  const int above = link_.size - 1 - rank;
  const auto pass_up = [&](int distance, const std::byte* sent, std::byte* received, bool receives) {
    exchange({sent, distance <= above ? rules.size_of(sent) : 0}, rank + distance,
             {received, receives ? buffers.room : 0}, rank - distance);
  };
  pass_up(1, buffers.own, buffers.spare, rank > 0);
  if (rank == 0) return nullptr;
  for (int distance = 1; distance <= above || distance < rank; distance *= 2) {
    pass_up(distance, buffers.spare, buffers.own, distance < rank);
    if (distance < rank) rules.merge(buffers.own, buffers.spare);
  }
  return buffers.spare;
}

void network::all_to_all(const void* sent, const std::size_t* sent_bytes, void* received,
                         const std::size_t* received_bytes, bool on_gpu) const {
  if (transport::of_all* const given = on_gpu ? link_.all_to_all_on_gpu : link_.all_to_all) {
    if (const int code = given(link_.context, sent, sent_bytes, received, received_bytes); code != 0)
      fail<std::runtime_error>(function_, "a message between the ranks failed with code %d", code);
    return;
  }

  // In step s, each rank sends to the one that is s above it.
  const int rank = link_.rank;
  const int size = link_.size;
  std::size_t sent_at = std::reduce(sent_bytes, sent_bytes + rank);
  std::size_t received_at = std::reduce(received_bytes, received_bytes + rank);
  const auto* const out = static_cast<const std::byte*>(sent);
  auto* const in = static_cast<std::byte*>(received);
  std::copy_n(out + sent_at, sent_bytes[rank], in + received_at);
  for (int step = 1, to = rank, from = rank; step < size; ++step) {
    sent_at = to + 1 < size ? sent_at + sent_bytes[to] : 0;
    to = (to + 1) % size;
    if (from == 0) received_at = std::reduce(received_bytes, received_bytes + size);
    from = (from + size - 1) % size;
    received_at -= received_bytes[from];
    exchange({out + sent_at, sent_bytes[to]}, to, {in + received_at, received_bytes[from]}, from);
  }
}

void network::exchange(std::span<const std::byte> sent, int to, std::span<std::byte> received,
                       int from) const {
  if (sent.empty() && received.empty()) return;
  const int code = link_.exchange(link_.context, sent.data(), static_cast<int>(sent.size()), to,
                                  received.data(), static_cast<int>(received.size()), from);
  if (code != 0) {
    fail<std::runtime_error>(function_, "an exchange with rank %d failed with code %d",
                             received.empty() ? to : from, code);
  }
}

// Sends the message, filled up to its room, to every rank that needs it, and merges all that arrive.
const std::byte* network::merge_copies(message_buffers buffers, const message_rules& rules,
                                       bool is_scan) const {
  const auto [own, spare, room] = buffers;
  const auto size = static_cast<std::size_t>(link_.size);
  const auto rank = static_cast<std::size_t>(link_.rank);
  const host_scratch<std::byte> copies(function_, 2 * size * room);
  std::vector<std::size_t> parts(2 * size, room);  // those sent, and those received
  if (is_scan) {
    std::fill_n(parts.data(), rank + 1, 0);
    std::fill_n(parts.data() + size + rank, size - rank, 0);
  }
  std::fill(own + rules.size_of(own), own + room, std::byte{});
  for (std::size_t i = 0; i < size; ++i) std::memcpy(copies.data() + i * room, own, room);
  std::byte* last = copies.data() + size * room;
  all_to_all(copies.data(), parts.data(), last, parts.data() + size);
  const std::size_t arrived = is_scan ? rank : size;
  if (arrived == 0) return nullptr;
  for (std::size_t i = 1; i < arrived; ++i, last += room) rules.merge(last, last + room);
  std::memcpy(spare, last, room);
  return spare;
}

int process_wide_key(int (*make)()) {
  static const int key = [make] {
    // MPI will call back into the module that made the key, so that must never be unloaded.
    if (Dl_info maker; dladdr(reinterpret_cast<void*>(make), &maker) != 0)
      (void)dlopen(maker.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    return make();
  }();
  return key;
}

}  // namespace upsweep::detail
