package main

const workers = 6

//go:noinline
func work(worker int) int {
	product := worker * 100
	return product
}

func main() {
	results := make(chan int)
	for worker := 1; worker <= workers; worker++ {
		go func(worker int) { results <- work(worker) }(worker)
	}
	total := 0
	for count := 0; count < workers; count++ {
		total += <-results
	}
	println("total", total)
}
