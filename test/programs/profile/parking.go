package main

import "time"

//go:noinline
func await(done chan int) { <-done }

//go:noinline
func nap() { time.Sleep(20 * time.Millisecond) }

func main() {
	done := make(chan int)
	go func() {
		for n := 0; n < 5; n++ {
			nap()
		}
		done <- 1
	}()
	await(done)
}
