// The map-reduces: both kernels, with a load that lifts the items and a store that splits the nodes.

#include "algorithms/map_reduce/nodes.hpp"

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "gpu/converting_io.cuh"
#include "upsweep/detail/cuda/launch_lines.cuh"

namespace upsweep::detail {

template <class MapReduce>
struct lifting_load {
  using item = typename MapReduce::item;
  using value_type = typename MapReduce::node;
  static constexpr unsigned widest_bytes = sizeof(item);
  static constexpr unsigned staged_bytes = sizeof(item);

  struct lifted_tile {
    template <class Share, class Extent>
    UPSWEEP_DEVICE auto read(Share share, const Extent& extent) const {
      const auto raw = inner.read(share, extent);
      return where_real<value_type>(share, extent,
                                    [&](unsigned i) { return map_reduce.lift(raw[i], origin + share[i]); });
    }

    staged_tile<item> inner;
    MapReduce map_reduce;
    std::int64_t origin;
  };

  UPSWEEP_DEVICE static bool with_array(auto /*f*/) { return false; }
  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const { inner.prefetch(index, count); }
  UPSWEEP_DEVICE lifted_tile stage(stager& to) const { return {inner.stage(to), map_reduce, to.origin()}; }

  template <unsigned N>
  UPSWEEP_DEVICE items<value_type, N> gather(const items<offset_pair, N>& offsets) const {
    const items<item, N> raw = inner.gather(offsets);
    items<value_type, N> nodes;
#pragma unroll
    for (unsigned k = 0; k < N; ++k) nodes[k] = map_reduce.lift(raw[k], offsets[k].second);
    return nodes;
  }

  any_load<item> inner;
  MapReduce map_reduce;
};

template <class MapReduce>
class splitting_output {
  using node = typename MapReduce::node;
  using item = typename MapReduce::item;
  using other = std::conditional_t<MapReduce::is_indexed, std::uint64_t, item>;

 public:
  static constexpr unsigned widest_bytes = sizeof(other);

  splitting_output(const builtin_operands& operands, const MapReduce& map_reduce)
      : first_(operands.output, operands.accumulator),
        second_(operands.second_output,
                MapReduce::is_indexed ? dtype_of<std::int64_t> : operands.accumulator),
        map_reduce_(map_reduce) {}

  UPSWEEP_DEVICE static bool with_array(auto /*f*/) { return false; }

  UPSWEEP_DEVICE void put(offset_pair offset, const node& found) const {
    first_.put(offset_pair{offset.first}, map_reduce_.first(found));
    second_.put(offset_pair{offset.second}, map_reduce_.second(found));
  }

  UPSWEEP_DEVICE void put(std::int64_t index, const node& found) const {
    put(offset_pair{index, index}, found);
  }

  template <class Share, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share, const items<node, Share::size>& found,
                            const Extent& extent) const {
    first_.write(origin, share,
                 where_real<item>(share, extent, [&](unsigned i) { return map_reduce_.first(found[i]); }),
                 extent);
    second_.write(origin, share,
                  where_real<other>(share, extent, [&](unsigned i) { return map_reduce_.second(found[i]); }),
                  extent);
  }

 private:
  converting_output<item> first_;
  converting_output<other> second_;
  MapReduce map_reduce_;
};

void gpu_map_reduce(const line_job& job, const gpu& policy, const builtin_operands& operands,
                    map_reduce kind) {
  if (!operands.needs_output && job.layout.steps.extent == 1) {  // the items need not be read
    const auto bytes =
        static_cast<std::size_t>(job.layout.line_count()) * size_of(operands.second_output.type);
    return check_cuda(job.function, "clear the indices",
                      cudaMemsetAsync(operands.second_output.data, 0, bytes, policy.stream()));
  }
  if (try_axis_map_reduce(job, policy, operands, kind)) return;
  visit_map_reduce(
      kind, operands.accumulator, least_index_wins(job), [&]<class MapReduce>(const MapReduce& chosen) {
        using node = typename MapReduce::node;
        const lifting_load<MapReduce> load{any_load<typename MapReduce::item>(operands.input), chosen};
        const splitting_output<MapReduce> output(operands, chosen);
        const typename MapReduce::join op;
        const node zero{};
        const dimension& rows = job.layout.lines;
        const bool is_dense = job.what == emit::total || job.layout.steps.stride.out.second == 1;
        const bool is_flat =
            rows.extent == 1 || (!MapReduce::is_indexed && rows.stride.out.first == rows.stride.out.second);
        if (is_long_rows(job, gpu_tuning::least_map_reduce_row) && is_flat && is_dense) {
          // Only an extremum has a running form.
          scan_store<
              splitting_output<MapReduce>,
              std::conditional_t<MapReduce::is_indexed, emit, std::integral_constant<emit, emit::total>>>
              store{output, {}};
          if constexpr (MapReduce::is_indexed) store.what = job.what;
          launch_scan(job.function, policy, static_cast<std::size_t>(job.layout.steps.extent), load, op,
                      store, nullptr, {}, {rows.extent, rows.stride.in.first, rows.stride.out.first});
        } else {
          launch_lines<node>(job, policy, load, op, output, {.of_empty = &zero});
        }
      });
}

}  // namespace upsweep::detail
