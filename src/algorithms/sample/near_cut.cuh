// What spares a draw all passes over its row but three.
#pragma once

#include <cstdint>

#include "algorithms/sample/row_slice.cuh"

namespace upsweep::detail {

/// The weights that min_p leaves. It tests them before they are rounded, which takes one instruction.
class kept_weigher {
 public:
  UPSWEEP_DEVICE kept_weigher(const weigher& weight, std::uint64_t least)
      : weight_(weight), least_(first_to_round_to(least)) {}

  /// 0 if the logit does not count. One that counts has a gap in range, so this needs no clamp.
  UPSWEEP_DEVICE std::uint64_t operator()(float logit, bool counts) const {
    const float real = weight_.real_weight(weight_.raw_gap(logit));
    return weigher::to_integer(choose(counts && real >= least_, real, 0.0F));
  }

 private:
  /// The least float that rounds to at least that integer, which is a float too.
  UPSWEEP_DEVICE static float first_to_round_to(std::uint64_t weight) {
    const float halfway = __fsub_ru(static_cast<float>(weight), 0.5F);
    return weigher::to_integer(halfway) < weight ? nextafterf(halfway, infinite_logit) : halfway;
  }

  weigher weight_;
  float least_;
};

/// A thread's logits in a range that is known to hold the cut. It reads them from the row until it has listed
/// them in shared memory, with the weight of those above. A thread that has too many tries again on a
/// narrower range.
class logits_near_cut {
 public:
  /// `lists` has `length` floats for each thread.
  UPSWEEP_DEVICE logits_near_cut(row_slice& slice, float* lists, unsigned length, const kept_weigher& weight)
      : slice_(slice), list_(lists + threadIdx.x), length_(length), weight_(weight) {}

  /// From here on, no logit below the range is kept, and all above it are, as far as min_p allows. It always
  /// succeeds for a range of one value.
  UPSWEEP_DEVICE void try_to_list(const logit_range& range) {
    if (is_listed_) return;
    logit_range listed = no_logits();
    const unsigned address = held_address(list_);
    const unsigned step = blockDim.x * sizeof(float);
    count_ = 0;
    weight_above_ = 0;
    slice_.for_each_from(range.low, [&](float logit) {
      const bool is_above = logit > range.high;
      weight_above_ += weight_(logit, is_above);
      if (is_above || logit < range.low) return;
      *ptx::shared_pointer<float>(address + min(count_++, length_ - 1) * step) = logit;
      listed = including(listed, logit);
    });
    is_listed_ = count_ <= length_ || listed.low == listed.high;
  }

  [[nodiscard]] UPSWEEP_DEVICE bool is_listed() const { return is_listed_; }
  [[nodiscard]] UPSWEEP_DEVICE std::uint64_t weight_above() const { return weight_above_; }

  /// Calls visit(logit, how many times it occurs). More logits than the list has room for are all equal.
  template <class Visit>
  UPSWEEP_DEVICE void for_each_listed(Visit visit) const {
    const bool are_equal = count_ > length_;
#pragma unroll 1
    for (unsigned i = 0; i < (are_equal ? 1 : count_); ++i)
      visit(list_[i * blockDim.x], are_equal ? count_ : 1);
  }

  [[nodiscard]] UPSWEEP_DEVICE row_slice& slice() const { return slice_; }

 private:
  row_slice& slice_;
  float* list_;
  unsigned length_;
  kept_weigher weight_;
  bool is_listed_ = false;
  unsigned count_ = 0;
  std::uint64_t weight_above_ = 0;
};

}  // namespace upsweep::detail
