// Ranks for upsweep.h, from an MPI communicator. This is compiled with the caller's <mpi.h>, so one build of
// the library suits any MPI.
//
//     upsweep_policy world = {0};
//     upsweep_ranks_from_mpi(MPI_COMM_WORLD, &world.ranks);
//     upsweep_dot(&world, UPSWEEP_ARRAY(x, n), UPSWEEP_ARRAY(y, n), UPSWEEP_SCALAR(&dot), NULL);
//     upsweep_ranks_free(world.ranks);
#ifndef UPSWEEP_UPSWEEP_MPI_H
#define UPSWEEP_UPSWEEP_MPI_H

#include <mpi.h>

#include "upsweep/upsweep.h"

// A transport's context is the communicator's Fortran handle, which is an integer in every MPI.

static inline int upsweep_detail_exchange(intptr_t comm, const void* sent, int sent_bytes, int to,
                                          void* received, int received_bytes, int from) {
  return MPI_Sendrecv(sent, sent_bytes, MPI_BYTE, sent_bytes ? to : MPI_PROC_NULL, 0, received,
                      received_bytes, MPI_BYTE, received_bytes ? from : MPI_PROC_NULL, 0,
                      MPI_Comm_f2c((MPI_Fint)comm), MPI_STATUS_IGNORE);
}

static inline void upsweep_detail_release(intptr_t comm) {
  int has_ended = 0;
  MPI_Finalized(&has_ended);
  if (has_ended) return;
  MPI_Comm own = MPI_Comm_f2c((MPI_Fint)comm);
  MPI_Comm_free(&own);
}

/// Why there can be no ranks of `comm`, or null.
static inline const char* upsweep_detail_fault_of(MPI_Comm comm) {
  int has_started = 0;
  int has_ended = 0;
  int is_inter = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (!has_started || has_ended) return "MPI is not running; call this between MPI_Init and MPI_Finalize";
  if (comm == MPI_COMM_NULL) return "the communicator is MPI_COMM_NULL";
  MPI_Comm_test_inter(comm, &is_inter);
  return is_inter ? "the communicator is an intercommunicator, whose ranks have no one order" : NULL;
}

/// Makes the ranks of `comm`, for a policy. All of them call it, and later upsweep_ranks_free. It duplicates
/// the communicator, so the library's messages never meet the program's. If it fails, *ranks is null.
static inline upsweep_status upsweep_ranks_from_mpi(MPI_Comm comm, upsweep_ranks** ranks) {
  const char* const fault = ranks ? upsweep_detail_fault_of(comm) : "ranks is a null pointer";
  if (ranks) *ranks = NULL;
  if (fault) return upsweep_set_error(UPSWEEP_INVALID_ARGUMENT, __func__, fault);

  MPI_Comm own = MPI_COMM_NULL;
  if (MPI_Comm_split(comm, 0, 0, &own) != MPI_SUCCESS)  // MPI_Comm_dup would copy the program's attributes
    return upsweep_set_error(UPSWEEP_RUNTIME_ERROR, __func__, "MPI could not duplicate the communicator");
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(own, &rank);
  MPI_Comm_size(own, &size);
  const intptr_t handle = MPI_Comm_c2f(own);
  upsweep_transport transport = {rank, size, handle, upsweep_detail_exchange, upsweep_detail_release, {0}};
  const upsweep_status status = upsweep_ranks_create(&transport, ranks);
  if (status != UPSWEEP_OK) MPI_Comm_free(&own);
  return status;
}

#endif
