// The seam to MPI. It is compiled with the caller's <mpi.h>, so the library itself suits any implementation.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <stdexcept>

#include "upsweep/detail/abi/shards.hpp"
#include "upsweep/detail/mpi/message_types.hpp"
#include "upsweep/error.hpp"

namespace upsweep::detail {

class mpi_transport final : public transport {
 public:
  /// Throws std::invalid_argument unless MPI is running and `comm` is one group of ranks.
  mpi_transport(const char* function, MPI_Comm comm) : function_(function), comm_(comm) {
    if (ask(MPI_Initialized) == 0 || ask(MPI_Finalized) != 0)
      fail(function, "MPI is not running; call this between MPI_Init and MPI_Finalize");
    if (comm == MPI_COMM_NULL) fail(function, "the communicator is MPI_COMM_NULL");
    if (ask(MPI_Comm_test_inter, comm) != 0)
      fail(function, "the communicator is an intercommunicator, whose ranks have no one order");
  }

  [[nodiscard]] int rank() const override { return ask(MPI_Comm_rank, comm_); }
  [[nodiscard]] int size() const override { return ask(MPI_Comm_size, comm_); }

  void exclusive_scan(std::span<const std::byte> own, std::byte* received, const merge& op) override {
    reduce_with(MPI_Exscan, own, received, op);
  }

  void all_reduce(std::span<const std::byte> own, std::byte* received, const merge& op) override {
    reduce_with(MPI_Allreduce, own, received, op);
  }

  void broadcast(std::span<std::byte> message, int root) override {
    check(MPI_Bcast(message.data(), static_cast<int>(message.size()), MPI_BYTE, root, comm_));
  }

 private:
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

  /// The message is one element of its datatype, so MPI cannot cut it up.
  void reduce_with(auto collective, std::span<const std::byte> own, std::byte* received,
                   const merge& op) const {
    const message_types::loan type(own.size(), op, [&](int code) { check(code); });
    check(collective(own.data(), received, 1, type->message, type->in_rank_order, comm_));
  }

  const char* function_;
  MPI_Comm comm_;
};

}  // namespace upsweep::detail
