package main

import (
	"errors"
	"fmt"
)

type failure struct{ code int }

var (
	five    = 5
	zero    int
	nowhere *failure
	table   map[string]int
)

//go:noinline
func attempt(work func()) {
	defer func() {
		value := recover()
		fmt.Printf("%T|%v\n", value, value)
	}()
	work()
}

func main() {
	attempt(func() { panic("a literal") })
	attempt(func() { panic(errors.New("no such order")) })
	attempt(func() { panic(fmt.Errorf("loading: %w", errors.ErrUnsupported)) })
	attempt(func() { zero = five / zero })
	attempt(func() { zero = nowhere.code })
	attempt(func() { table["a"] = 1 })
	attempt(func() { zero = make([]int, 3)[five] })
	attempt(func() { zero = len(make([]int, 2)[:five]) })
	attempt(func() { panic(&failure{3}) })
	attempt(func() { panic(five) })
}
