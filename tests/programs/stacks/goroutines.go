// Works in two goroutines under 40 frames. Usage: goroutines spin|clock|allocate MILLISECONDS
package main

import (
	"os"
	"strconv"
	"sync"
	"time"
)

var sink int
var kept [4096][]*int

//go:noinline
func spin() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func clock() {
	for i := 0; i < 10000; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func allocate() {
	for i := range kept {
		kept[i] = make([]*int, i%100)
	}
}

//go:noinline
func descend(depth int, work func()) {
	var padding [16]int
	padding[depth%16] = sink
	if depth > 1 {
		descend(depth-1, work)
	} else {
		work()
	}
	sink += padding[sink&15]
}

func main() {
	work := map[string]func(){"spin": spin, "clock": clock, "allocate": allocate}[os.Args[1]]
	milliseconds, _ := strconv.Atoi(os.Args[2])
	end := time.Now().Add(time.Duration(milliseconds) * time.Millisecond)
	var group sync.WaitGroup
	for i := 0; i < 2; i++ {
		group.Add(1)
		go func() {
			for time.Now().Before(end) {
				descend(40, work)
			}
			group.Done()
		}()
	}
	group.Wait()
}
