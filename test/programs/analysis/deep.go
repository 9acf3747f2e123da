// Goroutines whose stacks grow to megabytes, and move, while calls are open. Each call returns its argument.
package main

import "sync"

//go:noinline
func descend(n int) int {
	var filler [128]int
	filler[n%128] = n
	if n%10000 > 0 {
		descend(n - 1)
	}
	return filler[n%128]
}

func main() {
	var group sync.WaitGroup
	for id := range 2 {
		group.Add(1)
		go func() { descend(10000*id + 2999); group.Done() }()
	}
	group.Wait()
}
