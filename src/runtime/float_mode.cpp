// Floating-point behaviour that must not depend on how the caller was compiled or linked.

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "upsweep/detail/abi/cpu_runtime.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#elif !defined(__aarch64__)
#include <cfenv>
#endif

namespace upsweep::detail {
namespace {

// On each processor, `mode_bits` are the control bits that are all zero in IEEE's default mode.
#if defined(__x86_64__)
constexpr std::uint64_t mode_bits = 0xE040;  // MXCSR: flush to zero, rounding, denormals are zero
std::uint64_t read_control() { return _mm_getcsr(); }
void write_control(std::uint64_t bits) { _mm_setcsr(static_cast<unsigned>(bits)); }
#elif defined(__aarch64__)
constexpr std::uint64_t mode_bits = 0x1C80003;  // FPCR: FZ, rounding, FZ16, AH, FIZ
std::uint64_t read_control() {
  std::uint64_t bits = 0;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void write_control(std::uint64_t bits) { asm volatile("msr fpcr, %0" ::"r"(bits)); }
#else
constexpr std::uint64_t mode_bits = ~std::uint64_t{0};
std::uint64_t read_control() { return static_cast<std::uint64_t>(std::fegetround() ^ FE_TONEAREST); }
void write_control(std::uint64_t bits) { std::fesetround(static_cast<int>(bits) ^ FE_TONEAREST); }
#endif

}  // namespace

ieee_mode::ieee_mode() : saved_(read_control()) {
  if ((saved_ & mode_bits) != 0) write_control(saved_ & ~mode_bits);
}

ieee_mode::~ieee_mode() {
  if ((saved_ & mode_bits) != 0) write_control(read_control() | (saved_ & mode_bits));
}

float sum_in_order(float sum, const float* terms, std::size_t count) {
  return std::accumulate(terms, terms + count, sum);
}
double sum_in_order(double sum, const double* terms, std::size_t count) {
  return std::accumulate(terms, terms + count, sum);
}

}  // namespace upsweep::detail
