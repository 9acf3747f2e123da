// Forty goroutines each handle one request, and all are inside handle at once.
package main

import (
	"sync"
	"time"
)

var entered, done sync.WaitGroup

//go:noinline
func work(id, piece int) int {
	return id*1000003 + piece
}

//go:noinline
func handle(id int) int {
	work(id, 0)
	entered.Done()
	entered.Wait()
	work(id, 1)
	time.Sleep(time.Millisecond)
	work(id, 2)
	return -id
}

func main() {
	entered.Add(40)
	for id := 0; id < 40; id++ {
		done.Add(1)
		go func() { handle(id); done.Done() }()
	}
	done.Wait()
}
