// usage: map CALLS   Passes a map of ten strings to `handle`, and times itself.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

var sink map[string]string

//go:noinline
func handle(headers map[string]string) { sink = headers }

func main() {
	headers := map[string]string{}
	for i := 0; i < 10; i++ {
		headers[fmt.Sprint("x-header-", i)] = fmt.Sprint("the value of header ", i)
	}
	calls, _ := strconv.Atoi(os.Args[1])
	start := time.Now()
	for i := 0; i < calls; i++ {
		handle(headers)
	}
	fmt.Fprintln(os.Stderr, "ns/call", float64(time.Since(start))/float64(calls))
}
