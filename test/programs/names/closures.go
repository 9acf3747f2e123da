package main

import "fmt"

type window struct{ low, high, step, turns, spare int }
type span struct{ from, to int }
type table struct{ cells [40]int }
type Box[T any] struct{ item T }

//go:noinline
func limiter(tenant string, quota int, rate float64, fixed window, large table, near span) func(int) string {
	calls := 0
	moving := window{low: 1}
	return func(used int) string {
		calls++ // first
		moving.low += 10
		text := fmt.Sprint(tenant, quota-used, rate, fixed, large.cells[1], near)
		return fmt.Sprint(text, tenant, quota, calls, moving.low) // last
	}
}

//go:noinline
func lastCopied(fixed window) func() int {
	return func() int { return fixed.low }
}

//go:noinline
func lastShared(shared window) func() int {
	return func() int { shared.high++; return shared.low }
}

//go:noinline
func upTo(yield func(int) bool) { _ = yield(1) && yield(2) }

//go:noinline
func summed(step int) (sum int) {
	for n := range upTo {
		fmt.Print(n, " ")
		sum += n * step // adding
	}
	return
}

//go:noinline
func show(value any) { fmt.Println(value) }

var check func(int) string
var others []func() int

func main() {
	check = limiter("north", 250, 1.5, window{2, 3, 4, 5, 6}, table{[40]int{0, 41}}, span{7, 8})
	fmt.Println(check(10), check(20))
	others = append(others, lastCopied(window{low: 11}), lastShared(window{low: 12}))
	fmt.Println(others[0](), others[1]())
	fmt.Println(summed(5))
	show(fmt.Errorf("disk %d is full", 2))
	show(&Box[int]{item: 9})
	show(fmt.Sprint("plain ", 3))
}
