! The procedures of the module upsweep, for one type. upsweep.F90 includes this once for each.
!
! Arrays have any rank up to 8, and an output may be the input. As with `sum`, pass a section x(:n) of an array of
! assumed size. A whole x(*) is refused, but gfortran presents a whole x(0:*) as empty. It cannot tell x(*) from
! an empty array whose last upper bound is 2 below the lower one, such as x(2:0), so that is refused too.
!
! These arguments are optional:
!
!   op          upsweep_op_sum, which is the default, or another of those constants.
!   dim         The dimension to go along. Without it, the array is one line in array element order.
!   initial     What comes before each line or segment.
!   offsets     Segment i is x(offsets(i) + 1 : offsets(i + 1)), and has the bits that it would have alone.
!   reverse     Go from the last item to the first.
!   sequential  Combine in the order of a plain loop, in place of the canonical tree.
!   policy      The threads and the ranks. Across ranks, the array is their shards, joined along `dim`.
!   stat        Receives upsweep_ok or a failure. Without it, a failure stops the program.
!
! upsweep.h says which of them go together.

  use, intrinsic :: iso_c_binding
  use upsweep_binding
  implicit none
  private
  integer, parameter :: code = ITEM_CODE

  !> out(i) = initial op x(1) op ... op x(i).
  public :: upsweep_inclusive_scan
  interface upsweep_inclusive_scan
    module procedure inclusive_scan
  end interface

  !> The same without x(i). So out(1) is `initial`, or else the total of no items.
  public :: upsweep_exclusive_scan
  interface upsweep_exclusive_scan
    module procedure exclusive_scan
  end interface

  !> The total of each line or segment. `out` has the shape of sum(x, dim), or an item for each segment.
  public :: upsweep_reduce
  interface upsweep_reduce
    module procedure reduce_lines
  end interface

  !> A function in the place of sum(x).
  public :: upsweep_sum
  interface upsweep_sum
    module procedure sum_of_all
  end interface

#ifdef IS_INEXACT
  !> h(t) = a(t) * h(t - 1) + b(t), for reals and complex numbers. `a` and `b` are repeated along the trailing
  !> dimensions that they lack, so either may be a scalar. Without `initial`, h(1) = b(1).
  public :: upsweep_linear_recurrence
  interface upsweep_linear_recurrence
    module procedure linear_recurrence
  end interface
#endif

#if defined(IS_INEXACT) && defined(IS_ORDERED)
  !> out = sum(x * y, dim), for reals. With `dim`, `y` is repeated likewise, so x(n, k), y(n) and dim=1 give k dot
  !> products.
  public :: upsweep_dot
  interface upsweep_dot
    module procedure dot_of_lines
  end interface

  !> A function in the place of dot_product(x, y) or sum(x * y), for reals.
  public :: upsweep_dot_product
  interface upsweep_dot_product
    module procedure dot_of_all
  end interface
#endif

#ifdef IS_ORDERED
  !> Sorts integers or reals in place, along the first dimension. It is stable, and puts NaNs above infinity.
  public :: upsweep_sort
  interface upsweep_sort
    module procedure sort
  end interface

  !> The indices along the first dimension, from 1, that would sort the keys.
  public :: upsweep_argsort
  interface upsweep_argsort
    module procedure argsort
  end interface
#endif

  !> out(1:count) = pack(x, mask), for vectors. It fails if `out` is too short.
  public :: upsweep_copy_if
  interface upsweep_copy_if
    module procedure copy_if
  end interface

contains

  ! These take a pointer, since gfortran otherwise takes an empty expression for an array of assumed size.

  type(c_array) function array_of(x)
    ITEM, intent(in), pointer :: x(..)
    array_of = c_array_of(x, code, shape(x, c_int64_t), .false.)
  end function

  type(c_array) function lines_of(x, dim)
    ITEM, intent(in), pointer :: x(..)
    integer, intent(in), optional :: dim
    lines_of = c_array_of(x, code, shape(x, c_int64_t), .not. present(dim))
  end function

  subroutine inclusive_scan(x, out, op, dim, initial, offsets, reverse, sequential, policy, stat)
    ITEM, intent(in), contiguous, target :: x(..)
    ITEM, intent(inout), contiguous, target :: out(..)
    integer, intent(in), optional :: op, dim
    ITEM, intent(in), target, optional :: initial
    integer, intent(in), contiguous, target, optional :: offsets(:)
    logical, intent(in), optional :: reverse, sequential
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    integer(c_int) :: status
    status = c_inclusive_scan(policy, lines_of(x, dim), lines_of(out, dim), op_or_sum(op), &
                              options_of(rank(x), code, dim, initial, offsets, reverse, sequential))
    call finish_along(status, dim, rank(x), stat)
  end subroutine

  subroutine exclusive_scan(x, out, op, dim, initial, offsets, reverse, sequential, policy, stat)
    ITEM, intent(in), contiguous, target :: x(..)
    ITEM, intent(inout), contiguous, target :: out(..)
    integer, intent(in), optional :: op, dim
    ITEM, intent(in), target, optional :: initial
    integer, intent(in), contiguous, target, optional :: offsets(:)
    logical, intent(in), optional :: reverse, sequential
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    integer(c_int) :: status
    status = c_exclusive_scan(policy, lines_of(x, dim), lines_of(out, dim), op_or_sum(op), &
                              options_of(rank(x), code, dim, initial, offsets, reverse, sequential))
    call finish_along(status, dim, rank(x), stat)
  end subroutine

  subroutine reduce_lines(x, out, op, dim, initial, offsets, reverse, sequential, policy, stat)
    ITEM, intent(in), contiguous, target :: x(..)
    ITEM, intent(inout), contiguous, target :: out(..)
    integer, intent(in), optional :: op, dim
    ITEM, intent(in), target, optional :: initial
    integer, intent(in), contiguous, target, optional :: offsets(:)
    logical, intent(in), optional :: reverse, sequential
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    integer(c_int) :: status
    status = c_reduce(policy, lines_of(x, dim), array_of(out), op_or_sum(op), &
                      options_of(rank(x), code, dim, initial, offsets, reverse, sequential))
    call finish_along(status, dim, rank(x), stat)
  end subroutine

  function sum_of_all(x, policy, stat) result(total)
    ITEM, intent(in), contiguous, target :: x(..)
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    ITEM, target :: total
    total = 0
    call reduce_lines(x, total, policy=policy, stat=stat)
  end function

