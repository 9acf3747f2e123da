// usage: users REQUESTS
//
// An HTTP server on loopback, with a client that makes so many requests of it. Every second one is for an unknown user.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
)

var errUnknown = errors.New("no such user")
var ages = map[string]int{"ann": 41}

//go:noinline
func lookup(name string) (int, error) {
	age, isKnown := ages[name]
	if !isKnown {
		return 0, fmt.Errorf("lookup %s: %w", name, errUnknown)
	}
	return age, nil
}

func handle(w http.ResponseWriter, r *http.Request) {
	age, err := lookup(strings.TrimPrefix(r.URL.Path, "/users/"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	fmt.Fprintln(w, age)
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go http.Serve(listener, http.HandlerFunc(handle))

	client := http.Client{Transport: &http.Transport{DisableCompression: true}}
	requests, _ := strconv.Atoi(os.Args[1])
	for id := 0; id < requests; id++ {
		request, _ := http.NewRequest("GET", fmt.Sprint("http://", listener.Addr(), "/users/", []string{"ann", "bob"}[id%2]), nil)
		request.Header = http.Header{"User-Agent": {"demo"}, "X-Request-Id": {strconv.Itoa(id)}}
		response, err := client.Do(request)
		if err != nil {
			log.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}
