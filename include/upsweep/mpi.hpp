// Scans and reductions of an array that is sharded over MPI ranks, with the bits of one whole call however it
// is cut.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "upsweep/detail/mpi/distributed_backend.hpp"
#include "upsweep/detail/mpi/distributed_segments.hpp"
#include "upsweep/detail/mpi/mpi_transport.hpp"
#include "upsweep/upsweep.hpp"  // IWYU pragma: export

namespace upsweep {

/// The array is the shards of the ranks of `comm`, in rank order. Each rank passes its own, which may be
/// empty, and works on it under `local`. Calls are collective, and what fails on one rank throws on all.
template <detail::local_policy Local = sequenced_policy>
class distributed : detail::collective_policy {
 public:
  explicit distributed(MPI_Comm comm, const Local& local = {}) : comm_(comm), local_(local) {}

  [[nodiscard]] MPI_Comm comm() const { return comm_; }
  [[nodiscard]] const Local& local() const { return local_; }

 private:
  MPI_Comm comm_;
  Local local_;
};

/// Given the size of each rank's shard, where this one lies. It is collective.
template <class Local>
shard_place place_of_shard(const distributed<Local>& policy, std::uint64_t size) {
  const detail::mpi_transport ranks("place_of_shard", policy.comm());
  return detail::collective_call("place_of_shard", ranks.functions()).place(size);
}

namespace detail {

/// The overloads that a function has under this policy.
template <class Overloads>
struct sharded {
  static_assert(sizeof(Overloads) == 0,
                "upsweep: this function has no distributed form; docs/distributed.md lists those that have");
};

template <one_of<inclusive_scan_overloads, exclusive_scan_overloads, transform_inclusive_scan_overloads,
                 transform_exclusive_scan_overloads, reduce_overloads, transform_reduce_overloads,
                 segmented_inclusive_scan_overloads, segmented_exclusive_scan_overloads,
                 linear_recurrence_overloads, inclusive_scan_along_overloads,
                 exclusive_scan_along_overloads<false>, reduce_along_overloads>
              Overloads>
struct sharded<Overloads> : Overloads {};

/// Each rank keeps what it selects, and learns where that lies in the whole selection.
template <>
struct sharded<counting_copy_if_overloads> {
  template <indexed_range In, indexed_range Out, class Keep>
  static shard_place call(const auto& backend, In&& in, Out&& out, Keep&& keep) {
    return backend.ranks.place(counting<copy_if_overloads>::call(backend.local, in, out, keep));
  }
};

template <class Overloads, class Local, class... Args,
          class Backend = distributed_backend<decltype(backend_for("", std::declval<Local>()))>,
          class Result = decltype(sharded<Overloads>::call(std::declval<Backend>(), std::declval<Args>()...))>
Result call_on_every_rank(std::type_identity<Overloads> /*function*/, const distributed<Local>& policy,
                          Args&&... arguments) {
  const mpi_transport ranks(Overloads::name, policy.comm());
  collective_call together(Overloads::name, ranks.functions());
  const Backend backend(backend_for(Overloads::name, policy.local()), together);
  const auto call = [&] {
    if constexpr (std::is_same_v<Local, gpu>)
      require_no_capture(Overloads::name, policy.local(), no_capture_across_ranks);
    return sharded<Overloads>::call(backend, std::forward<Args>(arguments)...);
  };
  if constexpr (std::is_void_v<Result>) {
    together.run(call);
  } else {
    std::optional<Result> result;
    together.run([&] { result.emplace(call()); });
    return std::move(*result);
  }
}

}  // namespace detail
}  // namespace upsweep
