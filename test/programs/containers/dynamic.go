// Interfaces that hold known values. For each error, it prints the text that Go gives it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"reflect"
	"syscall"
	"time"
)

type Shape interface{ Area() int }
type Square struct{ Side int }
type Circle struct{ Radius int }
type Denied struct{ User string }
type Only struct{ Counts map[string]int }
type key string
type custom struct{ context.Context }

func (it Square) Area() int      { return it.Side }
func (it *Circle) Area() int     { return it.Radius }
func (it *Denied) Error() string { return it.User }

var sink any

// Go 1.19 describes a type only where a variable has it.
var only = Only{map[string]int{"n": 1}}

//go:noinline
func fail(err error) { fmt.Println(err) }

//go:noinline
func describe(err error) { fmt.Println(err) }

// Only its method knows its text.
type refusal string

func (it refusal) Error() string { return "refused: " + string(it) }

//go:noinline
func look(value any) { sink = value }

//go:noinline
func dig(value any) { sink = value }

//go:noinline
func measure(shape Shape) { sink = shape.Area() }

//go:noinline
func within(ctx context.Context) { sink = ctx }

//go:noinline
func send(jobs chan int, body []byte) { sink = jobs }

func main() {
	var nested any = 1
	for i := 0; i < 6; i++ {
		nested = []any{nested}
	}
	dig(nested)

	_, absent := os.Open("/none/such")
	for _, err := range []error{nil, errors.New("disk is full"), absent, fmt.Errorf("load: %w", absent), context.DeadlineExceeded, &Denied{"guest"}, (*Denied)(nil)} {
		fail(err)
	}

	refused := os.NewSyscallError("connect", syscall.ECONNREFUSED)
	near, far := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}, &net.UDPAddr{IP: net.ParseIP("fe80::1"), Port: 53, Zone: "lo"}
	dial := &net.OpError{Op: "dial", Net: "tcp", Addr: near, Err: refused}
	for _, err := range []error{
		io.EOF, syscall.EHOSTDOWN, syscall.Errno(200), dial, &url.Error{Op: "Get", URL: "http://localhost/", Err: dial},
		&net.OpError{Op: "read", Net: "udp", Source: &net.UDPAddr{Port: 2}, Addr: far, Err: os.ErrDeadlineExceeded},
		&net.OpError{Op: "accept", Net: "tcp", Addr: &net.TCPAddr{IP: net.IPv6loopback}, Err: net.ErrClosed},
		&net.DNSError{Name: "a.example", Server: "local", Err: "no such host"},
		&os.PathError{Op: "open", Path: "a", Err: refusal("busy")},
	} {
		describe(err)
	}

	var parsed any
	json.Unmarshal([]byte(`{"a": [1.5, "x", {"b": null}]}`), &parsed)
	made := reflect.New(reflect.ArrayOf(77, reflect.TypeOf(""))).Interface()
	for _, value := range []any{int8(-5), key("k"), true, time.Second, Square{3}, only, parsed, os.Stdout, made, 1 + 2i, struct{}{}} {
		look(value)
	}

	measure(Square{4})
	measure(&Circle{5})

	timed, cancel := context.WithTimeout(context.WithValue(context.Background(), key("user"), &Denied{"ann"}), time.Hour)
	defer cancel()
	within(context.Background())
	within(context.WithValue(timed, key("id"), 7))
	within(context.WithValue(custom{timed}, key("id"), 8))

	jobs := make(chan int, 4)
	jobs <- 1
	send(jobs, []byte("GET /"))
	send(nil, nil)
}
