! An allocatable module array and a common block, both `declare target`.
module fields
  implicit none
  real(8), allocatable :: u(:)
  !$omp declare target(u)
contains
  subroutine advance(i)
    !$omp declare target
    integer, value :: i
    integer :: step, scale
    common /settings/ step, scale
    !$omp declare target(/settings/)
    u(i) = u(i) + step * scale
  end subroutine
end module

program main
  use fields
  implicit none
  integer, parameter :: n = 1000
  integer :: i, round, step, scale, probe(1)
  integer(8) :: address
  real(8) :: other(n)
  common /settings/ step, scale
  !$omp declare target(/settings/)

  probe = 0
  !$omp target map(to: probe)
  probe(1) = 1
  !$omp end target
  print '(a)', merge("shared memory", "own memory   ", probe(1) == 1)

  do round = 1, 2
    allocate(u(round * n), source=1d0)
    address = loc(u)
    step = round
    scale = 3
    !$omp target update to(step, scale)
    !$omp target enter data map(to: u)
    !$omp target teams distribute parallel do
    do i = 1, round * n
      call advance(i)
    end do
    !$omp target update from(u)
    !$omp target exit data map(delete: u)
    ! This may get the memory that the array had.
    !$omp target map(from: other)
    other = -7
    !$omp end target
    if (loc(u) /= address) error stop "the host's array has moved"
    if (any(u /= 1 + 3 * round)) error stop "wrong result"
    ! gfortran does not pass the array's bounds here.
    !$omp target teams distribute map(tofrom: u)
    do i = 1, round * n
      call advance(i)
    end do
    if (any(u /= 1 + 6 * round)) error stop "wrong result of the region's own map"
    deallocate(u)
  end do
end program
