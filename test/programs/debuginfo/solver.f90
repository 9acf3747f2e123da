module state
  implicit none
  integer :: steps = 5
  real(8) :: weights(0:2) = [0.5d0, 1.5d0, 2.5d0]
  integer, allocatable :: table(:, :), unused(:)
  type :: body
    integer :: id
    character(len=4) :: tag
    integer :: cells(-1:1)
    real, allocatable :: path(:)
  end type
contains
  subroutine shaped(grid, row, extra)
    integer, intent(in) :: grid(:, :), row(:)
    integer, intent(in), optional :: extra
    print *, grid, row, present(extra) ! in shaped
  end subroutine

  subroutine move(it)
    type(body), intent(in) :: it
    print *, it%id, it%tag, it%cells, it%path ! in move
  end subroutine
end module

subroutine advance(n, dt, label, times, done)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: dt
  character(len=*), intent(in) :: label
  integer, value :: times
  logical, intent(in) :: done
  print *, n, dt, label, times, done ! in advance
end subroutine

subroutine sized(rows, columns, grid, rest)
  implicit none
  integer, intent(in) :: rows, columns, grid(rows, 0:columns - 1), rest(*)
  print *, grid, rest(2) ! in sized
end subroutine

function twice(x) result(y)
  implicit none
  real(8), intent(in) :: x
  real(8) :: y
  y = 2 * x
end function

function spelled(a, b, c, d, e, scale, word, last) result(text)
  implicit none
  integer, intent(in) :: a, b, c, d, e, last
  real(8), value :: scale
  character(len=*), intent(in) :: word
  character(len=6) :: text
  write (text, '(a, i0)') word, a + b + c + d + e + last + int(scale)
end function

program solver
  use state
  implicit none
  interface
    subroutine advance(n, dt, label, times, done)
      integer, intent(in) :: n
      real(8), intent(in) :: dt
      character(len=*), intent(in) :: label
      integer, value :: times
      logical, intent(in) :: done
    end subroutine
    function spelled(a, b, c, d, e, scale, word, last) result(text)
      integer, intent(in) :: a, b, c, d, e, last
      real(8), value :: scale
      character(len=*), intent(in) :: word
      character(len=6) :: text
    end function
  end interface
  real(8), external :: twice
  integer, target :: grid(2, 3)
  integer, pointer :: backwards(:), nowhere(:), one
  character(len=:), allocatable :: title
  character(len=3) :: names(2)
  complex :: z
  type(body) :: moon
  integer :: shared
  common /block/ shared
  shared = 77
  grid = reshape([11, 21, 12, 22, 13, 23], [2, 3])
  allocate(table(2:3, -1:0))
  table = reshape([1, 2, 3, 4], [2, 2])
  backwards => grid(1, 3:1:-1)
  one => grid(2, 2)
  nullify(nowhere)
  title = "orbit"
  names = ["ab ", "cde"]
  z = (1.5, -2)
  moon = body(3, "luna", [7, 8, 9], [0.25, 0.75])
  call advance(7, 0.25d0, "first", 9, .true.)
  call sized(2, 3, grid, grid)
  call shaped(grid(:, 1:3:2), grid(2, :))
  call shaped(table, backwards, 6)
  call move(moon)
  print *, spelled(1, 2, 3, 4, 5, 6.5d0, "sum", 8)
  print *, twice(1.25d0), title, names, z, one, associated(nowhere), shared, steps, weights ! in solver
end program
