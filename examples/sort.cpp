// Finds the two best tokens in each row of a batch of scores.

#include <cstddef>
#include <iostream>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

int main() {
  constexpr std::size_t rows = 2;
  constexpr std::size_t tokens = 4;
  const std::vector scores{0.1F, 2.5F, -1.0F, 2.5F, 9.0F, 0.0F, 3.0F, 4.0F};
  std::vector<int> ranking(scores.size());
  up::argsort(up::par, up::view(scores.data(), {rows, tokens}), up::view(ranking.data(), {rows, tokens}),
              up::sort_order{.descending = true});
  for (std::size_t row = 0; row < rows; ++row)
    std::cout << "row " << row << ": " << ranking[row * tokens] << ' ' << ranking[row * tokens + 1] << '\n';
}
