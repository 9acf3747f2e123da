// Each traced function is given the id of its goroutine, as Go prints it. The first argument names the case.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
)

func ownID() (id int) {
	text := make([]byte, 64)
	fmt.Sscanf(string(text[:runtime.Stack(text, false)]), "goroutine %d", &id)
	return id
}

var sink int

//go:noinline
func hop(id int) int {
	time.Sleep(time.Millisecond)
	syscall.Fsync(-id) // between the ends
	return id
}

// Each frame takes 64 KB.
//
//go:noinline
func dive(id, depth int) int {
	var room [8192]int
	room[depth] = id
	if depth > 0 {
		dive(id, depth-1)
	}
	return room[sink+depth]
}

type Reply struct{ Status int }

type Request struct {
	Serial int
	Reply  *Reply
}

//go:noinline
func fill(reply *Reply, codes []int, request Request, depth int) {
	dive(0, depth)
	reply.Status, codes[1], request.Reply.Status = 200, 201, 202
}

//go:noinline
func serve(id int, fails bool) int {
	if fails {
		panic(id)
	}
	return id
}

func together(count int, work func(id int)) {
	var group sync.WaitGroup
	for range count {
		group.Add(1)
		go func() {
			defer group.Done()
			defer func() { recover() }()
			work(ownID())
		}()
	}
	group.Wait()
}

func main() {
	switch os.Args[1] {
	case "hops":
		together(8, func(id int) { hop(id) })
	case "dives":
		together(3, func(id int) { dive(id, 300) })
	case "moves":
		together(1, func(int) {
			reply, other, codes := Reply{500}, Reply{500}, [2]int{500, 500}
			fill(&reply, codes[:], Request{7, &other}, 3)
		})
	case "panics":
		runtime.GOMAXPROCS(1)
		together(1, func(id int) { serve(id, true) })
		for range 10 {
			together(1, func(id int) { serve(id, false) })
		}
		os.Stdin.Read(make([]byte, 1))
	}
}
