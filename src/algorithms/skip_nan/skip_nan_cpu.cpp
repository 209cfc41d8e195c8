// The fold kernels and the column kernels skip NaNs themselves. All else goes to the engine for lines, whose
// load maps items in the cache.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/skip_nan/nan_maps.hpp"
#include "simd/columns/scan_columns.hpp"
#include "simd/convert.hpp"
#include "simd/targets.hpp"  // before any of Highway's headers
#include "upsweep/detail/cpu/boxes.hpp"
#include "upsweep/detail/cpu/prefetch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "algorithms/skip_nan/skip_nan_cpu.cpp"
#include "hwy/foreach_target.h"  // includes this file again for each target
// Only then:
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace upsweep::detail::HWY_NAMESPACE {

template <class Map, class T = typename Map::value, class Mapped = typename Map::mapped>
class nan_io final : public line_io<Mapped> {
  static constexpr std::size_t batch = 256;

 public:
  nan_io(const Map& map, const builtin_operands& operands)
      : map_(map), in_(operands.input, operands.accumulator), out_(operands.output, operands.accumulator) {
    if constexpr (std::is_same_v<T, Mapped>) this->target = out_.dense_at<T>(0, 1);
  }

  void read(const strided_run& run, Mapped* to) const override {
    std::array<T, batch> buffer;
    for_each_batch(run, batch, [&](offset_pair origin, std::int64_t done, std::size_t count) HWY_ATTR {
      const T* const items = in_.leaves(origin.first, run.stride.first, count, buffer.data());
      if (items != buffer.data()) prefetch_ahead(items, count * sizeof(T));
      map_run(map_, items, to + done * run.spacing, run.spacing, count);
    });
  }

  void write(const strided_run& run, const Mapped* from) const override {
    if constexpr (std::is_same_v<T, Mapped>) {
      out_.write(run.origin.first, run.stride.first, run.count, from, run.spacing);
    } else {
      std::array<T, batch> buffer;
      for_each_batch(run, batch, [&](offset_pair origin, std::int64_t done, std::size_t count) HWY_ATTR {
        T* const in_array = out_.dense_at<T>(origin.first, run.stride.first);
        if (in_array != nullptr) prefetch_ahead(in_array, count * sizeof(T));
        unmap_run(map_, from + done * run.spacing, run.spacing,
                  in_array != nullptr ? in_array : buffer.data(), count);
        if (in_array == nullptr) out_.write(origin.first, run.stride.first, count, buffer.data());
      });
    }
  }

 private:
  HWY_FLATTEN static void map_run(const Map map, const T* HWY_RESTRICT from, Mapped* HWY_RESTRICT to,
                                  std::ptrdiff_t spacing, std::size_t count) {
    if (spacing == 1) {
      for (std::size_t i = 0; i < count; ++i) to[i] = map.map(from[i]);
    } else {
      for (std::size_t i = 0; i < count; ++i, to += spacing) *to = map.map(from[i]);
    }
  }

  HWY_FLATTEN static void unmap_run(const Map map, const Mapped* HWY_RESTRICT from, std::ptrdiff_t spacing,
                                    T* HWY_RESTRICT to, std::size_t count) {
    if (spacing == 1) {
      for (std::size_t i = 0; i < count; ++i) to[i] = map.unmap(from[i]);
    } else {
      for (std::size_t i = 0; i < count; ++i, from += spacing) to[i] = map.unmap(*from);
    }
  }

  Map map_;
  converting_array in_;
  converting_array out_;
};

template <class T>
bool try_nan_columns(const nan_plan& job, int threads, const nan_replacer<T>& map) {
  if constexpr (std::is_floating_point_v<T>) {
    const builtin_operands& arrays = job.operands;
    const T identity = job.op == opcode_of<plus> ? identity_of<plus, T> : map.stand_in;
    return job.lines.what != emit::total && !job.lines.leads_with_init &&
           try_scan_columns({.lines = job.lines,
                             .kernel = find_scan_columns(job.op, arrays.accumulator),
                             .accumulator = arrays.accumulator,
                             .first = arrays.input,
                             .second = {},
                             .out = arrays.output,
                             .initial = arrays.start.init != nullptr ? arrays.start.init : &identity,
                             .nan_stand_in = &map.stand_in},
                            threads);
  } else {
    return false;
  }
}

void scan_skipping_nan(const cpu_call& call, const nan_plan& job) {
  visit_nan_map(job, [&]<class Map>(const Map& map, const line_start<void>& start) HWY_ATTR {
    using mapped = typename Map::mapped;
    if constexpr (!std::is_integral_v<mapped>) {
      if (try_nan_columns(job, call.threads, map)) return;
    }
    const nan_io<Map> io(map, job.operands);
    cpu_scan_lines(job.lines, call.threads,
                   {.accumulator = dtype_of<mapped>,
                    .input = {nullptr, dtype_of<mapped>},
                    .output = {nullptr, dtype_of<mapped>},
                    .start = start,
                    .io = static_cast<const line_io<mapped>*>(&io)},
                   map.op);
  });
}

}  // namespace upsweep::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace upsweep::detail {

HWY_EXPORT(scan_skipping_nan);

void perform(const cpu_call& call, const nan_plan& job) {
  const ieee_mode mode;
  if (!try_cpu_fold(job, call.threads)) HWY_DYNAMIC_DISPATCH(scan_skipping_nan)(call, job);
}

}  // namespace upsweep::detail
#endif
