// Interfaces that hold known values. For each error, it prints the text that Go gives it.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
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

	var parsed any
	json.Unmarshal([]byte(`{"a": [1.5, "x", {"b": null}]}`), &parsed)
	made := reflect.New(reflect.ArrayOf(77, reflect.TypeOf(""))).Interface()
	for _, value := range []any{int8(-5), key("k"), true, time.Second, Square{3}, only, parsed, os.Stdout, made} {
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
