! OpenMP from Fortran: allocatable arrays and a reduction.
program fortran_openmp
  use omp_lib
  implicit none
  integer, allocatable :: values(:)
  integer :: i, total
  integer :: columns(100, 8), column
  integer :: narrow(10, 8)
  integer, parameter :: terms(3) = [1, 2, 3]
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

  narrow = 0
  !$omp parallel num_threads(1)
  do column = 1, 8
    call add_to_column(columns, 100, column, terms)
    call add_to_column(narrow, 10, column, terms)
  end do
  !$omp end parallel
  if (sum(columns) /= 5200 .or. any(narrow /= 2)) error stop "nowait regions mixed up their bounds"

  !$omp target map(from: is_host)
  is_host = omp_is_initial_device()
  !$omp end target
  if (is_host) error stop "the region says that it is on the host"

contains

  ! gfortran copies `constants` back too.
  subroutine add_to_column(table, rows, place, constants)
    integer, intent(in) :: rows, place, constants(3)
    integer :: table(rows, 8), row
    !$omp target map(table(:, place:place)) nowait
    do row = 1, rows
      table(row, place) = table(row, place) + constants(2)
    end do
    !$omp end target
  end subroutine
end program
