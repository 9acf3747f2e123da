// Each line that ends in "ran" or "never" says what its coverage must be.
package main

import (
	"bufio"
	"fmt"
	"os"
)

func refund(cents int) {
	fmt.Println("refunding", cents) // never
}

func pair[A, B any](a A, b B) string {
	return fmt.Sprint(a, b) // ran
}

func depth(levels int) int {
	if levels == 0 {
		return len(pair(1, "one")) // ran
	}
	return 1 + depth(levels-1) // ran
}

func main() {
	fmt.Println("ready")
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	done := make(chan int)
	for range 4 {
		go func() {
			done <- depth(10000) // ran
		}()
	}
	for range 4 {
		fmt.Println(<-done) // ran
	}
	if len(line) > 100 {
		refund(len(line)) // never
	}
}
