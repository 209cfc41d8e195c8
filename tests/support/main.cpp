// Runs the tests once for each code path that this machine has: on the CPU each SIMD target, and on
// the GPU with and without Hopper's features.

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace {

#ifdef UPSWEEP_TEST_GPU

std::vector<std::string_view> code_paths() {
  if (upsweep::gpu_available() && upsweep::detail::current_gpu("gpu").hopper)
    return {"bulk copies", "plain loads", "little shared memory"};
  return {"plain loads", "little shared memory"};
}

void take(std::string_view path) {
  constexpr unsigned turing_bytes = 64 << 10;
  upsweep::detail::use_hopper_features(path == "bulk copies");
  upsweep::detail::use_shared_bytes(path == "little shared memory" ? turing_bytes : ~0U);
}

#else

std::vector<std::string_view> code_paths() {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);  // NOLINT(concurrency-mt-unsafe): no thread has started
  return upsweep::detail::simd_targets();
}

void take(std::string_view path) { upsweep::detail::use_simd_target(path); }

#endif

struct path_switcher : testing::EmptyTestEventListener {
  void OnTestIterationStart(const testing::UnitTest& /*tests*/, int iteration) override {
    const std::string_view path = paths[static_cast<std::size_t>(iteration)];
    std::cout << "Code path: " << path << '\n';
    take(path);
  }

  std::vector<std::string_view> paths = code_paths();
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  auto* switcher = new path_switcher;  // GoogleTest owns it
#ifndef UPSWEEP_TEST_BEST_PATH
  testing::GTEST_FLAG(repeat) = static_cast<int>(switcher->paths.size());
#endif
  testing::UnitTest::GetInstance()->listeners().Append(switcher);
  return RUN_ALL_TESTS();
}
