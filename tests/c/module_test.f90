! The Fortran module, against Fortran's own intrinsics on numbers that add exactly.
program module_test
  use, intrinsic :: iso_fortran_env
  use upsweep
  implicit none

  if (command_argument_count() > 0) print *, upsweep_sum([1.0], upsweep_policy(backend=7))  ! it must stop here
  call every_type_has_its_code()
  call sums_follow_the_tree()
  call dim_is_as_in_sum()
  call sections_are_copied_in_and_out()
  call empty_is_not_assumed_size([1.0, 2.0], 0)
  call options_reach_the_library()
  call recurrences_repeat_their_inputs()
  call sorts_count_from_one()
  call stat_takes_a_failure()

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine every_type_has_its_code()
    real(real64) :: none(0)
    call check(upsweep_sum([-5_int32, 2_int32]) == -3, "int32")
    call check(upsweep_sum([2_int64**40, -1_int64]) == 2_int64**40 - 1, "int64")
    call check(upsweep_sum([0.5_real32, 2.0_real32]) == 2.5, "real32")
    call check(upsweep_sum([0.5_real64, 2.0_real64]) == 2.5, "real64")
    call check(upsweep_sum([(1.0, 2.0), (3.0, 5.0)]) == (4.0, 7.0), "complex32")
    call check(upsweep_sum([(1d0, 2d0), (3d0, 5d0)]) == (4d0, 7d0), "complex64")
    call check(upsweep_dot_product([1.0, 2.0], [3.0, 4.0]) == 11, "a dot product of real32")
    call check(upsweep_sum(none) == 0, "the sum of no items")
    call check(upsweep_dot_product(none, none) == 0, "the dot product of no items")
  end subroutine

  subroutine sums_follow_the_tree()
    real(real32), allocatable :: x(:)
    real(real32) :: total
    allocate (x(2**20), source=1.0)
    x(1:2) = [2.0**24, 0.0]
    call check(upsweep_sum(x, upsweep_policy(backend=upsweep_par, threads=3)) == 2**24 + 2**20 - 2, "the tree")
    call upsweep_reduce(x, total, sequential=.true.)
    call check(total == 2**24, "the sequential order")
  end subroutine

  subroutine dim_is_as_in_sum()
    real(real64) :: x(2, 3, 4), y(2, 3, 4), over_1(3, 4), over_2(2, 4), over_3(2, 3)
    integer :: i
    x = reshape([(mod(i*i, 11), i=1, size(x))], shape(x))
    call upsweep_reduce(x, over_1, dim=1)
    call upsweep_reduce(x, over_2, upsweep_op_max, dim=2)
    call upsweep_reduce(x, over_3, dim=3)
    call check(all(over_1 == sum(x, 1)) .and. all(over_2 == maxval(x, 2)) .and. all(over_3 == sum(x, 3)), "reduce")
    call upsweep_inclusive_scan(x, y, dim=2)
    call check(all([(y(:, i, :) == sum(x(:, :i, :), 2), i=1, 3)]), "a scan along dim 2")
    call upsweep_exclusive_scan(x, y)
    call check(y(1, 2, 1) == sum(x(:, 1, 1)) .and. y(2, 3, 4) == sum(x) - x(2, 3, 4), "a scan of all the items")
    call check(upsweep_dot_product(x, y) == sum(x*y), "a dot product of all the items")
    call upsweep_dot(x(:, :, 1), y(:, 2, 2), over_1(:, 1), dim=1)
    call check(all(over_1(:, 1) == matmul(y(:, 2, 2), x(:, :, 1))), "many dot products")
  end subroutine

  subroutine sections_are_copied_in_and_out()
    integer :: x(4, 4), i
    x = reshape([(i, i=1, 16)], shape(x))
    call check(upsweep_sum(x(2:3, 2:3)) == sum(x(2:3, 2:3)), "the interior")
    call upsweep_inclusive_scan(x(1, 4:1:-1), x(2, :))
    call check(all(x(2, :) == [13, 22, 27, 28]) .and. all(x(3, :) == [3, 7, 11, 15]), "a row")
    call upsweep_sort(x(3, :), descending=.true.)
    call check(all(x(3, :) == [15, 11, 7, 3]), "a sort of a row")
  end subroutine

  subroutine empty_is_not_assumed_size(unsized, n)
    real, intent(in) :: unsized(*)
    integer, intent(in) :: n
    real :: x(5), no_rows(n, 2), no_columns(2, n), totals(2)
    integer :: stat
    x = 1
    call check(upsweep_sum(x(:n)*x(:n)) == 0, "an empty expression")
    call check(upsweep_sum(pack(x, x < 0)) == 0, "an empty pack")
    call check(upsweep_sum(x(1:n:2)) + upsweep_sum(x(5:n)) == 0, "empty sections")
    call upsweep_reduce(2*no_rows, totals, upsweep_op_prod, dim=1)
    call check(all(totals == 1), "no rows")
    call upsweep_reduce(2*no_columns, totals, dim=2)
    call check(all(totals == 0), "no columns")
    call check(upsweep_sum(unsized(:2)) == 3, "a section of an array of assumed size")
    call upsweep_reduce(unsized, totals(1), stat=stat)
    call check(stat == upsweep_invalid_argument, "an array of assumed size")
    call check(index(upsweep_last_error(), "it has an assumed size") > 0, upsweep_last_error())
    call upsweep_reduce(x(2:n), totals(1), stat=stat)
    if (stat /= upsweep_ok) call check(index(upsweep_last_error(), "such as x(2:0)") > 0, upsweep_last_error())
    call check(upsweep_sum(x(2:max(n, 1))) == 0, "the manual's way to write it")
  end subroutine

  subroutine options_reach_the_library()
    integer, parameter :: ops(*) = [upsweep_op_sum, upsweep_op_prod, upsweep_op_min, upsweep_op_max, &
                                    upsweep_op_and, upsweep_op_or, upsweep_op_xor]
    integer :: x(3), totals(size(ops)), i
    real(real64) :: logarithm
    do i = 1, size(ops)
      call upsweep_reduce([3, 5], totals(i), ops(i))
    end do
    call check(all(totals == [8, 15, 3, 5, 1, 7, 6]), "the operators")
    call upsweep_reduce([0d0, 0d0], logarithm, upsweep_op_logsumexp)
    call check(abs(logarithm - log(2d0)) < 1d-15, "logsumexp")
    x = [4, 7, 2]
    call upsweep_exclusive_scan(x, x, initial=10)
    call check(all(x == [10, 14, 21]), "initial, in place")
    call upsweep_inclusive_scan([4, 7, 2], x, reverse=.true.)
    call check(all(x == [13, 9, 2]), "reverse")
    call upsweep_reduce([5, 6, 7], x, offsets=[0, 2, 2, 3])
    call check(all(x == [11, 0, 7]), "offsets")
  end subroutine

  subroutine recurrences_repeat_their_inputs()
    real :: h(4), columns(2, 2)
    complex :: z(2)
    call upsweep_linear_recurrence([2.0, 3.0, 1.0, 0.0], [1.0, 0.0, 5.0, 7.0], h)
    call check(all(h == [1, 3, 8, 7]), "a recurrence")
    call upsweep_linear_recurrence(2.0, [1.0, 3.0], columns, dim=2, initial=10.0)
    call check(all([columns] == [21, 23, 43, 49]), "a recurrence along dim 2")
    call upsweep_linear_recurrence((0.0, 1.0), (1.0, 0.0), z)
    call check(all(z == [(1.0, 0.0), (1.0, 1.0)]), "a complex recurrence")
  end subroutine

  subroutine sorts_count_from_one()
    real :: x(5), kept(5), columns(2, 2)
    integer :: indices(5)
    integer(int64) :: count
    x = [3, 1, 3, -2, 0]
    call upsweep_argsort(x, indices)
    call check(all(indices == [4, 5, 2, 1, 3]), "argsort")
    columns = reshape([4, 3, 2, 1], [2, 2])
    call upsweep_sort(columns)
    call check(all([columns] == [3, 4, 1, 2]), "a sort of each column")
    call upsweep_copy_if(x, x > 0, kept, count)
    call check(count == 3 .and. all(kept(:3) == pack(x, x > 0)), "copy_if")
  end subroutine

  subroutine stat_takes_a_failure()
    real :: x(3), total
    integer :: stat
    integer(int64) :: count
    x = 1
    call upsweep_reduce(x, total, stat=stat)
    call check(stat == upsweep_ok, "success")
    call upsweep_reduce(x, total, dim=2, stat=stat)
    call check(stat == upsweep_invalid_argument, "a bad dim")
    call check(upsweep_last_error() == "upsweep_reduce: dim is 2, but the array has rank 1", upsweep_last_error())
    call upsweep_reduce(x, total, upsweep_op_xor, stat=stat)
    call check(index(upsweep_last_error(), "UPSWEEP_OP_XOR is not defined") > 0, "a bad operator")
    total = upsweep_dot_product(x, x(:2), stat=stat)
    call check(stat == upsweep_invalid_argument, "vectors of two lengths")
    total = upsweep_dot_product(x, x(:1), stat=stat)
    call check(index(upsweep_last_error(), "have the shape of x") > 0, "a vector of one item is not repeated")
    total = upsweep_dot_product(spread(x, 1, 2), spread(x, 2, 2), stat=stat)
    call check(stat == upsweep_invalid_argument, "matrices of one size and two shapes")
    call check(upsweep_dot_product(x, 2.0) == 2*size(x), "a scalar is repeated")
    call upsweep_copy_if([1.0, 2.0], [.true., .true.], x(:1), count, stat=stat)
    call check(stat == upsweep_invalid_argument .and. count == 2, "a short output")
  end subroutine
end program
