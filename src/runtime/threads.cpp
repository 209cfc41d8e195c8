// The seam to oneTBB.

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>
#include <vector>

#include "hwy/base.h"
#include "hwy/cache_control.h"
#include "upsweep/detail/abi/cpu_runtime.hpp"
#include "upsweep/detail/cpu/cpu_tuning.hpp"

namespace upsweep::detail {
namespace {

// A forked child inherits oneTBB's state without its threads, and perhaps with its locks held. So
// the child leaves oneTBB alone, and starts threads of its own for each call. So does a build with
// ThreadSanitizer, which cannot see how a ready-made oneTBB synchronises.
std::atomic<bool> avoids_tbb = HWY_IS_TSAN != 0;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { avoids_tbb = true; });

template <class Work>
void run_on_new_threads(int threads, Work work) {
  std::vector<std::future<void>> helpers;
  for (int i = 1; i < threads; ++i)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (auto& helper : helpers) helper.get();
}

}  // namespace

int usable_threads(int limit) {
  const int present = avoids_tbb ? static_cast<int>(std::max(1U, std::thread::hardware_concurrency()))
                                 : tbb::this_task_arena::max_concurrency();
  return limit == 0 ? present : std::min(limit, present);
}

void run_workers(int threads, void (*work)(void*), void* context) {
  const auto worker = [=] {
    const ieee_mode mode;
    work(context);
  };
  if (avoids_tbb) {
    run_on_new_threads(threads, worker);
    return;
  }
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
