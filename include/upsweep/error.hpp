// Exceptions. A bad argument is a std::invalid_argument; the classes here cover the rest.
// Every message starts with the function that was called.
#pragma once

#include <new>
#include <stdexcept>
#include <string>

#include "upsweep/detail/core/config.hpp"

namespace upsweep {

/// There is no usable GPU, or CUDA refused a call.
class UPSWEEP_API gpu_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Scratch memory could not be had, on the host or the GPU. Nothing was written.
class UPSWEEP_API out_of_memory : public std::bad_alloc {
 public:
  explicit out_of_memory(const std::string& message) : message_(message) {}
  [[nodiscard]] const char* what() const noexcept override { return message_.what(); }

 private:
  std::runtime_error message_;  // unlike a string, it copies without throwing
};

namespace detail {

/// Throws "upsweep::<function>: <printf-style message>".
template <class Error = std::invalid_argument>
[[noreturn]] UPSWEEP_API __attribute__((format(printf, 2, 3), cold)) void fail(const char* function,
                                                                               const char* format, ...);

}  // namespace detail
}  // namespace upsweep
