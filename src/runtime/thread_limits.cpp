#include "runtime/thread_limits.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <new>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>

#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/core/layout.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {
namespace {

constexpr int unlimited = std::numeric_limits<int>::max();

/// A variable that is not set is empty.
std::string_view variable(const char* name) {
  const char* const value =
      std::getenv(name);  // NOLINT(concurrency-mt-unsafe): as every threading library does
  return value != nullptr ? value : "";
}

/// 0 unless the text is a positive integer, perhaps among spaces.
int count_in(std::string_view text) {
  std::istringstream words{std::string(text)};
  int count = 0;
  return words >> count && (words >> std::ws).eof() ? std::max(count, 0) : 0;
}

int limit_of_variables() {
  if (const std::string_view ours = variable("UPSWEEP_NUM_THREADS"); !ours.empty()) {
    if (const int count = count_in(ours); count != 0) return count;
    fail("par", "UPSWEEP_NUM_THREADS is \"%s\", but must be a positive integer", std::string(ours).c_str());
  }
  // OpenMP's is a list, with the outermost level first. To complain of a bad one is OpenMP's business.
  const std::string_view theirs = variable("OMP_NUM_THREADS");
  const int count = count_in(theirs.substr(0, theirs.find(',')));
  return count != 0 ? count : unlimited;
}

/// Version 2 of control groups has the time and its period in one file, and version 1 in two. With no quota
/// the time is "max" or -1.
int quota_of_group(const std::string& folder, bool is_version_2) {
  std::int64_t time = 0;
  std::int64_t period = 0;
  if (is_version_2) {
    std::ifstream(folder + "/cpu.max") >> time >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> time;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? static_cast<int>(std::min<std::int64_t>(divide_up(time, period), unlimited))
                                : unlimited;
}

}  // namespace

int quota_of_cpus(const char* root) {
  int least = unlimited;
  std::ifstream groups(root + std::string("/proc/self/cgroup"));
  // Each line is number:controllers:path, and version 2 names no controllers.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + ("/sys/fs/cgroup/" + controllers);
    // Every ancestor's quota holds too. A container sees only some of them, with its own at the top.
    for (std::size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      least = std::min(least, quota_of_group(mount + path, controllers.empty()));
    }
  }
  return least != unlimited ? least : 0;
}

int cpus_of_affinity() {
#ifdef CPU_COUNT
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

int default_thread_limit() {
  try {
    const int quota = quota_of_cpus("");
    return std::min(limit_of_variables(), quota != 0 ? quota : unlimited);
  } catch (const std::bad_alloc&) {
    fail<out_of_memory>("par", "no memory for reading the limits of threads");
  }
}

}  // namespace upsweep::detail
