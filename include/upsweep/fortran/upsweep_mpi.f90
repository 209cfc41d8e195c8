! Ranks for the module upsweep, from an MPI communicator. Compile this file after upsweep.F90, with your own MPI.
!
!     type(upsweep_policy) :: world
!     call upsweep_ranks_from_mpi(MPI_COMM_WORLD, world%ranks)
!     total = upsweep_sum(x, world)
!     call upsweep_ranks_free(world%ranks)
module upsweep_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use upsweep_binding
  implicit none
  private
  public :: upsweep_ranks_from_mpi, upsweep_ranks_free

  !> Makes the ranks of `comm`, which is an integer of `use mpi` or a type(MPI_Comm). All of them call it, and later
  !> upsweep_ranks_free. It duplicates the communicator, so the library's messages never meet the program's.
  interface upsweep_ranks_from_mpi
    module procedure from_comm, from_integer
  end interface

  type, bind(c) :: c_transport
    integer(c_int) :: rank, size
    integer(c_intptr_t) :: context
    type(c_funptr) :: exchange, release
    integer(c_int64_t) :: reserved(8) = 0
  end type

  interface
    integer(c_int) function c_ranks_create(transport, ranks) bind(c, name="upsweep_ranks_create")
      import
      type(c_transport), intent(in) :: transport
      type(c_ptr), intent(out) :: ranks
    end function

    subroutine c_ranks_free(ranks) bind(c, name="upsweep_ranks_free")
      import
      type(c_ptr), value :: ranks
    end subroutine
  end interface

contains

  subroutine from_comm(comm, ranks, stat)
    type(MPI_Comm), intent(in) :: comm
    type(upsweep_ranks), intent(out) :: ranks
    integer, intent(out), optional :: stat
    type(MPI_Comm) :: own
    logical :: has_started, has_ended, is_inter
    integer :: error, own_rank, own_size
    integer(c_int) :: status

    call MPI_Initialized(has_started)
    call MPI_Finalized(has_ended)
    if (.not. has_started .or. has_ended) then
      call fail(upsweep_invalid_argument, "MPI is not running; call this between MPI_Init and MPI_Finalize")
      return
    else if (comm == MPI_COMM_NULL) then
      call fail(upsweep_invalid_argument, "the communicator is MPI_COMM_NULL")
      return
    end if
    call MPI_Comm_test_inter(comm, is_inter)
    if (is_inter) then
      call fail(upsweep_invalid_argument, "the communicator is an intercommunicator, whose ranks have no one order")
      return
    end if
    call MPI_Comm_split(comm, 0, 0, own, error)  ! MPI_Comm_dup would copy the program's attributes
    if (error /= MPI_SUCCESS) then
      call fail(upsweep_runtime_error, "MPI could not duplicate the communicator")
      return
    end if

    call MPI_Comm_rank(own, own_rank)
    call MPI_Comm_size(own, own_size)
    status = c_ranks_create(c_transport(own_rank, own_size, own%MPI_VAL, c_funloc(exchange), c_funloc(release)), &
                            ranks%handle)
    if (status /= upsweep_ok) call MPI_Comm_free(own)
    call finish(status, stat)
  contains
    subroutine fail(failure, cause)
      integer, intent(in) :: failure
      character(*), intent(in) :: cause
      call finish(c_set_error(int(failure, c_int), "upsweep_ranks_from_mpi"//c_null_char, cause//c_null_char), stat)
    end subroutine
  end subroutine

  subroutine from_integer(comm, ranks, stat)
    integer, intent(in) :: comm
    type(upsweep_ranks), intent(out) :: ranks
    integer, intent(out), optional :: stat
    call from_comm(MPI_Comm(comm), ranks, stat)
  end subroutine

  !> Every rank calls it. The policy that held them then has no ranks.
  subroutine upsweep_ranks_free(ranks)
    type(upsweep_ranks), intent(inout) :: ranks
    call c_ranks_free(ranks%handle)
    ranks = upsweep_ranks()
  end subroutine

  ! The functions of the transport. Its context is the communicator's integer.

  integer(c_int) function exchange(comm, sent, sent_bytes, to, received, received_bytes, from) bind(c, name="")
    integer(c_intptr_t), value :: comm
    integer(c_int), value :: sent_bytes, to, received_bytes, from
    integer(c_int8_t), intent(in) :: sent(sent_bytes)
    integer(c_int8_t), intent(inout) :: received(received_bytes)
    integer :: error
    call MPI_Sendrecv(sent, int(sent_bytes), MPI_BYTE, merge(int(to), MPI_PROC_NULL, sent_bytes /= 0), 0, &
                      received, int(received_bytes), MPI_BYTE, merge(int(from), MPI_PROC_NULL, received_bytes /= 0), 0, &
                      MPI_Comm(int(comm)), MPI_STATUS_IGNORE, error)
    exchange = error
  end function

  subroutine release(comm) bind(c, name="")
    integer(c_intptr_t), value :: comm
    type(MPI_Comm) :: own
    logical :: has_ended
    call MPI_Finalized(has_ended)
    own = MPI_Comm(int(comm))
    if (.not. has_ended) call MPI_Comm_free(own)
  end subroutine
end module
