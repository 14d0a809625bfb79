! OpenMP from Fortran: allocatable arrays and a reduction.
program fortran_openmp
  use omp_lib
  implicit none
  integer, allocatable :: values(:)
  integer :: i, total
  integer :: columns(100, 8), column
  logical :: is_host

  allocate(values(1000), source=0)
  total = 0
  !$omp target data map(to: values)
  !$omp target teams distribute parallel do reduction(+: total) map(tofrom: total)
  do i = 1, 1000
    values(i) = i
    total = total + i
  end do
  if (any(values /= 0)) error stop "the region ran in the host's memory"
  !$omp target update from(values(10:20))
  !$omp end target data
  if (total /= 500500 .or. sum(values) /= 165) error stop "wrong result"

  do column = 1, 8
    !$omp target map(from: columns(1:100, column)) nowait
    columns(:, column) = column
    !$omp end target
  end do
  !$omp taskwait
  if (any(sum(columns, 1) /= [(100 * i, i = 1, 8)])) error stop "nowait regions mixed up their sections"

  !$omp target map(from: is_host)
  is_host = omp_is_initial_device()
  !$omp end target
  if (is_host) error stop "the region says that it is on the host"
end program
