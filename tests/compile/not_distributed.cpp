// With -DSORT, a function that would quietly work on each shard alone.

#include <vector>

#include "upsweep/mpi.hpp"

void run(std::vector<int>& x) {
  const upsweep::distributed everywhere{MPI_COMM_WORLD, upsweep::par};
#ifdef SORT
  upsweep::sort(everywhere, x, x);
#else
  upsweep::inclusive_scan(everywhere, x, x);
#endif
}
