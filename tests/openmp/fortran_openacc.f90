! OpenACC from Fortran, on an async queue.
program fortran_openacc
  implicit none
  real, allocatable :: x(:), y(:)
  integer :: i

  allocate(x(5000), y(5000), source=1.0)
  !$acc data copyin(x) copy(y)
  !$acc parallel loop async(3)
  do i = 1, 5000
    x(i) = i
    y(i) = y(i) + 2 * x(i)
  end do
  !$acc wait(3)
  !$acc end data
  if (any(x /= 1)) error stop "the region ran in the host's memory"
  if (any(y /= [(1 + 2 * i, i = 1, 5000)])) error stop "wrong result"
end program
