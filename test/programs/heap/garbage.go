package main

type node struct {
	next  *node
	value [5]int
}

var kept [][]byte
var list *node

//go:noinline
func buffers() {
	for n := 0; n < 64; n++ {
		kept[n] = make([]byte, 1<<20)
	}
}

//go:noinline
func nodes() {
	for n := 0; n < 1000; n++ {
		list = &node{next: list}
	}
}

func main() {
	kept = make([][]byte, 64)
	nodes()
	buffers()
}
