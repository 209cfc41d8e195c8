#include <bit>
#include <cstdint>
#include <iostream>
#include <upsweep/upsweep.hpp>
#include <vector>

int main() {
  // A plain loop stalls at 2^24, and this program's own arithmetic knows neither subnormals nor NaN.
  std::vector<float> x(1001, 1);
  x[0] = 0x1p24F;
  upsweep::inclusive_scan(upsweep::par, x, x);
  const std::vector<float> tiny(1000, std::bit_cast<float>(1U));
  const float greatest =
      upsweep::maximum{}(x[0], std::bit_cast<float>(0xFFC00000U + static_cast<unsigned>(x.size())));
  const bool right = std::bit_cast<std::uint32_t>(greatest) > 0xFF800000U && x.back() == 16778216.0F &&
                     std::bit_cast<std::uint32_t>(upsweep::reduce(tiny)) == 1000;
  std::cout << (right ? "right" : "wrong") << " bits; GPU: " << upsweep::gpu_available() << '\n';
  return right ? 0 : 1;
}
