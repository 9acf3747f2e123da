! Statements that work on whole arrays.
program arrays
  integer :: numbers(5), turn, k
  do turn = 1, 3
    numbers = [(k * turn, k = 1, 5)] ! assigned
    call show(numbers, 4 + command_argument_count())
  end do
contains
  subroutine show(values, n)
    integer :: n, values(n), i
    print *, values ! printed
    do i = 1, n
      values(i) = values(i) / (i + 1) ! in a loop
    end do
  end subroutine
end program
