// Large buffers on the host.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "upsweep/error.hpp"

namespace upsweep::detail {

/// Values that start unspecified. Throws out_of_memory.
template <class T>
class host_scratch {
 public:
  host_scratch(const char* function, std::size_t count) : items_(new (std::nothrow) T[count]) {
    if (items_ == nullptr)
      fail<out_of_memory>(function, "no memory for %zu bytes of scratch", count * sizeof(T));
#ifdef MADV_HUGEPAGE
    // Faulting in small pages would take a third of a sort's time.
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    void* first = data();
    std::size_t bytes = count * sizeof(T);
    if (bytes >= 4 * huge_page && std::align(huge_page, huge_page, first, bytes) != nullptr)
      (void)madvise(first, bytes / huge_page * huge_page, MADV_HUGEPAGE);
#endif
  }

  [[nodiscard]] T* data() const { return items_.get(); }

 private:
  std::unique_ptr<T[]> items_;
};

/// The first place from there on that starts a line of the cache.
template <class T>
T* aligned_to_cache_line(T* first) {
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(first) % 64 / sizeof(T);
  return first + skipped;
}

}  // namespace upsweep::detail
