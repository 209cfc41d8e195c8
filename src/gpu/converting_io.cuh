// A load and an output whose element type is chosen at run time, so that one kernel per operator and
// accumulator serves every widening. An array that needs no conversion keeps the fast path. Both serve
// the flat kernel and the one for lines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "runtime/passes.hpp"
#include "upsweep/detail/cuda/launch_scan.cuh"

namespace upsweep::detail {

/// Calls f with an array of Ts, or of the halves that floats are often stored as.
template <class T, class Void, class F>
UPSWEEP_DEVICE bool with_common_array(basic_array<Void> array, bool converts, F f) {
  const auto typed = [&]<class Element>(std::type_identity<Element>) {
    return f(static_cast<std::conditional_t<std::is_const_v<Void>, const Element, Element>*>(array.data));
  };
  if (!converts) return typed(std::type_identity<T>{});
  if constexpr (std::is_same_v<T, float>) {
    if (array.type == dtype_of<float16>) return typed(std::type_identity<float16>{});
    if (array.type == dtype_of<bfloat16>) return typed(std::type_identity<bfloat16>{});
  }
  return false;
}

template <class T>
class any_load {
 public:
  using value_type = T;
  static constexpr unsigned widest_bytes = sizeof(T);
  static constexpr unsigned staged_bytes = sizeof(T);

  explicit any_load(any_input array)
      : array_(array),
        converts_(!holds<T>(array.type)),
        item_bytes_(static_cast<unsigned>(size_of(array.type))) {}

  UPSWEEP_DEVICE bool with_array(auto f) const { return with_common_array<T>(array_, converts_, f); }

  /// The array, if it needs no conversion, and otherwise null.
  [[nodiscard]] UPSWEEP_DEVICE const T* plain() const {
    return converts_ ? nullptr : static_cast<const T*>(array_.data);
  }

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    ptx::prefetch(static_cast<const std::byte*>(array_.data) + index * item_bytes_, count * item_bytes_);
  }

  UPSWEEP_DEVICE staged_tile<T> stage(stager& to) const {
    if (!converts_) return {to.copy(static_cast<const T*>(array_.data))};
    T* const tile = to.reserve<T>();
    to.generate_batches(tile, [&](const auto& indices) { return gather(indices); });
    return {tile};
  }

  template <unsigned N>
  UPSWEEP_DEVICE items<T, N> gather(const items<offset_pair, N>& offsets) const {
    items<const std::byte*, N> addresses;
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      addresses[k] = static_cast<const std::byte*>(array_.data) + offsets[k].first * item_bytes_;
    items<T, N> values;
    element_types::visit(array_.type, [&]<class From>(std::type_identity<From>) {
      if constexpr (std::is_same_v<From, bool>) {  // PyTorch lets any byte but 0 stand for true
#pragma unroll
        for (unsigned k = 0; k < N; ++k) values[k] = convert<T>(*addresses[k] != std::byte{});
      } else if constexpr (builtin_input<From, T>) {
#pragma unroll
        for (unsigned k = 0; k < N; ++k) values[k] = convert<T>(*reinterpret_cast<const From*>(addresses[k]));
      }
    });
    return values;
  }

 private:
  any_input array_;
  bool converts_;
  unsigned item_bytes_;
};

template <class T>
class converting_output {
 public:
  static constexpr unsigned widest_bytes = sizeof(T);

  /// The kernel's Ts stand for values of type `accumulator`, which may be signed, or smaller.
  converting_output(any_output array, dtype accumulator)
      : array_(array), spare_bits_(static_cast<std::uint8_t>(8 * (sizeof(T) - size_of(accumulator)))) {
    converts_ = !holds<T>(array.type) || spare_bits_ != 0;
    element_types::visit(accumulator,
                         [&]<class A>(std::type_identity<A>) { is_signed_ = std::is_signed_v<A>; });
  }

  UPSWEEP_DEVICE bool with_array(auto f) const { return with_common_array<T>(array_, converts_, f); }

  UPSWEEP_DEVICE void put(std::int64_t index, T value) const { put_converted(*this, index, value); }

  UPSWEEP_DEVICE void put(offset_pair offset, T value) const {
    converts_ ? put(offset.first, value) : void(static_cast<T*>(array_.data)[offset.first] = value);
  }

  template <class Share, class Extent>
  UPSWEEP_DEVICE void write(std::int64_t origin, Share share, const items<T, Share::size>& values,
                            const Extent& extent) const {
    if (converts_) {
      put_each(*this, origin, share, values, extent);
    } else {
      iterator_output<T*, T>{static_cast<T*>(array_.data)}.write(origin, share, values, extent);
    }
  }

 private:
  __device__ __noinline__ static void put_converted(converting_output self, std::int64_t index, T value) {
    element_types::visit(self.array_.type, [&]<class To>(std::type_identity<To>) {
      To& target = static_cast<To*>(self.array_.data)[index];
      if constexpr (std::is_integral_v<T>) {
        const T raised = value << self.spare_bits_;
        target = self.is_signed_ ? convert<To>(static_cast<std::make_signed_t<T>>(raised) >> self.spare_bits_)
                                 : convert<To>(raised >> self.spare_bits_);
      } else if constexpr (number_conversion<T, To>) {
        target = convert<To>(value);
      }
    });
  }

  any_output array_;
  std::uint8_t spare_bits_;
  bool converts_;
  bool is_signed_ = false;
};

template <class Output>
using total_store = scan_store<Output, std::integral_constant<emit, emit::total>>;

/// The store of a kernel that only ever reduces.
template <class T>
total_store<converting_output<T>> store_total(const gpu_job& job) {
  return {{job.output, job.accumulator}, {}};
}

template <class T, class Load, class Op, class Store>
void launch_job(const gpu_job& job, Load load, Op op, Store store) {
  launch_scan(job.function, job.policy, job.count, load, op, store, static_cast<const T*>(job.init),
              job.resume, job.rows);
}

/// Whether a job is contiguous rows that suit the flat kernel, which is faster on those that fill its tiles.
inline bool is_long_rows(const line_job& job, std::int64_t least_reduced = gpu_tuning::least_reduced_row) {
  const line_layout& layout = job.layout;
  const bool reduces = job.what == emit::total;
  const std::int64_t least = layout.lines.extent == 1 ? 1
                             : reduces                ? least_reduced
                                                      : gpu_tuning::least_scanned_row;
  return !job.is_segmented() && layout.line_count() == layout.lines.extent && layout.lines.extent != 0 &&
         layout.steps.extent >= least && layout.origin.in.first == 0 && layout.steps.stride.in.first == 1 &&
         (reduces || layout.steps.stride.out.first == 1);
}

/// Queues the job if it is a sum that has a kernel for its element type, and says whether it did.
bool try_typed_sum(const gpu_job& job, emit what);

}  // namespace upsweep::detail
