// Calls of every shape that Go's register ABI knows, with values that the tests repeat.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

type Server struct {
	name string
	port uint16
	load float64
	tags []string
}

type Point struct {
	x, y int32
	z    float32
}

type Level int8

type Stepper interface{ Step(by int) int }

const limit = 12

var (
	counter  = 40
	greeting = "hello"
	origin   = Point{1, 2, 3}
	sink     int
	escaped  *int
	stepper  Stepper
)

//go:noinline
func handle(id int, path string, body []byte, weight float64, urgent bool) (status int, err error) {
	counter++
	total := id*100 + len(path)
	keep(total) // handled
	keep(total + len(body) + int(weight))
	if urgent {
		return 0, errors.New(path)
	}
	return total, nil
}

//go:noinline
func keep(value int) { sink += value }

//go:noinline
func (s *Server) Serve(at Point, level Level, scale complex128) {
	keep(int(s.port) + int(at.x+at.y) + int(at.z) + int(level) + int(real(scale)+imag(scale)))
}

// A call through an interface reaches this by a wrapper that the compiler generates.
//
//go:noinline
func (p Point) Step(by int) int { return int(p.x) + by }

// An array of two goes on the stack, as does what finds too few registers; later arguments still get theirs.
//
//go:noinline
func crowded(first byte, pair [2]int16, one [1]string, none struct{}, numbers []int, server Server, last int) {
	keep(int(first) + int(pair[1]) + len(one[0]) + numbers[0] + len(server.tags) + last)
}

//go:noinline
func ignores(_ int, unused string, _ float64, used int, ratio float32) { keep(used + int(ratio)) }

//go:noinline
func unnamed(int, string) {}

//go:noinline
func largest[T int | string](first, second T) T { return max(first, second) }

type Stack[T any] struct{ items []T }

//go:noinline
func (s *Stack[T]) Push(item T) { s.items = append(s.items, item) }

type Padded struct {
	small int8
	large int
}

//go:noinline
func pads(sum Padded) {
	keep(sum.large)
	keep(sum.large) // padded
	keep(int(sum.small) + sum.large)
}

// Only the length of `rest` is used.
//
//go:noinline
func measures(a, b, c, d string, rest ...int) {
	keep(len(a))
	keep(len(rest)) // measured
}

//go:noinline
func leaks(seed int) {
	local := seed * 2
	escaped = &local
	keep(local) // leaked
	escaped = &seed
	keep(local + seed)
}

func doubled(n int) int {
	keep(n)
	return 2 * n
}

// Outgrows its stack many times.
//
//go:noinline
func descend(depth int) int {
	var ballast [128]int
	ballast[depth%len(ballast)] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + ballast[sink&1]
}

//go:noinline
func spins(n *int) {
	for *n > 0 {
		*n--
		keep(*n)
	}
}

func main() {
	runtime.LockOSThread()
	server := Server{"front", 8080, 0.75, []string{"a", "bc"}}
	for id, path := range []string{"/", "/index", "/café"} {
		handle(id, path, []byte{1, 2, byte(id)}, 1.5, id == 2)
	}
	server.Serve(Point{-1, 2, 0.5}, -3, complex(1.5, -2))
	stepper = &origin
	keep(stepper.Step(7) + origin.Step(8))
	crowded(9, [2]int16{-5, 6}, [1]string{"only"}, struct{}{}, []int{10, 20}, server, 77)
	ignores(1, "idle", 2, 3, 4.5)
	unnamed(5, "five")
	keep(largest(3, 4) + len(largest("x", "yz")))
	new(Stack[float64]).Push(2.5)
	pads(Padded{4, 300})
	measures("a", "b", "c", "d", 5, 6)
	leaks(21)
	keep(doubled(len(os.Args)) + doubled(counter))
	keep(descend(40))
	turns := 3
	spins(&turns)
	fmt.Println(greeting, counter, limit)
}
