// Counts what a call allocates on the host.
#pragma once

#include <cstddef>
#include <functional>

namespace bench {

/// The bytes that `call` asks of operator new, on any thread.
std::size_t bytes_allocated_by(const std::function<void()>& call);

}  // namespace bench
