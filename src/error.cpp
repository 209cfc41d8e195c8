#include "upsweep/core/error.hpp"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <stdexcept>
#include <string>

namespace upsweep::detail {

// C-style, so that the compiler checks each format and no caller instantiates anything.
template <class Error>
// NOLINTNEXTLINE(modernize-avoid-variadic-functions)
void fail(const char* function, const char* format, ...) {
  std::array<char, 512> cause{};
  std::va_list arguments;
  va_start(arguments, format);
  (void)std::vsnprintf(cause.data(), cause.size(), format, arguments);
  va_end(arguments);
  throw Error(std::string("upsweep::") + function + ": " + cause.data());
}

template void fail<std::invalid_argument>(const char*, const char*, ...);
template void fail<gpu_error>(const char*, const char*, ...);
template void fail<out_of_memory>(const char*, const char*, ...);

}  // namespace upsweep::detail
