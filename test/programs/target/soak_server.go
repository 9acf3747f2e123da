// An HTTP server, its clients, and goroutines that only a signal can preempt. All check their own results, while the
// collector, the profiler and stack growth are kept busy, and threads and children come and go.
//
// For each byte of its input it prints "answer N", once every kind of work has been done again from start to end.
package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strconv"
	"sync/atomic"
	"time"
)

const spinners = 8

func check(isRight bool, what ...interface{}) {
	if !isRight {
		fmt.Fprintln(os.Stderr, what...)
		os.Exit(3)
	}
}

var spinsEnded uint32

// It has short instructions and no call, so a goroutine that waits for its turn is parked among them.
//
//go:noinline
func spin(epoch uint32) (turns, sum, odd, down uint64) {
	for atomic.LoadUint32(&spinsEnded) == epoch {
		turns++
		sum += turns
		odd += 2
		down -= odd
	}
	return
}

//go:noinline
func descend(depth int, total *int) int {
	var local [16]int
	local[depth%16] = depth
	if depth > 0 {
		*total += descend(depth-1, &local[(depth+1)%16]) + local[(depth+1)%16]
	}
	return local[depth%16]
}

type account struct{ balance int }

//go:noinline
func balanceOf(owner *account) (balance int) {
	for i := 0; i < 2; i++ {
		defer func() {
			if recover() != nil {
				balance = -1
			}
		}()
	}
	return owner.balance + 1
}

func serve(response http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(request.Header.Get("X-Id"))
	body, err := io.ReadAll(request.Body)
	check(err == nil, "reading a request:", err)
	depth, total := id%200, 0
	descend(depth, &total)
	check(total == depth*(depth-1)/2, "a stack that grew gave", total, "at", depth)
	check(balanceOf(nil) == -1 && balanceOf(&account{id}) == id+1, "a wrong recovery")
	http.SetCookie(response, &http.Cookie{Name: "id", Value: strconv.Itoa(id)})
	response.Write(bytes.ToUpper(body))
}

func ask(address string, id int) {
	request, _ := http.NewRequest("POST", "http://"+address, bytes.NewReader(bytes.Repeat([]byte("go"), id%3000)))
	request.Header.Set("X-Id", strconv.Itoa(id))
	request.Close = id%64 == 0
	response, err := client.Do(request)
	check(err == nil, "asking:", err)
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	check(err == nil && bytes.Equal(body, bytes.Repeat([]byte("GO"), id%3000)), "a wrong body", id, err)
	check(response.Cookies()[0].Value == strconv.Itoa(id), "a wrong cookie", id)
}

var client = &http.Client{Transport: &http.Transport{}}
var progress []*uint64

func repeat(pause time.Duration, work func(round int)) {
	done := new(uint64)
	progress = append(progress, done)
	go func() {
		for round := 0; ; round++ {
			work(round)
			atomic.AddUint64(done, 1)
			time.Sleep(pause)
		}
	}()
}

func spinAWhile(int) {
	epoch := atomic.LoadUint32(&spinsEnded)
	ended := make(chan bool)
	for i := 0; i < spinners; i++ {
		go func() {
			turns, sum, odd, down := spin(epoch)
			check(2*sum == turns*(turns+1) && odd == 2*turns && down+2*sum == 0, "a wrong spin", turns, sum, odd, down)
			ended <- true
		}()
	}
	// Each collection preempts all that run.
	runtime.GC()
	atomic.AddUint32(&spinsEnded, 1)
	for i := 0; i < spinners; i++ {
		<-ended
	}
}

func main() {
	runtime.GOMAXPROCS(3)
	check(pprof.StartCPUProfile(io.Discard) == nil, "no profiler")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err == nil, err)
	go http.Serve(listener, http.HandlerFunc(serve))
	for i := 0; i < 3; i++ {
		repeat(time.Millisecond, func(round int) { ask(listener.Addr().String(), round*37) })
	}
	repeat(5*time.Millisecond, spinAWhile)
	repeat(2*time.Millisecond, func(int) { runtime.GC() })
	repeat(20*time.Millisecond, func(int) {
		ended := make(chan bool)
		// A goroutine that ends locked ends its thread.
		go func() { runtime.LockOSThread(); ended <- balanceOf(nil) == -1 }()
		check(<-ended, "a wrong recovery on a thread of its own")
	})
	repeat(50*time.Millisecond, func(round int) {
		output, err := exec.Command("/bin/echo", strconv.Itoa(round)).Output()
		check(err == nil && string(output) == strconv.Itoa(round)+"\n", "a child:", err)
	})
	fmt.Println("ready")

	for question := 1; ; question++ {
		if _, err := os.Stdin.Read(make([]byte, 1)); err != nil {
			break
		}
		var before []uint64
		for _, done := range progress {
			before = append(before, atomic.LoadUint64(done))
		}
		for i, done := range progress {
			for atomic.LoadUint64(done) < before[i]+2 {
				time.Sleep(time.Millisecond)
			}
		}
		fmt.Println("answer", question)
	}
	fmt.Println("ok")
}
