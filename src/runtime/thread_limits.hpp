// How many threads the process has been asked to use.
#pragma once

namespace upsweep::detail {

/// The CPUs that the calling thread may run on, and so any thread that it starts.
int cpus_of_affinity();

/// UPSWEEP_NUM_THREADS, or else OMP_NUM_THREADS, within the CPU quota. It is INT_MAX if nothing sets a limit.
/// Throws std::invalid_argument if the first is not a count.
int default_thread_limit();

}  // namespace upsweep::detail
