// How time and scratch memory grow with the input, on either back end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "report.hpp"
#include "upsweep/upsweep.hpp"

namespace bench {

inline constexpr std::size_t usual_items = std::size_t{1} << 26;

/// The arrays have 10 * usual_items values. time(calls) gives the time of each call, and
/// scratch(call) the bytes that one takes. A call is given its policy.
template <class Policy, class Time, class Scratch>
void growth_table(const std::string& where, std::span<const float> in, std::span<const std::uint8_t> mask,
                  std::span<float> out, Time time, Scratch scratch) {
  namespace up = upsweep;
  using call = std::function<void(Policy)>;
  const table results(where + " cost of ten times 2^26 floats, over that of 2^26", {"time", "scratch"});
  const auto row = [&](const char* label, const std::function<void(Policy, std::size_t)>& job) {
    const call usual = [&](Policy policy) { job(policy, usual_items); };
    const call tenfold = [&](Policy policy) { job(policy, 10 * usual_items); };
    const std::vector<double> times = time(std::vector{usual, tenfold});
    const auto bytes = static_cast<double>(scratch(usual));
    results.row(label, {times[1] / times[0], bytes != 0 ? static_cast<double>(scratch(tenfold)) / bytes : 0});
  };
  const auto along = [&](int axis) {
    return [=](Policy policy, std::size_t n) {
      up::inclusive_scan_along(policy, up::view(in.data(), {n / 1024, 1024}),
                               up::view(out.data(), {n / 1024, 1024}), axis);
    };
  };
  row("scan", [=](Policy policy, std::size_t n) { up::inclusive_scan(policy, in.first(n), out); });
  row("reduce", [=](Policy policy, std::size_t n) { up::reduce_into(policy, in.first(n), out.data()); });
  row("rows of 1024", along(1));
  row("1024 columns", along(0));
  row("segments by flags", [=](Policy policy, std::size_t n) {
    up::segmented_inclusive_scan(policy, in.first(n), out, up::by_flags(mask.first(n)));
  });
  row("compaction",
      [=](Policy policy, std::size_t n) { up::copy_if(policy, in.first(n), out, mask.first(n)); });
  row("sort", [=](Policy policy, std::size_t n) { up::sort(policy, in.first(n), out.first(n)); });
  row("recurrence", [=](Policy policy, std::size_t n) {
    up::linear_recurrence(policy, in.first(n), in.first(n), out.first(n));
  });
  row("softmax", [=](Policy policy, std::size_t n) { up::softmax(policy, in.first(n), out.first(n)); });
}

}  // namespace bench
