// Counts what a call allocates on the host.
#pragma once

#include <cstddef>
#include <functional>

namespace bench {

/// The most bytes that `call` holds at once from operator new, on all threads.
std::size_t peak_bytes_of(const std::function<void()>& call);

}  // namespace bench
