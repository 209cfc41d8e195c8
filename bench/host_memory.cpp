#include "host_memory.hpp"

#include <malloc.h>

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <new>

namespace {
// Counted only during a measurement, which spares the timed calls a shared cache line.
std::atomic<bool> counting = false;
std::atomic<std::ptrdiff_t> held = 0;
std::atomic<std::ptrdiff_t> peak = 0;

void count(void* block, int sign) {
  if (!counting.load(std::memory_order_relaxed)) return;
  const std::ptrdiff_t now = held += sign * static_cast<std::ptrdiff_t>(malloc_usable_size(block));
  for (std::ptrdiff_t seen = peak; seen < now && !peak.compare_exchange_weak(seen, now);) {
  }
}
}  // namespace

void* operator new(std::size_t bytes) {
  void* block = std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  count(block, 1);
  return block;
}

void operator delete(void* block) noexcept {
  count(block, -1);
  std::free(block);
}

void operator delete(void* block, std::size_t /*bytes*/) noexcept { operator delete(block); }

std::size_t bench::peak_bytes_of(const std::function<void()>& call) {
  held = peak = 0;
  counting = true;
  call();
  counting = false;
  return static_cast<std::size_t>(peak);
}
