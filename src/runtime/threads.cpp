// The seam to oneTBB, and threads of our own for where oneTBB's cannot serve.

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <exception>
#include <latch>
#include <thread>
#include <vector>

#include "hwy/base.h"
#include "hwy/cache_control.h"
#include "runtime/thread_limits.hpp"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

/// Threads that each call work() once. They allocate nothing, and as many start as the system allows.
template <class Work>
class own_threads {
 public:
  /// A `stack_bytes` of 0 asks for the default.
  own_threads(int wanted, Work& work, std::size_t stack_bytes = 0) {
    started_.reserve(static_cast<std::size_t>(wanted));
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes != 0) pthread_attr_setstacksize(&attributes, stack_bytes);
    const auto enter = [](void* context) -> void* { return (*static_cast<Work*>(context))(), nullptr; };
    for (pthread_t thread{}; count() < wanted && pthread_create(&thread, &attributes, enter, &work) == 0;)
      started_.push_back(thread);
    pthread_attr_destroy(&attributes);
  }
  own_threads(const own_threads&) = delete;
  own_threads& operator=(const own_threads&) = delete;
  ~own_threads() {
    for (const pthread_t thread : started_) pthread_join(thread, nullptr);
  }

  [[nodiscard]] int count() const { return static_cast<int>(started_.size()); }

 private:
  std::vector<pthread_t> started_;
};

/// oneTBB ends the process if it cannot start a worker, as near `ulimit -v` or a limit on processes. So we
/// first try as many threads ourselves, each with the address space of a worker's stack and of the heap that
/// glibc gives it.
bool has_room_for_tbb() {
  const int workers = tbb::info::default_concurrency() - 1;
  std::latch counted(1);
  auto wait = [&] { counted.wait(); };
  const own_threads trial(workers, wait, std::size_t{80} << 20);
  counted.count_down();
  return trial.count() == workers;
}

// A forked child inherits oneTBB's state without its threads, and perhaps with its locks held. So the child
// leaves oneTBB alone, and starts threads of its own for each call. So does a process that has no room for
// all the workers, and a build with ThreadSanitizer, which cannot see how a ready-made oneTBB synchronises.
std::atomic<bool> avoids_tbb = HWY_IS_TSAN != 0;
std::atomic<int> known_default_limit = 0;  // until it is first needed

[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] {
  avoids_tbb = true;
  known_default_limit = 0;
});

bool uses_tbb() {
  if (avoids_tbb) return false;
  static const bool has_room = has_room_for_tbb();
  return has_room;
}

template <class Work>
void run_on_own_threads(int threads, Work work) {
  std::atomic_flag has_failed;
  std::exception_ptr failure;
  auto guarded = [&] {
    try {
      work();
    } catch (...) {
      if (!has_failed.test_and_set()) failure = std::current_exception();
    }
  };
  {
    const own_threads helpers(threads - 1, guarded);
    guarded();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

int usable_threads(int limit) {
  const int present = avoids_tbb ? cpus_of_affinity() : tbb::this_task_arena::max_concurrency();
  if (limit != 0) return std::min(limit, present);
  if (!avoids_tbb && present != tbb::info::default_concurrency()) return present;  // the caller's own arena
  if (known_default_limit == 0) known_default_limit = default_thread_limit();
  return std::min(known_default_limit.load(), present);
}

void run_workers(int threads, void (*work)(void*), void* context) {
  const auto worker = [=] {
    const ieee_mode mode;
    work(context);
  };
  if (threads == 1) return worker();
  if (!uses_tbb()) return run_on_own_threads(threads, worker);
  // Both isolations keep a thread that waits inside an operator's own parallel call from picking up
  // one of our workers, which could then wait for a tile further down the same stack.
  tbb::this_task_arena::isolate([&] {
    tbb::task_group_context uncancellable(tbb::task_group_context::isolated);
    tbb::parallel_for(
        0, threads, [&](int) { tbb::this_task_arena::isolate(worker); }, tbb::simple_partitioner{},
        uncancellable);
  });
}

void back_off(unsigned attempts) {
  if (attempts < cpu_tuning::spins_before_yield) {
    hwy::Pause();
  } else {
    std::this_thread::yield();
  }
}

}  // namespace upsweep::detail
