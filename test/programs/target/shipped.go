// Prints what Go itself says of its lines, and dies in the way that its argument names.
package main

import (
	"fmt"
	"os"
	"runtime"
)

type Server struct{ n int }
type AdminServer struct{ n int }

//go:noinline
func (s *Server) Serve() { s.n++ }

//go:noinline
func (s *AdminServer) Serve() { s.n += 2 }

//go:noinline
func leaf() {
	pcs := make([]uintptr, 3)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Println(frame.Function, frame.Line)
	}
}

func inlined() {
	leaf()
}

//go:noinline
func outer() {
	inlined()
}

//go:noinline
func die(how string, absent *Server) {
	switch how {
	case "panic":
		panic("no")
	case "fault":
		absent.n++
	case "fatal":
		var never func()
		go never()
	}
}

//go:noinline
func survive() {
	defer func() { recover() }()
	panic("recovered")
}

func main() {
	outer()
	for n := 0; n < 3; n++ {
		new(Server).Serve() // thrice
	}
	new(AdminServer).Serve()
	survive()
	if len(os.Args) > 1 {
		die(os.Args[1], nil)
	}
}
