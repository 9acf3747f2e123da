// Go and C that call each other. It makes one round for each line of its input, while other goroutines keep busy.
package main

/*
long outer(long n);
long on_c_thread(long n);
*/
import "C"

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

type order struct{ id int }

//go:noinline
func double(n int) int { return n + n }

//go:noinline
func idOf(o *order) int { return o.id }

//export back
func back(n C.long) C.long { return C.long(double(int(n))) }

func panics() (recovered bool) {
	defer func() { recovered = recover() != nil }()
	idOf(nil)
	return
}

func main() {
	go func() {
		for {
			runtime.GC()
		}
	}()
	fmt.Println("ready")
	for lines, n := bufio.NewScanner(os.Stdin), 1; lines.Scan(); n++ {
		fmt.Println(double(n), C.outer(C.long(n)), C.on_c_thread(C.long(n+10)), idOf(&order{n}), panics())
	}
}
