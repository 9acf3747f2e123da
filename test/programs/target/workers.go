// Prints "ready". After a line of input, goroutines call handle while their stacks grow and the collector runs.
package main

import (
	"fmt"
	"runtime"
	"sync"
)

type request struct{ weight int }

//go:noinline
func handle(id int, name string, parts []int) int {
	var padding [64]int
	padding[id%64] = len(name)
	return padding[id%64] + parts[0]
}

//go:noinline
func weigh(r *request) int {
	return r.weight
}

func descend(depth, id int) int {
	if depth == 0 {
		return handle(id, "größe", []int{id, 2})
	}
	return descend(depth-1, id) + 1
}

func main() {
	fmt.Println("ready")
	fmt.Scanln()
	var group sync.WaitGroup
	results := make([]int, 200)
	for id := range results {
		group.Add(1)
		go func(id int) {
			defer group.Done()
			results[id] = descend(id, id)
			if id%50 == 0 {
				runtime.GC()
			}
		}(id)
	}
	group.Wait()
	defer func() { fmt.Println(results[199], recover()) }()
	weigh(nil)
}
