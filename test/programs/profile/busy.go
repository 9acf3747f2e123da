// Works in a goroutine, two calls deep.
package main

import "syscall"

var sink int

//go:noinline
func crunch() {
	for n := 0; n < 100000; n++ {
		sink += n * n
	}
}

//go:noinline
func produce(done chan bool) {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 100e6 {
		crunch()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go produce(done)
	<-done
}
