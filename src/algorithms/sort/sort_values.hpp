// The values that go with the keys of a sort.
#pragma once

#include <cstddef>
#include <cstdint>

#include "arrays/words.hpp"

namespace upsweep::detail {

/// Each value is some words, which move one at a time.
struct value_words {
  value_words(const void* source, const void* target, std::size_t value_bytes)
      : word_bytes(widest_word(value_bytes, source, target)),
        words(static_cast<unsigned>(value_bytes / word_bytes)) {}

  [[nodiscard]] UPSWEEP_HOST_DEVICE unsigned bytes() const { return words * word_bytes; }

  unsigned word_bytes;
  unsigned words;
};

struct sort_values : value_words {
  sort_values(const void* source, void* target, std::size_t value_bytes)
      : value_words(source, target, value_bytes), from(source), to(target) {}

  const void* from;  // null for the index of each key in its row
  void* to;          // null for keys alone
};

}  // namespace upsweep::detail
