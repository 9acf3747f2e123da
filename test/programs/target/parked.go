// Goroutines that a signal has preempted in a loop of short instructions, and others that recover from panics.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
)

const spinners = 16

var started, ended uint32

//go:noinline
func spin() bool {
	var turns, sum, odd, down uint64
	atomic.AddUint32(&started, 1)
	for atomic.LoadUint32(&ended) == 0 {
		turns++
		sum += turns
		odd += 2
		down -= odd
	}
	return 2*sum == turns*(turns+1) && odd == 2*turns && down+2*sum == 0
}

//go:noinline
func read(from *int, defers int) (value int) {
	for i := 0; i < defers; i++ {
		defer func() {
			if recover() != nil {
				value = -1
			}
		}()
	}
	return *from
}

func main() {
	runtime.GOMAXPROCS(1)
	results := make(chan bool)
	for i := 0; i < spinners; i++ {
		go func() { results <- spin() }()
	}
	for atomic.LoadUint32(&started) < spinners {
		runtime.Gosched()
	}
	fmt.Println("ready")
	for input, round := bufio.NewScanner(os.Stdin), 1; input.Scan(); round++ {
		// Every spinner has a turn, and is preempted again.
		runtime.Gosched()
		done := make(chan int)
		go func() { done <- read(nil, 2) + read(&round, 1) }()
		fmt.Println("round", <-done+1)
	}
	atomic.StoreUint32(&ended, 1)
	right := 0
	for i := 0; i < spinners; i++ {
		if <-results {
			right++
		}
	}
	fmt.Println(right, "right")
}
