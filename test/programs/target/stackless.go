// Goroutines stay preempted in a loop of short instructions until a line of input. Then they resume on another thread,
// and the program ends without asking for memory.
package main

import (
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const spinners = 16

var started, ended, right, finished uint32

// A signal mostly comes just after a slow instruction. This one is so short that a jump over it covers the next too.
//
//go:noinline
func spin(cell *uint32) bool {
	var turns, held uint32
	atomic.AddUint32(&started, 1)
	for atomic.LoadUint32(&ended) == 0 {
		held = atomic.SwapUint32(cell, held)
		held++
		turns++
	}
	return held+*cell == turns
}

const block, unblock = 0, 1

//go:nosplit
func say(text string) {
	syscall.RawSyscall(syscall.SYS_WRITE, 1, *(*uintptr)(unsafe.Pointer(&text)), uintptr(len(text)))
}

// Raw calls keep the only processor, and with the signal of preemption blocked nothing else can have it.
//
//go:nosplit
func waitAlone() {
	preemption := uint64(1) << (syscall.SIGURG - 1)
	var line [8]byte
	syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, block, uintptr(unsafe.Pointer(&preemption)), 0, 8, 0, 0)
	say("ready\n")
	syscall.RawSyscall(syscall.SYS_READ, 0, uintptr(unsafe.Pointer(&line)), uintptr(len(line)))
	atomic.StoreUint32(&ended, 1)
	syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, unblock, uintptr(unsafe.Pointer(&preemption)), 0, 8, 0, 0)
}

func main() {
	runtime.GOMAXPROCS(1)
	runtime.LockOSThread()
	for i := 0; i < spinners; i++ {
		go func() {
			if spin(new(uint32)) {
				atomic.AddUint32(&right, 1)
			}
			atomic.AddUint32(&finished, 1)
		}()
	}
	for atomic.LoadUint32(&started) < spinners {
		runtime.Gosched()
	}
	waitAlone()
	for atomic.LoadUint32(&finished) < spinners {
		runtime.Gosched()
	}
	if right == spinners {
		say("right\n")
	}
}
