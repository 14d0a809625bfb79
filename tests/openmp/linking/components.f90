! A `declare target` variable of a derived type, whose pointer only a called routine names.
module state
  implicit none
  type grid
    integer :: step
    real(8), pointer :: cells(:)
  end type
  type(grid) :: mesh
  !$omp declare target(mesh)
contains
  subroutine advance
    !$omp declare target
    mesh%cells = mesh%cells + 1
  end subroutine
end module

program main
  use state
  implicit none
  integer :: probe(1)

  probe = 0
  !$omp target map(to: probe)
  probe(1) = 1
  !$omp end target
  print '(a)', merge("shared memory", "own memory   ", probe(1) == 1)

  allocate(mesh%cells(100), source=1d0)
  !$omp target map(tofrom: mesh%cells)
  call advance
  !$omp end target
  if (any(mesh%cells /= 2)) error stop "wrong result"
end program
