// Scans 2^26 floats on every back end that is present, beside a copy and std::inclusive_scan.

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <future>
#include <numeric>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "upsweep/upsweep.hpp"

#ifdef DEMO_HAS_CUDA
#include <cuda_runtime_api.h>
#endif

namespace up = upsweep;

namespace {

constexpr std::size_t count = std::size_t{1} << 26;
constexpr std::size_t bytes = count * sizeof(float);

/// GB/s read plus written: the median of seven runs.
double speed(const std::function<void()>& run, int calls_per_run = 1) {
  std::array<double, 7> seconds{};
  for (double& elapsed : seconds) {
    const auto start = std::chrono::steady_clock::now();
    run();
    elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(seconds);
  return 2e-9 * bytes * calls_per_run / seconds[3];
}

/// The input is in multiples of 2^-24, so its sums are exact in a double.
double worst_relative_error(const std::vector<float>& in, const std::vector<float>& out) {
  double exact = 0;
  double worst = 0;
  for (std::size_t i = 0; i < count; ++i) {
    exact += in[i];
    if (exact != 0) worst = std::max(worst, std::abs(out[i] - exact) / exact);
  }
  return worst;
}

void report_copy(const char* name, double gigabytes) { std::printf("%-22s %8.1f\n", name, gigabytes); }

/// Returns the digest of `out`, and clears it for the next contender.
std::string report_scan(const char* name, double gigabytes, const std::vector<float>& in,
                        std::vector<float>& out) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(reinterpret_cast<const unsigned char*>(out.data()), bytes, hash.data());
  std::printf("%-22s %8.1f %10.1e   ", name, gigabytes, worst_relative_error(in, out));
  for (std::size_t i = 0; i < 8; ++i) std::printf("%02x", hash[i]);
  std::printf("\n");
  std::ranges::fill(out, 0.0F);
  return {hash.begin(), hash.end()};
}

void copy_on_all_cores(const std::vector<float>& in, std::vector<float>& out) {
  const std::size_t share = count / std::max(1U, std::thread::hardware_concurrency()) + 1;
  std::vector<std::future<float*>> parts;
  for (std::size_t first = 0; first < count; first += share) {
    parts.push_back(std::async(std::launch::async, [&, first] {
      return std::copy_n(&in[first], std::min(share, count - first), &out[first]);
    }));
  }
}

#ifdef DEMO_HAS_CUDA
std::string report_gpu(const std::vector<float>& in, std::vector<float>& out) {
  const auto check = [](cudaError_t status) {
    if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
  };
  const auto gpu_speed = [&](const std::function<void()>& call) {
    constexpr int calls = 20;
    return speed(
        [&] {
          for (int i = 0; i < calls; ++i) call();
          check(cudaDeviceSynchronize());
        },
        calls);
  };
  void* block = nullptr;
  check(cudaMalloc(&block, 2 * bytes));
  auto* const from = static_cast<float*>(block);
  float* const to = from + count;
  check(cudaMemcpy(from, in.data(), bytes, cudaMemcpyHostToDevice));
  report_copy("copy, GPU",
              gpu_speed([&] { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice)); }));
  const double gigabytes = gpu_speed([&] { up::inclusive_scan(up::gpu{}, from, from + count, to); });
  check(cudaMemcpy(out.data(), to, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(block));
  return report_scan("upsweep, gpu", gigabytes, in, out);
}
#endif

}  // namespace

int main() {
  std::mt19937 random(1);
  std::vector<float> in(count);
  std::vector<float> out(count);
  std::ranges::generate(in, [&] { return static_cast<float>(random() >> 8) * 0x1p-24F; });

  std::printf("Inclusive sum of 2^26 floats in [0, 1). Speed counts bytes read plus written.\n\n");
  std::printf("%-22s %8s %10s   %s\n", "", "GB/s", "error", "SHA-256");
  report_scan("std::inclusive_scan", speed([&] { std::inclusive_scan(in.begin(), in.end(), out.begin()); }),
              in, out);
  std::set<std::string> digests;
  report_copy("copy, one core", speed([&] { std::ranges::copy(in, out.begin()); }));
  digests.insert(report_scan("upsweep, seq", speed([&] { up::inclusive_scan(in, out); }), in, out));
  report_copy("copy, all cores", speed([&] { copy_on_all_cores(in, out); }));
  digests.insert(report_scan("upsweep, par", speed([&] { up::inclusive_scan(up::par, in, out); }), in, out));
#ifdef DEMO_HAS_CUDA
  if (up::gpu_available()) digests.insert(report_gpu(in, out));
#endif
  if (!up::gpu_available()) std::printf("%-22s no GPU here\n", "upsweep, gpu");

  std::printf("\n%s\n", digests.size() == 1 ? "Every back end of upsweep gave the same bits."
                                            : "THE BACK ENDS DISAGREE.");
  return digests.size() == 1 ? 0 : 1;
}
