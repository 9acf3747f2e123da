// Fills maps and other values at random from a seed, prints each as JSON, and passes it to `look`.
package main

import (
	"encoding/json"
	"math/rand"
	"os"
	"strconv"
	"time"
)

var dice *rand.Rand

type Order struct {
	Id       int32
	Customer string
}

type Header map[string][]string

// A map keeps a value of this size behind a pointer.
type Large struct{ Counts [40]int32 }

type Sample struct {
	Numbers  map[int32]int16
	Orders   map[string]Order
	Header   Header
	Large    map[uint8]Large
	Nested   map[int32]map[string]bool
	Names    []string
	Wait     time.Duration
	Deadline time.Time
}

func text() string {
	letters := make([]rune, dice.Intn(40))
	for i := range letters {
		letters[i] = []rune("abcdefghijklmé")[dice.Intn(14)]
	}
	return string(letters)
}

func texts(size int) []string {
	all := make([]string, size)
	for i := range all {
		all[i] = text()
	}
	return all
}

// Deleting leaves tombstones, and an old map may be left while it grows.
func filled[K comparable, V any](size int, key func() K, value func() V) map[K]V {
	if size == 0 && dice.Intn(2) == 0 {
		return nil
	}
	all := map[K]V{}
	for i := 0; i < size; i++ {
		gone := key()
		all[gone] = value()
		all[key()] = value()
		delete(all, gone)
	}
	return all
}

//go:noinline
func look(sample *Sample) { os.Stdout.Sync(); json.NewEncoder(os.Stdout).Encode(sample) }

func main() {
	seed, _ := strconv.Atoi(os.Args[1])
	dice = rand.New(rand.NewSource(int64(seed)))
	// An old map starts to grow at its 53rd entry, and a Swiss one splits its table at about the 900th.
	for _, size := range []int{0, 0, 1, 2 + dice.Intn(6), 9, 53, 54, 20 + dice.Intn(100), 1500} {
		look(&Sample{
			Numbers: filled(size, dice.Int31, func() int16 { return int16(dice.Int31()) }),
			Orders:  filled(size, text, func() Order { return Order{dice.Int31(), text()} }),
			Header:  filled(size, text, func() []string { return texts(dice.Intn(3)) }),
			Large:   filled(size, func() uint8 { return uint8(dice.Int31()) }, func() (it Large) { it.Counts[39] = dice.Int31(); return }),
			Nested: filled(size, dice.Int31, func() map[string]bool {
				return filled(dice.Intn(3), text, func() bool { return dice.Intn(2) == 0 })
			}),
			Names:    texts(size),
			Wait:     time.Duration(dice.Int63n(1e14)),
			Deadline: []time.Time{{}, time.Now().UTC(), time.Unix(dice.Int63n(1e10)-5e9, 5e8).UTC()}[dice.Intn(3)],
		})
	}
}
