// Goroutines that sleep within calls, so that their calls overlap on each thread and may end on another.
package main

import (
	"sync"
	"time"
)

//go:noinline
func inner(n int) int {
	time.Sleep(time.Millisecond)
	return n
}

//go:noinline
func outer(n int) int { return inner(n) + inner(n) }

func main() {
	var group sync.WaitGroup
	for n := range 20 {
		group.Add(1)
		go func() { outer(n); group.Done() }()
	}
	group.Wait()
}
