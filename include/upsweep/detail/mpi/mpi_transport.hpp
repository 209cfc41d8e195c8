// The seam to MPI. It is compiled with the caller's <mpi.h>, so the library itself suits any implementation.
#pragma once

#include <mpi.h>

#include <array>
#include <cstddef>
#include <span>
#include <stdexcept>

#include "upsweep/detail/abi/shards.hpp"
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

  /// MPI gives an operator no state but the datatype, so the merge is an attribute of that.
  static int merge_key() {
    static const int key = [] {
      int created = MPI_KEYVAL_INVALID;
      MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &created, nullptr);
      return created;
    }();
    return key;
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): the signature is MPI's
  static void call_merge(void* earlier, void* later, int* messages, MPI_Datatype* type) {
    if (*messages == 0) return;  // otherwise one
    merge* op = nullptr;
    int found = 0;
    MPI_Type_get_attr(*type, merge_key(), static_cast<void*>(&op), &found);
    (*op)(static_cast<const std::byte*>(earlier), static_cast<std::byte*>(later));
  }

  /// The message is one element of its datatype, so MPI cannot cut it up.
  void reduce_with(auto collective, std::span<const std::byte> own, std::byte* received,
                   const merge& op) const {
    struct handles {
      ~handles() {
        if (in_rank_order != MPI_OP_NULL) MPI_Op_free(&in_rank_order);
        if (message != MPI_DATATYPE_NULL) MPI_Type_free(&message);
      }

      MPI_Datatype message = MPI_DATATYPE_NULL;
      MPI_Op in_rank_order = MPI_OP_NULL;
    } made;
    check(MPI_Type_contiguous(static_cast<int>(own.size()), MPI_BYTE, &made.message));
    check(MPI_Type_commit(&made.message));
    check(MPI_Type_set_attr(made.message, merge_key(), const_cast<merge*>(&op)));
    check(MPI_Op_create(call_merge, /*commute=*/0, &made.in_rank_order));
    check(collective(own.data(), received, 1, made.message, made.in_rank_order, comm_));
  }

  const char* function_;
  MPI_Comm comm_;
};

}  // namespace upsweep::detail
