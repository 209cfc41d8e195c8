! upsweep for Fortran 2018, over upsweep.h. Compile this file with your program, since each compiler has its own
! kind of module files, and then `use upsweep`. upsweep_procedures.inc documents the procedures.
!
! They are generic over real32, real64, their complex kinds, int32 and int64, and work on the host's memory.
! The library's messages are those of C: they list shapes from the last dimension, and count from 0.

! The structs and functions of upsweep.h, and what the procedures of all types share.
module upsweep_binding
  use, intrinsic :: iso_c_binding
  implicit none

  integer, parameter :: upsweep_ok = 0, upsweep_invalid_argument = 1, upsweep_out_of_memory = 2, &
                        upsweep_runtime_error = 4
  integer, parameter :: upsweep_seq = 0, upsweep_par = 1
  integer, parameter :: upsweep_op_sum = 1, upsweep_op_prod = 2, upsweep_op_min = 3, upsweep_op_max = 4, &
                        upsweep_op_and = 5, upsweep_op_or = 6, upsweep_op_xor = 7, upsweep_op_logsumexp = 8
  integer, parameter :: code_bool = 1, code_int32 = 6, code_int64 = 8, code_real32 = 12, code_real64 = 13, &
                        code_complex32 = 14, code_complex64 = 15
  integer, parameter :: code_integer = merge(code_int64, code_int32, storage_size(0) == 64)
  integer, parameter :: max_ndim = 8

  !> The processes that share an array. The module upsweep_mpi makes them from a communicator.
  type, bind(c) :: upsweep_ranks
    type(c_ptr) :: handle = c_null_ptr
  end type

  !> Where a call runs, as in upsweep_policy(backend=upsweep_par, threads=4). The default is the calling thread.
  type, bind(c) :: upsweep_policy
    integer(c_int) :: backend = upsweep_seq
    integer(c_int) :: threads = 0
    type(c_ptr), private :: stream = c_null_ptr, data_errors = c_null_ptr
    type(upsweep_ranks) :: ranks = upsweep_ranks()
    integer(c_int64_t), private :: reserved(8) = 0
  end type

  type, bind(c) :: c_array
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: code = 0, ndim = 0
    integer(c_int64_t) :: shape(max_ndim) = 0
    type(c_ptr) :: strides = c_null_ptr
  end type

  type, bind(c) :: c_options
    integer(c_int) :: axis = 0
    logical(c_bool) :: reverse = .false., sequential = .false., skip_nan = .false., descending = .false.
    type(c_array) :: initial = c_array(), offsets = c_array(), flags = c_array(), last_state = c_array()
    integer(c_int64_t) :: reserved(32) = 0
  end type

  abstract interface
    integer(c_int) function c_fold(policy, in, out, op, options) bind(c)
      import
      type(upsweep_policy), intent(in), optional :: policy
      type(c_array), value :: in, out
      integer(c_int), value :: op
      type(c_options), intent(in) :: options
    end function

    integer(c_int) function c_of_two(policy, first, second, options) bind(c)
      import
      type(upsweep_policy), intent(in), optional :: policy
      type(c_array), value :: first, second
      type(c_options), intent(in) :: options
    end function

    integer(c_int) function c_of_three(policy, first, second, third, options) bind(c)
      import
      type(upsweep_policy), intent(in), optional :: policy
      type(c_array), value :: first, second, third
      type(c_options), intent(in) :: options
    end function
  end interface

  procedure(c_fold), bind(c, name="upsweep_inclusive_scan") :: c_inclusive_scan
  procedure(c_fold), bind(c, name="upsweep_exclusive_scan") :: c_exclusive_scan
  procedure(c_fold), bind(c, name="upsweep_reduce") :: c_reduce
  procedure(c_of_three), bind(c, name="upsweep_dot") :: c_dot
  procedure(c_of_three), bind(c, name="upsweep_linear_recurrence") :: c_linear_recurrence
  procedure(c_of_two), bind(c, name="upsweep_sort") :: c_sort
  procedure(c_of_two), bind(c, name="upsweep_argsort") :: c_argsort

  interface
    integer(c_int) function c_copy_if(policy, in, mask, out, count, options) bind(c, name="upsweep_copy_if")
      import
      type(upsweep_policy), intent(in), optional :: policy
      type(c_array), value :: in, mask, out
      integer(c_int64_t), intent(inout) :: count
      type(c_options), intent(in) :: options
    end function

    type(c_ptr) function c_last_error() bind(c, name="upsweep_last_error")
      import
    end function

    integer(c_int) function c_set_error(status, procedure_name, cause) bind(c, name="upsweep_set_error")
      import
      integer(c_int), value :: status
      character(kind=c_char), intent(in) :: procedure_name(*), cause(*)
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

