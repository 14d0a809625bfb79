! Planted bugs in OpenACC regions, each beside a right use of the same kind.
program planted
  implicit none
  real, allocatable :: a(:)
  real, volatile :: sink
  integer, volatile :: size = 100
  integer :: i, n

  n = size
  allocate(a(2 * n))
  a = 0
  !$acc parallel loop copy(a(1:n))
  do i = 1, n + 1
    a(i) = a(i) + i ! finds out-of-bounds
  end do

  !$acc enter data copyin(a)
  !$acc parallel loop present(a)
  do i = 1, 2 * n
    a(i) = -i
  end do
  sink = a(7) ! finds stale-read
  !$acc update self(a(1:n))
  sink = a(8)
  !$acc exit data copyout(a)
  sink = a(2 * n)
  print *, 'ended well'
end program
