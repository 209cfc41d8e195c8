// The GPU entry points of a build without CUDA. Programs link either way, and learn why at run time.

#include <cstddef>

#include "algorithms/recurrence/recurrence_plan.hpp"
#include "recipes/list.hpp"
#include "upsweep/detail/abi/gpu_runtime.hpp"
#include "upsweep/detail/abi/select_job.hpp"
#include "upsweep/detail/abi/softmax_job.hpp"
#include "upsweep/detail/abi/sort_job.hpp"
#include "upsweep/error.hpp"

namespace upsweep {
namespace detail {
namespace {

[[noreturn]] void absent(const char* function) {
  fail<gpu_error>(function, "could not find a GPU: this build of upsweep has no CUDA back end");
}

}  // namespace

void gpu_scan(const gpu_job& job, opcode /*op*/, emit /*what*/) { absent(job.function); }
void gpu_dot_product(const gpu_job& job, any_input /*factors*/) { absent(job.function); }
void gpu_adjacent_difference(const gpu_job& job) { absent(job.function); }
void gpu_scan_lines(const line_job& job, const gpu& /*policy*/, const builtin_operands& /*operands*/,
                    opcode /*op*/) {
  absent(job.function);
}
void gpu_map_reduce(const line_job& job, const gpu& /*policy*/, const builtin_operands& /*operands*/,
                    map_reduce /*kind*/) {
  absent(job.function);
}
void execute(const gpu_call& call, const select_job& /*job*/) { absent(call.function); }
void execute(const gpu_call& call, const softmax_job& /*job*/) { absent(call.function); }
void execute(const gpu_call& call, const quantize_job& /*job*/) { absent(call.function); }
void execute(const gpu_call& call, const sort_job& /*job*/) { absent(call.function); }
void execute(const gpu_call& call, const recurrence_job& /*job*/) { absent(call.function); }
void sum_up(const gpu_call& call, const recurrence_job& /*job*/, std::span<const item_run> /*blocks*/,
            std::byte* /*totals*/) {
  absent(call.function);
}
void resume(const gpu_call& call, const recurrence_job& /*job*/, const packed_frontier& /*before*/) {
  absent(call.function);
}

template <class Job>
void execute(const gpu_call& call, const Job& /*job*/) {
  absent(call.function);
}

UPSWEEP_INSTANTIATE_RECIPES(gpu_call);

gpu_device current_gpu(const char* function) { absent(function); }
int exchange_current_gpu(const char* function, int /*index*/) { absent(function); }
bool is_capturing(const char* function, const gpu& /*policy*/) { absent(function); }
void use_hopper_features(bool /*enabled*/) {}
void require_gpu_access(const char* function, const char* /*argument*/, const void* /*address*/) {
  absent(function);
}
void require_no_capture(const char* function, const gpu& /*policy*/, const char* /*consequence*/) {
  absent(function);
}

gpu_scratch::gpu_scratch(const char* function, const gpu& policy, std::size_t bytes)
    : function_(function), policy_(policy), bytes_(bytes) {
  absent(function);
}

gpu_scratch::~gpu_scratch() = default;

void gpu_scratch::clear() const { absent(function_); }

void copy_and_wait(const char* function, const gpu& /*policy*/, void* /*to*/, const void* /*from*/,
                   std::size_t /*bytes*/) {
  absent(function);
}

}  // namespace detail

void synchronize(const gpu& /*policy*/) { detail::absent("synchronize"); }
bool gpu_available() noexcept { return false; }

}  // namespace upsweep