contains

  !> The procedure and the cause of this thread's latest failure.
  function upsweep_last_error() result(text)
    character(:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_error(), letters, [c_strlen(c_last_error())])
    text = transfer(letters, repeat(" ", size(letters)))
  end function

  !> Replaces the cause in the last error, and keeps the procedure.
  subroutine set_cause(cause)
    character(*), intent(in) :: cause
    character(:), allocatable :: text
    integer(c_int) :: ignored
    text = upsweep_last_error()
    ignored = c_set_error(0_c_int, text(:index(text, ":") - 1)//c_null_char, cause//c_null_char)
  end subroutine

  !> As with `allocate`, a failure stops the program unless the caller asks for `stat`.
  subroutine finish(status, stat)
    integer(c_int), intent(in) :: status
    integer, intent(out), optional :: stat
    character(:), allocatable :: text
    if (status /= upsweep_ok) then
      text = upsweep_last_error()
      if (index(text, "with a negative extent") /= 0) then  ! see c_array_of
        call set_cause(text(index(text, ":") + 2:)//": it has an assumed size, or is an empty section such as "// &
                       "x(2:0), which gfortran passes in the same way; write x(:n) or x(2:1)")
      end if
    end if
    if (present(stat)) then
      stat = status
    else if (status /= upsweep_ok) then
      text = upsweep_last_error()
      error stop text
    end if
  end subroutine

  !> A contiguous array as C sees it, which is with its dimensions in reverse. gfortran may give an empty array
  !> negative extents. A last one of -1 may mean an assumed size, so it is left for the library to refuse.
  type(c_array) function c_array_of(x, code, extents, is_one_line) result(array)
    type(*), intent(in), target :: x(..)
    integer, intent(in) :: code
    integer(c_int64_t), intent(in) :: extents(:)
    logical, intent(in) :: is_one_line
    integer(c_int64_t) :: reversed(size(extents))
    reversed = max(extents(size(extents):1:-1), 0_c_int64_t)
    array%code = code
    array%ndim = merge(1, size(extents), is_one_line)
    if (is_one_line) then
      array%shape(1) = product(reversed)
    else if (array%ndim <= max_ndim) then
      array%shape(:array%ndim) = reversed
    end if
    if (all(reversed /= 0)) array%data = c_loc(x)
    if (size(extents) > 0) then
      if (extents(size(extents)) == -1) array%shape(1) = -1
    end if
  end function

  !> Whether Fortran would let `operand` stand beside `array` in an expression. A negative extent is left for the library.
  logical function conforms(operand, array)
    type(c_array), intent(in) :: operand, array
    conforms = operand%ndim == 0 .or. min(operand%shape(1), array%shape(1)) < 0 .or. &
               (operand%ndim == array%ndim .and. all(operand%shape == array%shape))
  end function

  !> An absent argument leaves its option at the default.
  type(c_options) function options_of(array_rank, code, dim, initial, offsets, reverse, sequential) result(options)
    integer, intent(in) :: array_rank, code
    integer, intent(in), optional :: dim
    type(*), intent(in), target, optional :: initial(..)
    integer, intent(in), target, optional :: offsets(:)
    logical, intent(in), optional :: reverse, sequential
    ! A bad dim becomes a bad axis, which the library refuses on all ranks.
    if (present(dim)) options%axis = merge(array_rank - dim, array_rank, dim <= array_rank)
    if (present(initial)) options%initial = c_array_of(initial, code, shape(0, c_int64_t), .false.)
    if (present(offsets)) options%offsets = c_array_of(offsets, code_integer, shape(offsets, c_int64_t), .false.)
    if (present(reverse)) options%reverse = reverse
    if (present(sequential)) options%sequential = sequential
  end function

  integer(c_int) function op_or_sum(op)
    integer, intent(in), optional :: op
    op_or_sum = upsweep_op_sum
    if (present(op)) op_or_sum = op
  end function

  !> The same as finish, but it tells of a bad `dim` in Fortran's terms.
  subroutine finish_along(status, dim, array_rank, stat)
    integer(c_int), intent(in) :: status
    integer, intent(in), optional :: dim
    integer, intent(in) :: array_rank
    integer, intent(out), optional :: stat
    character(80) :: cause
    if (present(dim)) then
      if (dim < 1 .or. dim > array_rank) then
        write (cause, "(a, i0, a, i0)") "dim is ", dim, ", but the array has rank ", array_rank
        call set_cause(trim(cause))
      end if
    end if
    call finish(status, stat)
  end subroutine
end module

module upsweep_int32
#define ITEM integer(c_int32_t)
#define ITEM_CODE code_int32
#define IS_ORDERED
#include "upsweep_procedures.inc"
end module

module upsweep_int64
#define ITEM integer(c_int64_t)
#define ITEM_CODE code_int64
#define IS_ORDERED
#include "upsweep_procedures.inc"
end module

module upsweep_real32
#define ITEM real(c_float)
#define ITEM_CODE code_real32
#define IS_INEXACT
#define IS_ORDERED
#include "upsweep_procedures.inc"
end module

module upsweep_real64
#define ITEM real(c_double)
#define ITEM_CODE code_real64
#define IS_INEXACT
#define IS_ORDERED
#include "upsweep_procedures.inc"
end module

module upsweep_complex32
#define ITEM complex(c_float)
#define ITEM_CODE code_complex32
#define IS_INEXACT
#include "upsweep_procedures.inc"
end module

module upsweep_complex64
#define ITEM complex(c_double)
#define ITEM_CODE code_complex64
#define IS_INEXACT
#include "upsweep_procedures.inc"
end module

module upsweep
  use upsweep_binding, only: upsweep_policy, upsweep_ranks, upsweep_seq, upsweep_par, upsweep_last_error, &
                             upsweep_ok, upsweep_invalid_argument, upsweep_out_of_memory, upsweep_runtime_error, &
                             upsweep_op_sum, upsweep_op_prod, upsweep_op_min, upsweep_op_max, &
                             upsweep_op_and, upsweep_op_or, upsweep_op_xor, upsweep_op_logsumexp
  use upsweep_int32
  use upsweep_int64
  use upsweep_real32
  use upsweep_real64
  use upsweep_complex32
  use upsweep_complex64
  implicit none
end module
