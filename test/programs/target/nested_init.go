// A second thread starts a child in a new pid namespace, by a vfork. Where this is process 1, the two have one pid.
package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

//go:noinline
func visit(tid int) int { return tid }

func init() { runtime.LockOSThread() }

func main() {
	fmt.Println("ready")
	os.Stdin.Read(make([]byte, 1))
	ended := make(chan bool)
	go func() {
		runtime.LockOSThread()
		visit(syscall.Gettid())
		nested := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}}
		child, err := syscall.ForkExec("/bin/true", []string{"true"}, nested)
		if err != nil {
			panic(err)
		}
		syscall.Wait4(child, nil, 0, nil)
		visit(syscall.Gettid())
		ended <- true
	}()
	<-ended
}
