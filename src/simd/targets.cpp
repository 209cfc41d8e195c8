#include "simd/targets.hpp"

#include <cstdint>
#include <string_view>
#include <vector>

#include "hwy/targets.h"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

const std::vector<std::int64_t>& present_targets() {
  static const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  return targets;
}

}  // namespace

std::vector<std::string_view> simd_targets() {
  std::vector<std::string_view> names;
  for (const std::int64_t target : present_targets()) names.emplace_back(hwy::TargetName(target));
  return names;
}

void use_simd_target(std::string_view name) {
  for (const std::int64_t target : present_targets()) {
    if (name == hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  fail("use_simd_target", "this machine has no target %.*s", static_cast<int>(name.size()), name.data());
}

}  // namespace upsweep::detail
