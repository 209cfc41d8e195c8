// A load and an output whose element type is chosen at run time, so that one kernel per operator and
// accumulator serves every widening. An array that needs no conversion keeps the fast path.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "upsweep/compiled/gpu.hpp"
#include "upsweep/cuda/engine.cuh"

namespace upsweep::detail {

template <class T>
class any_load {
 public:
  using value_type = T;
  static constexpr unsigned widest_bytes = sizeof(T);
  static constexpr unsigned staged_bytes = sizeof(T);

  explicit any_load(any_input array) : array_(array), converts_(!holds<T>(array.type)) {
    element_types::visit(array.type,
                         [&]<class From>(std::type_identity<From>) { item_bytes_ = sizeof(From); });
  }

  UPSWEEP_DEVICE void prefetch(std::size_t index, unsigned count) const {
    ptx::prefetch(static_cast<const std::byte*>(array_.data) + index * item_bytes_, count * item_bytes_);
  }

  UPSWEEP_DEVICE staged_tile<T> stage(stager& to) const {
    if (!converts_) return {to.copy(static_cast<const T*>(array_.data))};
    T* const tile = to.reserve<T>();
    convert(to, tile, array_);
    return {tile};
  }

 private:
  __device__ __noinline__ static void convert(stager to, T* tile, any_input array) {
    element_types::visit(array.type, [&]<class From>(std::type_identity<From>) {
      if constexpr (builtin_input<From, T>) {
        to.generate(tile, [=](std::int64_t index) { return static_cast<const From*>(array.data)[index]; });
      }
    });
  }

  any_input array_;
  bool converts_;
  unsigned item_bytes_ = 0;
};

template <class T>
class converting_output {
 public:
  static constexpr unsigned widest_bytes = sizeof(T);

  /// `accumulator` says whether the kernel's Ts stand for signed values.
  converting_output(any_output array, dtype accumulator)
      : array_(array), converts_(!holds<T>(array.type)), is_signed_(accumulator != dtype_of<wrapping_t<T>>) {}

  UPSWEEP_DEVICE void put(std::int64_t index, T value) const { convert(array_, index, value, is_signed_); }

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
  using signed_type =
      typename std::conditional_t<std::is_integral_v<T>, std::make_signed<T>, std::type_identity<T>>::type;

  __device__ __noinline__ static void convert(any_output array, std::int64_t index, T value, bool is_signed) {
    element_types::visit(array.type, [&]<class To>(std::type_identity<To>) {
      static_cast<To*>(array.data)[index] =
          is_signed ? static_cast<To>(static_cast<signed_type>(value)) : static_cast<To>(value);
    });
  }

  any_output array_;
  bool converts_;
  bool is_signed_;
};

/// The store of a kernel that only ever reduces.
template <class T>
auto total_store(const gpu_job& job) {
  return scan_store<converting_output<T>, std::integral_constant<emit, emit::total>>{
      {job.output, job.accumulator}, {}};
}

template <class T, class Load, class Op, class Store>
void launch_job(const gpu_job& job, Load load, Op op, Store store) {
  launch_scan(job.function, job.policy, job.count, load, op, store, static_cast<const T*>(job.init),
              job.resume);
}

}  // namespace upsweep::detail