#ifdef IS_INEXACT
  subroutine linear_recurrence(a, b, h, dim, initial, offsets, reverse, sequential, policy, stat)
    ITEM, intent(in), contiguous, target :: a(..), b(..)
    ITEM, intent(inout), contiguous, target :: h(..)
    integer, intent(in), optional :: dim
    ITEM, intent(in), target, optional :: initial
    integer, intent(in), contiguous, target, optional :: offsets(:)
    logical, intent(in), optional :: reverse, sequential
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    integer(c_int) :: status
    status = c_linear_recurrence(policy, lines_of(a, dim), lines_of(b, dim), lines_of(h, dim), &
                                 options_of(rank(h), code, dim, initial, offsets, reverse, sequential))
    call finish_along(status, dim, rank(h), stat)
  end subroutine
#endif

#if defined(IS_INEXACT) && defined(IS_ORDERED)
  subroutine dot_of_lines(x, y, out, dim, policy, stat)
    ITEM, intent(in), contiguous, target :: x(..), y(..)
    ITEM, intent(inout), contiguous, target :: out(..)
    integer, intent(in), optional :: dim
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    type(c_options) :: options
    integer(c_int) :: status
    logical :: is_misshapen
    options = options_of(rank(x), code, dim)
    is_misshapen = .not. (present(dim) .or. conforms(array_of(y), array_of(x)))
    if (is_misshapen) options%axis = max_ndim  ! so that the library refuses the call on all ranks
    status = c_dot(policy, lines_of(x, dim), lines_of(y, dim), array_of(out), options)
    if (is_misshapen) call set_cause("without dim, y must be a scalar or have the shape of x")
    call finish_along(status, dim, rank(x), stat)
  end subroutine

  function dot_of_all(x, y, policy, stat) result(total)
    ITEM, intent(in), contiguous, target :: x(..), y(..)
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    ITEM, target :: total
    total = 0
    call dot_of_lines(x, y, total, policy=policy, stat=stat)
  end function
#endif

#ifdef IS_ORDERED
  subroutine sort(keys, descending, policy, stat)
    ITEM, intent(inout), contiguous, target :: keys(..)
    logical, intent(in), optional :: descending
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    type(c_options) :: options
    options%axis = -1
    if (present(descending)) options%descending = descending
    call finish(c_sort(policy, array_of(keys), array_of(keys), options), stat)
  end subroutine

  subroutine argsort(keys, indices, descending, policy, stat)
    ITEM, intent(in), contiguous, target :: keys(..)
    integer, intent(inout), contiguous, target :: indices(..)
    logical, intent(in), optional :: descending
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    type(c_options) :: options
    integer(c_int) :: status
    integer, pointer :: all_indices(:)
    options%axis = -1
    if (present(descending)) options%descending = descending
    status = c_argsort(policy, array_of(keys), c_array_of(indices, code_integer, shape(indices, c_int64_t), .false.), &
                       options)
    if (status == upsweep_ok .and. size(indices, kind=c_int64_t) > 0) then
      call c_f_pointer(c_loc(indices), all_indices, [size(indices, kind=c_int64_t)])
      all_indices = all_indices + 1
    end if
    call finish(status, stat)
  end subroutine
#endif

  subroutine copy_if(x, mask, out, count, policy, stat)
    ITEM, intent(in), contiguous, target :: x(:)
    logical, intent(in) :: mask(:)
    ITEM, intent(inout), contiguous, target :: out(:)
    integer(c_int64_t), intent(out) :: count
    type(upsweep_policy), intent(in), optional :: policy
    integer, intent(out), optional :: stat
    logical(c_bool), allocatable, target :: bytes(:)
    allocate (bytes, source=logical(mask, c_bool))
    count = 0
    call finish(c_copy_if(policy, array_of(x), c_array_of(bytes, code_bool, shape(bytes, c_int64_t), .false.), &
                          array_of(out), count, c_options()), stat)
  end subroutine

#undef ITEM
#undef ITEM_CODE
#undef IS_INEXACT
#undef IS_ORDERED
