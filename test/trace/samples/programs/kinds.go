package main

type crate struct {
	label   string
	weights []int32
}

//go:noinline
func weigh(box *crate, unit string, scale float64) int {
	return len(box.weights) + len(unit) + int(scale)
}

func main() {
	weigh(&crate{"pears", []int32{4, 5}}, "kg", 2)
}
