// A thread takes a few items, a block's width apart.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "algorithms/pointwise/pointwise_plan.hpp"
#include "gpu/converting_io.cuh"
#include "upsweep/detail/cuda/divisor.hpp"

namespace upsweep::detail {
namespace {

template <class T>
inline constexpr unsigned thread_items = 32 / sizeof(T);

/// An `Index` of 32 bits is below 2^31.
template <class T, class Index>
class operand_load {
  using extent = std::conditional_t<sizeof(Index) == 4, divisor, Index>;

 public:
  explicit operand_load(const pointwise_operand& operand) : load_(operand.array), rank_(operand.rank) {
    for (int d = 0; d < rank_; ++d)
      extents_[d] = extent(operand.extents[d]), strides_[d] = operand.strides[d];
  }

  template <unsigned N, class IndexOf>
  UPSWEEP_DEVICE items<T, N> gather(IndexOf index_of) const {
    Index rest[N];
    std::int64_t inner[N];
#pragma unroll
    for (unsigned k = 0; k < N; ++k) rest[k] = index_of(k), inner[k] = 0;
#pragma unroll 1
    for (int d = 0; d + 1 < rank_; ++d) {
#pragma unroll
      for (unsigned k = 0; k < N; ++k) {
        inner[k] += static_cast<std::int64_t>(rest[k] % extents_[d]) * strides_[d];
        rest[k] = rest[k] / extents_[d];
      }
    }
    items<offset_pair, N> offsets;
#pragma unroll
    for (unsigned k = 0; k < N; ++k)
      offsets[k].first = inner[k] + static_cast<std::int64_t>(rest[k]) * strides_[rank_ - 1];
    return load_.gather(offsets);
  }

 private:
  any_load<T> load_;
  int rank_;
  extent extents_[most_dimensions]{};
  std::int64_t strides_[most_dimensions]{};
};

template <class T, class Index>
struct pointwise_arrays {
  operand_load<T, Index> x;
  operand_load<T, Index> y;
  operand_load<T, Index> z;
  converting_output<T> out;
};

template <class T, class Index>
__global__ void __launch_bounds__(gpu_tuning::block_threads, gpu_tuning::resident_tiles)
    pointwise_kernel(const __grid_constant__ pointwise_arrays<T, Index> arrays, formula what, bool has_third,
                     Index size) {
  constexpr unsigned count = thread_items<T>;
  const Index first = Index{blockIdx.x} * (count * gpu_tuning::block_threads) + threadIdx.x;
  // Past the end, the last item is written again.
  const auto index_of = [=](unsigned k) { return min(first + k * gpu_tuning::block_threads, size - 1); };
  items<T, count> x = arrays.x.template gather<count>(index_of);
  const items<T, count> y = arrays.y.template gather<count>(index_of);
  items<T, count> z;
  if (has_third) z = arrays.z.template gather<count>(index_of);
  visit_formula<T>(what, [&](auto function) {
#pragma unroll
    for (unsigned k = 0; k < count; ++k) x[k] = function(x[k], y[k], z[k]);
  });
  arrays.out.with_array([&]<class Element>(Element* out) {
#pragma unroll
    for (unsigned k = 0; k < count; ++k) out[index_of(k)] = as<Element>(x[k]);
    return true;
  });
}

template <class T, class Index>
void launch_pointwise(const gpu_call& call, const pointwise_plan& job) {
  const auto load = [&](std::size_t i) { return operand_load<T, Index>(job.operands[i]); };
  const auto blocks =
      static_cast<std::uint64_t>(divide_up(job.size, thread_items<T> * gpu_tuning::block_threads));
  launch(call.function, call.policy, pointwise_kernel<T, Index>, blocks_for(call.function, blocks, 1), 0,
         false, {load(0), load(1), load(2), {job.out, job.accumulator}}, job.what, operands_of(job.what) == 3,
         static_cast<Index>(job.size));
}

}  // namespace

void perform(const gpu_call& call, const pointwise_plan& job) {
  visit_inexact(job.accumulator, [&]<class T>(std::type_identity<T>) {
    job.size >> 31 == 0 ? launch_pointwise<T, unsigned>(call, job)
                        : launch_pointwise<T, std::uint64_t>(call, job);
  });
}

}  // namespace upsweep::detail
