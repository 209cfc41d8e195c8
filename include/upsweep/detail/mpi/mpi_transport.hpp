// The seam to MPI. It is compiled with the caller's <mpi.h>, so the library itself suits any implementation.
#pragma once

#include <mpi.h>

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "upsweep/detail/abi/shards.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

class mpi_transport {
 public:
  /// Throws std::invalid_argument unless MPI is running and `comm` is one group of ranks. It is collective.
  mpi_transport(const char* function, MPI_Comm comm) : function_(function) {
    if (ask(MPI_Initialized) == 0 || ask(MPI_Finalized) != 0)
      fail(function, "MPI is not running; call this between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL) fail(function, "the communicator is MPI_COMM_NULL");
    static const int key = process_wide_key(make_key);
    if (ask(MPI_Comm_get_attr, comm, key, static_cast<void*>(&own_)) == 0) own_ = attach_duplicate(comm, key);
  }

  /// It refers to this object.
  [[nodiscard]] transport functions() const {
    return {reinterpret_cast<std::intptr_t>(this), own_->rank, own_->size, exchange};
  }

 private:
  /// On a duplicate of the communicator, our messages never meet the program's. It is an attribute of the
  /// original, and is freed with that.
  struct duplicate {
    MPI_Comm comm;
    int rank;
    int size;
  };

  static int make_key() {
    int key = MPI_KEYVAL_INVALID;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, release, &key, nullptr);
    return key;
  }

  static int release(MPI_Comm /*original*/, int /*key*/, void* attribute, void* /*state*/) {
    const std::unique_ptr<duplicate> own(static_cast<duplicate*>(attribute));
    int has_ended = 0;
    MPI_Finalized(&has_ended);
    return has_ended != 0 ? MPI_SUCCESS : MPI_Comm_free(&own->comm);
  }

  duplicate* attach_duplicate(MPI_Comm comm, int key) const {
    if (ask(MPI_Comm_test_inter, comm) != 0)
      fail(function_, "the communicator is an intercommunicator, whose ranks have no one order");
    auto own = std::make_unique<duplicate>(
        duplicate{MPI_COMM_NULL, ask(MPI_Comm_rank, comm), ask(MPI_Comm_size, comm)});
    check(MPI_Comm_split(comm, 0, 0, &own->comm));  // MPI_Comm_dup would copy the program's attributes
    check(MPI_Comm_set_attr(comm, key, own.get()));
    return own.release();
  }

  /// Only a communicator whose errors return gets this far.
  void check(int code) const {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    fail<std::runtime_error>(function_, "MPI failed: %s", text.data());
  }

  int ask(auto query, auto... arguments) const {
    int answer = 0;
    check(query(arguments..., &answer));
    return answer;
  }

  static int exchange(std::intptr_t context, const void* sent, int bytes, int to, void* received, int room,
                      int from) {
    const auto& self = *reinterpret_cast<const mpi_transport*>(context);  // NOLINT(performance-no-int-to-ptr)
    self.check(MPI_Sendrecv(sent, bytes, MPI_BYTE, bytes != 0 ? to : MPI_PROC_NULL, 0, received, room,
                            MPI_BYTE, room != 0 ? from : MPI_PROC_NULL, 0, self.own_->comm,
                            MPI_STATUS_IGNORE));
    return 0;
  }

  const char* function_;
  duplicate* own_ = nullptr;
};

}  // namespace upsweep::detail
