// Serves HTTP on the socket that it is given, until SIGTERM. Each answer takes goroutines, garbage and a recovered fault.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

//go:noinline
func digest(path string) [32]byte {
	return sha256.Sum256([]byte(strings.Repeat(path, 20000)))
}

//go:noinline
func isNil(pointer *int) (faulted bool) {
	defer func() { faulted = recover() != nil }()
	*pointer++
	return
}

func serve(response http.ResponseWriter, request *http.Request) {
	squares := make(chan int)
	for i := 1; i <= 200; i++ {
		go func(i int) { squares <- i * i }(i)
	}
	sum := 0
	for i := 0; i < 200; i++ {
		sum += <-squares
	}
	fmt.Fprintf(response, "squares %d, %t, %x\n", sum, isNil(nil), digest(request.URL.RequestURI()))
}

func main() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{Handler: http.HandlerFunc(serve)}
	go server.Serve(listener)
	fmt.Println("listening")
	<-stop
	fmt.Println("stopped:", server.Shutdown(context.Background()))
}
