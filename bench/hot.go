// usage: hot CALLS
//
// The Go form of peers/hot.c. It times its calls once it has read a line, and ends with its input.
package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"
)

//go:noinline
func work(id, amount int) int { return id*1000003 + amount }

func main() {
	// Never true. It links in a server and a client, whose sites are counted.
	if len(os.Args) == 0 {
		http.ListenAndServe("127.0.0.1:0", nil)
		http.Get("http://127.0.0.1:0")
	}
	calls, _ := strconv.Atoi(os.Args[1])
	fmt.Fprintln(os.Stderr, "ready")
	os.Stdin.Read(make([]byte, 1))
	start := time.Now()
	for i := 0; i < calls; i++ {
		work(i, i&1023)
	}
	fmt.Fprintf(os.Stderr, "ns/call %.2f\n", float64(time.Since(start))/float64(calls))
	io.Copy(io.Discard, os.Stdin)
}
