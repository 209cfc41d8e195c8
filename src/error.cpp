#include "upsweep/core/error.hpp"

#include <array>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "upsweep/core/status.hpp"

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

void report(const char* function, fault kind, std::uint64_t index) {
  const auto at = static_cast<unsigned long long>(index);
  switch (kind) {
    case fault::offset_outside:
      fail(function, "offsets[%llu] lies outside the input", at);
    case fault::offset_decreases:
      fail(function, "offsets[%llu] is less than the offset before it", at);
    case fault::empty_segment:
      fail(function, "segment %llu is empty, and this operator has no value for that; give an init", at);
    case fault::short_output:
      fail(function, "the output has too few items for %llu segments", at);
  }
  fail(function, "the word holds no error of upsweep's; it must start as zero bytes");
}

}  // namespace upsweep::detail
