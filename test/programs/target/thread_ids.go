// Threads that come and go, a vfork child and a forked one. Each passes its own id to visit.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

//go:noinline
//go:nosplit
func visit(tid *int) int { return *tid }

func visitOften() {
	tid := syscall.Gettid()
	for i := 0; i < 500; i++ {
		visit(&tid)
	}
}

func main() {
	runtime.LockOSThread()
	os.Stdin.Read(make([]byte, 1))
	visitOften()
	for i := 0; i < 20; i++ {
		ended := make(chan bool)
		// A goroutine that ends locked ends its thread, and the collector frees that thread's `m` for another.
		go func() { runtime.LockOSThread(); visitOften(); ended <- true }()
		<-ended
		runtime.GC()
	}
	child, _ := syscall.ForkExec("/bin/true", []string{"true"}, nil)
	syscall.Wait4(child, nil, 0, nil)
	forked, _, _ := syscall.RawSyscall(syscall.SYS_FORK, 0, 0, 0)
	if forked == 0 {
		tid := syscall.Gettid()
		visit(&tid)
		syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
	}
	syscall.Wait4(int(forked), nil, 0, nil)
	visitOften()
	fmt.Println(os.Getpid(), child, forked)
}
