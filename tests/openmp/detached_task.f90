! Constructs that map through temporaries wait for a detached task, and outlive their callers' frames.
program detached_task
  use omp_lib
  implicit none
  integer :: fixed(8), shaped(16), order, i
  integer, allocatable :: grown(:), entered(:)
  integer(omp_event_handle_kind) :: event

  ! Newer libgomps give threads no default device if they start before the first such call.
  if (omp_get_num_devices() == 0) error stop "there is no device"
  fixed = 0
  shaped = 0
  allocate (grown(8), entered(8), source=0)
  !$omp parallel num_threads(2)
  !$omp single
  !$omp task detach(event) depend(out: order)
  order = 1
  !$omp end task
  call enter(entered)
  do i = 1, 3
    call add(fixed, shaped(3:10), grown, entered, [i, 10 * i])
  end do
  call leave(entered)
  call overwrite_the_stack(100)
  if (any(fixed /= 0)) error stop "a region did not wait for the task"
  call omp_fulfill_event(event)
  !$omp end single
  !$omp end parallel
  if (any(fixed /= [0, 6, 6, 6, 0, 0, 0, 0])) error stop "wrong section"
  if (any(shaped(3:10) /= 60) .or. sum(shaped) /= 480) error stop "wrong array of assumed shape"
  if (any(grown /= 3) .or. any(entered /= 6)) error stop "wrong allocatable"

contains

  subroutine enter(values)
    integer :: values(8)
    !$omp target enter data map(to: values) nowait depend(inout: order)
  end subroutine

  subroutine leave(values)
    integer :: values(8)
    !$omp target exit data map(from: values) nowait depend(inout: order)
  end subroutine

  subroutine add(section, assumed, allocated, present, given, absent)
    integer :: section(8), assumed(:), present(8), given(2), terms(2)
    integer, allocatable :: allocated(:)
    integer, optional :: absent(:)
    logical :: is_given
    is_given = given(1) < 0
    terms = given
    !$omp target map(section(2:4), assumed, allocated, present) firstprivate(terms) nowait depend(inout: order)
    section(2:4) = section(2:4) + terms(1)
    assumed = assumed + terms(2)
    allocated(:) = allocated + 1
    present = present + 2
    if (is_given) absent = 0
    !$omp end target
  end subroutine

  recursive subroutine overwrite_the_stack(depth)
    integer, value :: depth
    integer, volatile :: filler(64)
    filler = -1
    if (depth > 0) call overwrite_the_stack(depth - 1)
    filler = -2
  end subroutine
end program
