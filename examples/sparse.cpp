// Turns a list of entries into a CSR matrix, and packs words into one buffer.

#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

int main() {
  const std::vector rows{2, 0, 2, 0};
  const std::vector columns{1, 3, 0, 0};
  const std::vector values{1.5, 2.5, 3.5, 4.5};
  std::vector<int> indptr(3 + 1);
  std::vector<int> indices(4);
  std::vector<double> data(4);
  up::coo_to_csr(up::par, rows, columns, values, 4, indptr, indices, data);

  std::vector<double> row_sums(3);
  up::segmented_reduce(up::par, data, row_sums, up::by_offsets(indptr));
  std::cout << "row sums: " << row_sums[0] << ' ' << row_sums[1] << ' ' << row_sums[2] << '\n';

  const std::string_view padded = "up......sweep...";
  std::string packed(7, ' ');
  std::vector<int> offsets(2 + 1);
  up::pack(padded, std::vector{0, 8}, std::vector{2, 5}, packed, offsets);
  std::cout << packed << ", the second from " << offsets[1] << '\n';
}
