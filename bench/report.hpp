// The tables that the benchmarks print, and the choice of which to run.
#pragma once

#include <algorithm>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

inline double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

/// The sections named on the command line, or all of them.
class selection {
 public:
  selection(int argc, char** argv) : names_(argv + 1, argv + argc) {}

  [[nodiscard]] bool has(std::string_view name) const {
    return names_.empty() || std::ranges::find(names_, name) != names_.end();
  }

 private:
  std::vector<std::string_view> names_;
};

/// A Markdown table, printed as it is measured.
class table {
 public:
  table(const std::string& title, const std::vector<std::string>& columns) {
    std::printf("\n%s\n\n| %-26s |", title.c_str(), "");
    for (const std::string& column : columns) std::printf(" %9s |", column.c_str());
    std::printf("\n|---|");
    for (const std::string& column : columns) {
      widths_.push_back(std::max(9, static_cast<int>(column.size())));
      std::printf("--:|");
    }
    std::printf("\n");
  }

  /// A zero stands for no measurement.
  void row(const std::string& label, const std::vector<double>& values) const {
    std::printf("| %-26s |", label.c_str());
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i] == 0) {
        std::printf(" %*s |", widths_[i], "");
      } else {
        std::printf(" %*.*f |", widths_[i], values[i] < 2 ? 3 : values[i] < 10 ? 2 : 1, values[i]);
      }
    }
    std::printf("\n");
    (void)std::fflush(stdout);
  }

 private:
  std::vector<int> widths_;
};

inline std::string power_of_two(const char* type, int bits) {
  return std::string(type) + ", 2^" + std::to_string(bits);
}

}  // namespace bench
