package main

var sink int

//go:noinline
func mark(id int) { sink = id }

// It grows the stack while an inlined call is open.
//
//go:noinline
func inside(id, depth int) int {
	var room [128]int
	if depth > 0 {
		room[id%128] = inside(id, depth-1)
	}
	return room[sink%128]
}

func small(id int, table []int) {
	table[id%4] = inside(id, id*20)
}

func main() {
	table := make([]int, 4)
	for id := 1; id <= 10; id++ {
		mark(id)
		small(id, table)
	}
}
