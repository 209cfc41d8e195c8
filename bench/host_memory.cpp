#include "host_memory.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <new>

namespace {
std::atomic<std::size_t> allocated = 0;
}

void* operator new(std::size_t bytes) {
  allocated.fetch_add(bytes, std::memory_order_relaxed);
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

std::size_t bench::bytes_allocated_by(const std::function<void()>& call) {
  const std::size_t before = allocated;
  call();
  return allocated - before;
}
