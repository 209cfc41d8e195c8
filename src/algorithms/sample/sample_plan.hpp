// A draw whose arguments have been checked, and the arithmetic that gives it one result on every back end.
//
// Weights are integers, which add exactly in any order. All that rounds is here, and is part of the results
// that users store: docs/sampling.md.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include "algorithms/topk/candidates.hpp"
#include "arrays/index_output.hpp"
#include "upsweep/detail/abi/sample_job.hpp"
#include "upsweep/detail/core/elementary.hpp"
#include "upsweep/status.hpp"

namespace upsweep::detail {

inline constexpr float infinite_logit = std::numeric_limits<float>::infinity();
inline constexpr fault no_fault{};  // NOLINT(bugprone-invalid-enum-default-initialization): they start at 1

/// The greatest logit of a row weighs 2 to this power, unless the row is so long that its total could
/// overflow.
inline constexpr int most_weight_bits = 40;

/// The gap at which a weight has rounded to 0, with a margin.
inline constexpr float weightless_gap = -29;

/// The weight of a logit is exp((logit - peak) / temperature) * 2^bits, rounded to an integer.
struct weigher {
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float raw_gap(float logit) const {
    return rounded::mul(rounded::sub(logit, peak), inverse_temperature);
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float gap(float logit) const {
    const float raw = raw_gap(logit);
    return raw > weightless_gap ? raw : weightless_gap;
  }

  /// The weight before its rounding, for a gap in the range of exp_in_range. It is that, times 2^bits.
  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE float real_weight(float of_gap) const {
    const exp_factors<float> factors(of_gap);
    return rounded::mul(factors.series, bits_as<float>(factors.power + lift));
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE static std::uint64_t to_integer(float weight) {
#ifdef __CUDA_ARCH__
    return __float2ull_rn(weight);
#else
    // The sum rounds it, and holds it in its low bits. AVX2 has no such conversion.
    return bits_as<std::uint64_t>(double{weight} + 0x1p52) - bits_as<std::uint64_t>(0x1p52);
#endif
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE UPSWEEP_INLINE std::uint64_t operator()(float logit) const {
    return to_integer(real_weight(gap(logit)));
  }

  float peak;
  float inverse_temperature;
  std::uint32_t lift;  // `bits`, in the place of a float's exponent
};

/// The exact product of a share from 0 to 1 and a total, rounded down and up.
struct share_of_total {
  UPSWEEP_HOST_DEVICE share_of_total(double share, std::uint64_t total) {
    using format = float_format<double>;
    const std::uint64_t bits = bits_as<std::uint64_t>(share) & ~format::sign;
    const std::uint64_t exponent = bits >> format::fraction_bits;
    const uint128 product =
        uint128{bits % format::least_normal + (exponent != 0 ? format::least_normal : 0)} * total;
    const std::uint64_t places = format::bias + format::fraction_bits - exponent;
    const auto shift = static_cast<unsigned>(places < 127 ? places : 127);  // the product has fewer bits
    floor = static_cast<std::uint64_t>(product >> shift);
    ceiling = floor + (uint128{floor} << shift != product ? 1 : 0);
  }

  std::uint64_t floor;
  std::uint64_t ceiling;
};

/// The uniform and the options of one row. The tests are such that a NaN fails.
struct row_rules {
  [[nodiscard]] UPSWEEP_HOST_DEVICE fault fault_of_options() const {
    const bool has_temperature = temperature >= 0 && temperature < infinite_logit;
    const bool has_top_p = top_p > 0 && top_p <= 1;
    const bool has_min_p = min_p >= 0 && min_p <= 1;
    if (!has_temperature) return fault::bad_temperature;
    if (top_k < 1) return fault::bad_top_k;
    if (!has_top_p) return fault::bad_top_p;
    return has_min_p ? no_fault : fault::bad_min_p;
  }

  /// `peak` is the row's greatest logit, in which a NaN counts as +inf.
  [[nodiscard]] UPSWEEP_HOST_DEVICE fault fault_of_row(float peak) const {
    if (peak == infinite_logit) return fault::bad_logit;
    if (peak == -infinite_logit) return fault::nothing_to_draw;
    return uniform >= 0 && uniform < 1 ? fault_of_options() : fault::bad_uniform;
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE std::int64_t kept_by_top_k() const {
    return temperature == 0 ? 1 : top_k;
  }

  /// The limits keep the inverse, and the range of logits that have a weight, far from overflow.
  [[nodiscard]] UPSWEEP_HOST_DEVICE float inverse_temperature() const {
    return rounded::div(1.0F, temperature < 0x1p-64F  ? 0x1p-64F
                              : temperature > 0x1p64F ? 0x1p64F
                                                      : temperature);
  }

  double uniform;
  std::int64_t top_k;
  float temperature;
  float top_p;
  float min_p;
};

/// A row_option, as a kernel takes it.
template <class T>
class option_reader {
 public:
  explicit option_reader(const row_option<T>& option)
      : for_all_(option.for_all), for_each_(option.for_each.input()) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE T operator[](std::int64_t row) const {
    T found = for_all_;
    if (for_each_.data == nullptr) return found;
    element_types::visit(for_each_.type, [&]<class Given>(std::type_identity<Given>) {
      if constexpr (std::is_integral_v<Given> || (real_number<Given> && !std::is_integral_v<T>)) {
        const Given given = static_cast<const Given*>(for_each_.data)[row];
        found = convert<T>(given);
        if constexpr (std::is_integral_v<T> && std::is_same_v<Given, std::uint64_t>)
          found = found < 0 ? no_top_k : found;
      }
    });
    return found;
  }

 private:
  T for_all_;
  any_input for_each_;
};

struct sample_plan {
  [[nodiscard]] UPSWEEP_HOST_DEVICE row_rules rules_of(std::int64_t row) const {
    return {uniforms[row], top_k[row], temperature[row], top_p[row], min_p[row]};
  }

  [[nodiscard]] UPSWEEP_HOST_DEVICE weigher weigher_of(const row_rules& rules, float peak) const {
    return {peak, rules.inverse_temperature(), weight_lift};
  }

  /// What min_p asks of a weight.
  [[nodiscard]] UPSWEEP_HOST_DEVICE std::uint64_t least_weight(const row_rules& rules) const {
    return share_of_total(rules.min_p,
                          std::uint64_t{1} << (weight_lift >> float_format<float>::fraction_bits))
        .ceiling;
  }

  any_input logits;
  std::int64_t rows;
  std::int64_t length;
  std::uint32_t weight_lift;
  option_reader<double> uniforms;
  option_reader<float> temperature;
  option_reader<std::int64_t> top_k;
  option_reader<float> top_p;
  option_reader<float> min_p;
  index_output tokens;
  bool reports_faults;
};

void perform(const cpu_call& call, const sample_plan& plan);
void perform(const gpu_call& call, const sample_plan& plan);

}  // namespace upsweep::detail
