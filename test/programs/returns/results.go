// Returns that outlast a move of their goroutine's stack, and several results.
package main

import "fmt"

//go:noinline
func depth(n int) int {
	var ballast [64]int
	ballast[n%64] = n
	if n == 0 {
		return 0
	}
	return depth(n-1) + ballast[n%64]
}

//go:noinline
func split(text string, at int) (head string, rest int, share float64) {
	defer func() { recover() }()
	return text[:at], len(text) - at, float64(at) / 8
}

func main() {
	sums := make(chan int)
	go func() { sums <- depth(300) }()
	head, rest, share := split("tracepin", 5)
	fmt.Println(<-sums, head, rest, share)
}
