// An HTTP server on loopback with its own clients. After a line of input it serves 2,000 requests, and logs each one's id,
// goroutine and duration. Two are slow. Goroutines that are started outside any request work too.
package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const requests = 2000

func goroutine() string {
	text := make([]byte, 64)
	return strings.Fields(string(text[:runtime.Stack(text, false)]))[1]
}

//go:noinline
func work(id, piece int) { runtime.Gosched() }

var late sync.WaitGroup

//go:noinline
func handle(id int, returned chan struct{}) int {
	start := time.Now()
	work(id, 0)
	done := make(chan struct{})
	late.Add(1)
	go func() {
		work(id, 1)
		go func() {
			work(id, 2)
			close(done)
			<-returned
			work(id, 4)
			late.Done()
		}()
	}()
	<-done
	if id%1000 == 500 {
		time.Sleep(300 * time.Millisecond)
	}
	work(id, 3)
	fmt.Println(id, goroutine(), time.Since(start).Nanoseconds())
	return id
}

func serve(response http.ResponseWriter, request *http.Request) {
	id, _ := strconv.Atoi(request.URL.Path[1:])
	returned := make(chan struct{})
	late.Add(1)
	go func() { <-returned; work(id, -1); late.Done() }()
	fmt.Fprint(response, handle(id, returned))
	close(returned)
}

func main() {
	server := httptest.NewServer(http.HandlerFunc(serve))
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	fmt.Println("listening")
	bufio.NewReader(os.Stdin).ReadString('\n')
	var next atomic.Int64
	var clients sync.WaitGroup
	for range 8 {
		clients.Add(1)
		go func() {
			defer clients.Done()
			for id := next.Add(1); id <= requests; id = next.Add(1) {
				response, err := client.Get(fmt.Sprint(server.URL, "/", id))
				if err != nil {
					panic(err)
				}
				io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		}()
	}
	clients.Wait()
	late.Wait()
}
