! An allocatable module array in OpenACC's `declare create`, with a data region and async queues.
module openacc_fields
  implicit none
  real(8), allocatable :: u(:)
  !$acc declare create(u)
end module

program main
  use openacc
  use openacc_fields
  implicit none
  integer :: i, term, probe(1)
  real(8) :: doubled(1000)

  if (acc_get_property(0, acc_get_device_type(), acc_property_memory) == 0) error stop "there is no device"
  probe = 0
  !$acc serial copyin(probe)
  probe(1) = 1
  !$acc end serial
  print '(a)', merge("shared memory", "own memory   ", probe(1) == 1)

  allocate(u(1000), source=1d0)
  !$acc update device(u)
  !$acc data copyout(doubled)
  do term = 1, 4
    !$acc parallel loop present(u, doubled) async(1)
    do i = 1, 1000
      u(i) = u(i) + term
      doubled(i) = 2 * u(i)
    end do
  end do
  !$acc update self(u) wait(1)
  !$acc end data
  if (any(u /= 11) .or. any(doubled /= 22)) error stop "wrong result"
end program
