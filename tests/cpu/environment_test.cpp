// The CPU back end among threads, forks, exceptions and odd floating-point modes.

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <limits>
#include <map>
#include <mutex>
#include <new>
#include <random>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "support/backend.hpp"
#include "support/operators.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace {
thread_local bool next_allocation_fails = false;
}

void* operator new(std::size_t bytes) {
  void* block = std::exchange(next_allocation_fails, false) ? nullptr : std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(bytes); }

[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

namespace test::environment_test {
namespace {

class Environment : public testing::Test {
 protected:
  /// Runs both engines and compares them with the definition.
  static bool scans_are_right(up::parallel_policy policy = up::par) {
    static const std::vector<float> floats = random_values<float>((1 << 22) + 777);
    static const std::vector<float> sums = inclusive_by_definition(floats, std::plus<>{});
    std::vector<float> builtin(floats.size());
    std::vector<float> custom(floats.size());
    up::inclusive_scan(policy, floats, builtin);
    up::inclusive_scan(policy, floats, custom, [](float a, float b) { return a + b; });
    return builtin == sums && custom == sums && up::reduce(policy, floats) == sums.back();
  }

  static void in_arena(int threads, const std::function<void()>& body) {
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism,
                                    static_cast<std::size_t>(threads));
    tbb::task_arena(threads).execute(body);
  }

  static void on_one_core(int threads, const std::function<void()>& body) {
    const auto pin_every_thread = [](const cpu_set_t& cores) {
      for (const auto& task : std::filesystem::directory_iterator("/proc/self/task"))
        sched_setaffinity(std::stoi(task.path().filename()), sizeof(cores), &cores);
    };
    cpu_set_t all{};
    cpu_set_t one{};
    ASSERT_EQ(sched_getaffinity(0, sizeof(all), &all), 0);
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    in_arena(threads, [&] {
      EXPECT_TRUE(scans_are_right());  // starts the threads
      pin_every_thread(one);
      body();
      pin_every_thread(all);
    });
  }

  static void expect_in_child(const std::function<bool()>& body) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(body() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
};

TEST_F(Environment, AnyThreadCountGivesTheSameBits) {
  in_arena(7, [] {
    for (const int threads : {1, 2, 3, 7, 100})
      EXPECT_TRUE(scans_are_right(up::par.threads(threads))) << threads;
  });
  EXPECT_THAT([] { (void)up::par.threads(0); }, refuses("par.threads", "count is 0"));
}

TEST_F(Environment, ALambdaIsThreadedUpToTheLimit) {
  const auto threads_seen = [](up::parallel_policy policy, std::size_t awaited) {
    std::mutex guard;
    std::set<std::thread::id> seen;
    std::vector<int> x(1 << 20);
    for (std::size_t i = 5; i < x.size(); i += 4096) x[i] = 1;
    up::transform_inclusive_scan(
        policy, x, x, [](int a, int b) { return a + b; },
        [&](int marked) {
          // A marked item holds its thread back until the others have shown up.
          for (int naps = 0; marked != 0 && naps < 2000; ++naps) {
            if (const std::scoped_lock lock(guard);
                seen.insert(std::this_thread::get_id()), seen.size() >= awaited)
              break;
            usleep(1000);
          }
          return marked;
        });
    return seen.size();
  };
  in_arena(4, [&] {
    EXPECT_EQ(threads_seen(up::par, 4), 4U);
    EXPECT_EQ(threads_seen(up::par.threads(2), 2), 2U);
  });
}

TEST_F(Environment, SixtyFourThreadsShareOneCore) {
  on_one_core(64, [] { EXPECT_TRUE(scans_are_right()); });
}

TEST_F(Environment, ASoakOfConcurrentNestedAndForkedCallersOnOneCore) {
  const std::vector<float> x = random_values<float>(1 << 20);
  const std::vector<float> sums = inclusive_by_definition(x, std::plus<>{});
  const auto is_right = [&](std::size_t count, auto op, auto transform) {
    std::vector<float> out(count);
    up::transform_inclusive_scan(up::par, std::span(x).first(count), out, op, transform);
    return std::equal(out.begin(), out.end(), sums.begin());
  };
  const auto add = [](float a, float b) { return a + b; };
  const auto plain = [&](std::size_t count) { return is_right(count, up::plus{}, std::identity{}); };
  const auto nested = [&](const float& item) {
    return (&item - x.data()) % 200000 != 99999 || plain(300000) ? item : 0;
  };
  on_one_core(64, [&] {
    tbb::task_arena shared(tbb::task_arena::attach{});
    std::vector<std::jthread> callers;
    for (unsigned seed = 1; seed <= 4; ++seed) {
      callers.emplace_back([&, random = std::minstd_rand(seed)]() mutable {
        for (int call = 0; call < 30; ++call) {
          const std::size_t count = random() % x.size();
          shared.execute(
              [&] { EXPECT_TRUE(call % 3 == 0 ? is_right(count, add, nested) : plain(count)) << count; });
          if (call % 10 == 7) expect_in_child([&] { return plain(count); });
        }
      });
    }
  });
}

TEST_F(Environment, CallersMayBeConcurrent) {
  std::vector<std::future<bool>> callers(4);
  for (auto& caller : callers) caller = std::async(std::launch::async, [] { return scans_are_right(); });
  for (auto& caller : callers) EXPECT_TRUE(caller.get());
}

TEST_F(Environment, ATransformMayItselfScanInParallel) {
  in_arena(4, [] {
    std::vector<int> x(1 << 19);
    for (std::size_t i = 0; i < x.size(); i += 1 << 14) x[i] = 1;
    up::transform_inclusive_scan(up::par, x, x, std::plus<>{}, [](int marked) {
      if (marked == 0) return 0;
      std::vector<int> ones(1 << 18, 1);
      return *(up::inclusive_scan(up::par, ones, ones) - 1);
    });
    EXPECT_EQ(x.back(), 32 << 18);
  });
}

TEST_F(Environment, AForkedChildCanScan) {
  ASSERT_TRUE(scans_are_right());
  expect_in_child([] { return scans_are_right(); });
}

TEST_F(Environment, AForkedChildKeepsToItsOwnCores) {
  ASSERT_TRUE(scans_are_right());
  expect_in_child([] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    return sched_setaffinity(0, sizeof(one), &one) == 0 && up::detail::usable_threads(0) == 1 &&
           up::detail::usable_threads(8) == 1;
  });
}

TEST_F(Environment, TheLeastQuotaOfAContainersGroupsCounts) {
  const std::filesystem::path root = testing::TempDir() + "upsweep-groups-" + std::to_string(getpid());
  const auto quota = [&](const std::map<std::string, std::string>& files) {
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories((root / name).parent_path());
      std::ofstream(root / name) << text << '\n';
    }
    const int cpus = up::detail::quota_of_cpus(root.c_str());
    std::filesystem::remove_all(root);
    return cpus;
  };
  EXPECT_EQ(quota({}), 0);
  EXPECT_EQ(quota({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "max 100000"}}), 0);
  EXPECT_EQ(quota({{"proc/self/cgroup", "0::/"}, {"sys/fs/cgroup/cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota({{"proc/self/cgroup", "0::/pod/job"},
                   {"sys/fs/cgroup/pod/cpu.max", "200000 100000"},
                   {"sys/fs/cgroup/pod/job/cpu.max", "800000 100000"}}),
            2);
  EXPECT_EQ(quota({{"proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"}}),
            1);
}

TEST_F(Environment, AnExceptionReachesTheCaller) {
  in_arena(4, [] {
    std::vector<int> out(1 << 20);
    for (const std::size_t at : {0U, 20000U, 500000U, (1U << 20) - 1}) {
      std::vector<int> x(out.size());
      x[at] = 1;
      const auto picky = [](int a, int b = 0) {
        return a + b == 0 ? 0 : throw std::domain_error("not zero");
      };
      EXPECT_THROW(up::inclusive_scan(up::par, x, out, picky), std::domain_error);
      EXPECT_THROW(up::reduce(up::par, x, 0, picky), std::domain_error);
      EXPECT_THROW(up::transform_inclusive_scan(up::par, x, out, std::plus<>{}, picky), std::domain_error);
    }
    EXPECT_TRUE(scans_are_right());
  });
}

TEST_F(Environment, TheRoundingModeIsSetAndRestored) {
  ASSERT_TRUE(scans_are_right());
  std::fesetround(FE_UPWARD);
  bool right = false;
  in_arena(3, [&] { right = scans_are_right(); });  // an arena passes its creator's mode to its workers
  const int after = std::fegetround();
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(right);
  EXPECT_EQ(after, FE_UPWARD);
}

#ifdef __x86_64__
TEST_F(Environment, SubnormalsSurviveFlushToZero) {
  const std::vector<float> tiny(1 << 20, std::numeric_limits<float>::denorm_min());
  const unsigned usual = _mm_getcsr();
  _mm_setcsr(usual | 0x8040U);  // as linking with -ffast-math does
  const float builtin = up::reduce(up::par, tiny);
  const float custom = up::reduce(up::par, tiny, 0.0F, [](float a, float b) { return a + b; });
  const double widened = up::reduce(std::vector<double>{0}, tiny[0]);
  const unsigned after = _mm_getcsr();
  _mm_setcsr(usual);
  EXPECT_EQ(std::bit_cast<std::uint32_t>(builtin), tiny.size());
  EXPECT_EQ(custom, builtin);
  EXPECT_EQ(widened, 0x1p-149);
  EXPECT_EQ(after & 0x8040U, 0x8040U);
}
#endif

TEST_F(Environment, WithoutMemoryNothingIsWritten) {
  in_arena(2, [] {
    const buffer<std::uint32_t> in(1 << 20);
    const buffer<std::uint32_t> out(1 << 20);
    const auto starved = [](auto call) {
      return [call] {
        next_allocation_fails = true;
        call();
      };
    };
    // The first call of a process reads the limits of threads, which allocates too.
    EXPECT_THAT(starved([&] { up::inclusive_scan(up::par, in, out, up::maximum{}); }),
                refuses<up::out_of_memory>("no memory for"));
    up::reduce(up::par, in);
    const auto refusal = refuses<up::out_of_memory>("upsweep::inclusive_scan", "no memory for");
    EXPECT_THAT(starved([&] { up::inclusive_scan(up::par, in, out, up::maximum{}); }), refusal);
    EXPECT_THAT(starved([&] { up::inclusive_scan(up::par, in, out, fingerprint{}); }), refusal);
    EXPECT_TRUE(out.untouched(0, 1 << 20));
  });
}

TEST_F(Environment, WithoutAGpuACallSaysSo) {
  const buffer<float> x(100);
  EXPECT_FALSE(up::gpu_available());
  EXPECT_THAT([&] { up::inclusive_scan(up::gpu{}, x, x); },
              refuses<up::gpu_error>("upsweep::inclusive_scan", "could not find a GPU"));
  EXPECT_THAT([&] { up::reduce(up::gpu{}, x.first(0)); },
              refuses<up::gpu_error>("upsweep::reduce", "could not find a GPU"));
  EXPECT_TRUE(x.untouched(0, 100));
}

}  // namespace
}  // namespace test::environment_test
