// Prints the byte offset at which each line of a text file starts, as `grep -b ''` would.
//
// An exclusive scan of "is this byte a newline?" gives each newline its rank, which is the place of
// the next line's offset in the result.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <span>
#include <system_error>
#include <vector>

#include "upsweep/upsweep.hpp"

namespace up = upsweep;

namespace {

/// The offsets just past each newline of `text`.
std::vector<std::size_t> line_ends(std::span<const char> text) {
  const auto is_newline = [](char byte) { return byte == '\n' ? 1U : 0U; };
  std::vector<unsigned> rank(text.size());
  up::transform_exclusive_scan(up::par, text, rank, 0U, up::plus{}, is_newline);

  std::vector<std::size_t> ends(rank.back() + is_newline(text.back()));
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\n') ends[rank[i]] = i + 1;
  }
  return ends;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: line_offsets FILE\n";
    return 2;
  }
  std::ios::sync_with_stdio(false);
  std::ifstream file(argv[1], std::ios::binary);
  std::vector<char> block(std::size_t{4} << 20);
  std::uint64_t size = 0;
  std::uint64_t line = 0;  // where the line being read starts
  while (const std::streamsize count = file.read(block.data(), std::ssize(block)).gcount()) {
    for (const std::size_t end : line_ends({block.data(), static_cast<std::size_t>(count)})) {
      std::cout << line << '\n';
      line = size + end;
    }
    size += static_cast<std::uint64_t>(count);
  }
  if (!file.eof()) {
    std::cerr << "line_offsets: cannot read " << argv[1] << ": " << std::generic_category().message(errno)
              << '\n';
    return 1;
  }
  if (line < size) std::cout << line << '\n';  // a last line without a newline
  return std::cout.flush() ? 0 : 1;
}
