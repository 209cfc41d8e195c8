// One rank's part in a scan or a reduction with a built-in operator. Values travel in the kernel's type.

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <vector>

#include "algorithms/scan/kernel_fold.hpp"
#include "arrays/plan_lines.hpp"
#include "runtime/dispatch.hpp"
#include "upsweep/detail/abi/shards.hpp"

namespace upsweep::detail {
namespace {

/// A copy of some bytes, where the back end can reach them.
class staged {
 public:
  staged(const call_site& where, std::span<const std::byte> bytes) : on_host_(bytes.begin(), bytes.end()) {
    if (where.is_gpu) on_gpu_.emplace(where.function, where.policy, bytes.size()).write(bytes.data());
  }

  std::byte* data() { return on_gpu_ ? static_cast<std::byte*>(on_gpu_->data()) : on_host_.data(); }
  void read(std::byte* to) const {
    on_gpu_ ? on_gpu_->read(to) : void(std::memcpy(to, on_host_.data(), on_host_.size()));
  }

 private:
  std::vector<std::byte> on_host_;
  std::optional<gpu_scratch> on_gpu_;
};

void sum_up(const call_site& where, const kernel_fold& fold, any_input in, std::span<const item_run> blocks,
            std::byte* totals) {
  staged results(where, {totals, blocks.size() * size_of(fold.kernel)});
  for (std::byte* place = results.data(); const item_run block : blocks) {
    const any_input items{static_cast<const std::byte*>(in.data) + block.first * size_of(in.type), in.type};
    execute(where,
            flat_job{block.count, items, {place, fold.kernel}, emit::total, {fold.op, fold.accumulator}});
    place += size_of(fold.kernel);
  }
  results.read(totals);
}

}  // namespace

void execute(const call_site& where, const scan_job& job, collective_call& ranks) {
  const any_array& in = job.lines.in;
  const emit what = job.lines.what;
  require_readable(where.function, in, job.fold.accumulator);
  require_dense(where, {in, job.lines.out});
  require_tree_order(where.function, job.lines.along, "across ranks");
  plan_lines(where, job.lines, true);
  if (where.is_gpu) require_no_capture(where.function, where.policy, no_capture_across_ranks);

  const kernel_fold fold(where.function, job.fold, what == emit::exclusive);
  const std::size_t value_bytes = size_of(fold.kernel);
  const auto* const init = static_cast<const std::byte*>(fold.start().init);
  const shard own{.size = static_cast<std::size_t>(in.size),
                  .value_bytes = value_bytes,
                  .sum_up = [&](std::span<const item_run> blocks,
                                std::byte* totals) { sum_up(where, fold, in.input(), blocks, totals); },
                  // The CPU gives the GPU's bits, and spares it a round trip.
                  .join =
                      [&](std::byte* pair) {
                        const call_site host{where.function, 1};
                        sum_up(host, fold, {staged(host, {pair, 2 * value_bytes}).data(), fold.kernel},
                               std::array{item_run{0, 2}}, pair);
                      },
                  .kind = shard_kind(job.lines.out.type, job.fold.op, what),
                  .init = {init, init != nullptr ? value_bytes : 0}};
  const packed_frontier from =
      what == emit::total ? ranks.frontier_after_all(own) : ranks.frontier_before(own);
  if (what == emit::total && from.count == 0) plan_lines(where, job.lines, fold.start().of_empty != nullptr);
  fold.visit_kernel([&]<class K>(std::type_identity<K>) {
    staged earlier(where, from.by_level<K>());
    execute(where, flat_job{what == emit::total ? 0 : own.size,
                            in.input(),
                            job.lines.out.output(),
                            what,
                            job.fold,
                            {from.count, earlier.data()}});
  });
}

}  // namespace upsweep::detail
