// The values that go with the keys of a sort.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arrays/words.hpp"

namespace upsweep::detail {

/// Each value is some words, which move one at a time.
struct sort_values {
  sort_values(const void* source, void* target, std::size_t value_bytes)
      : from(source),
        to(target),
        word_bytes(widest_word(value_bytes, source, target)),
        words(static_cast<unsigned>(value_bytes / word_bytes)) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE unsigned bytes() const { return words * word_bytes; }

  const void* from;  // null for the index of each key in its row
  void* to;          // null for keys alone
  unsigned word_bytes;
  unsigned words;
};

}  // namespace upsweep::detail
