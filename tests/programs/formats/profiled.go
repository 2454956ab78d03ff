// Writes a CPU profile and a heap profile of itself, with runtime/pprof.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var kept [][]byte
var sink uint64

func step(x uint64) uint64 { return x*6364136223846793005 + 1442695040888963407 }

//go:noinline
func spin(length time.Duration) {
	for start := time.Now(); time.Since(start) < length; {
		for i := 0; i < 100000; i++ {
			sink = step(sink)
		}
	}
}

//go:noinline
func keepBlocks() {
	for i := range kept {
		kept[i] = make([]byte, 4096)
	}
}

func main() {
	runtime.MemProfileRate = 1
	cpu, _ := os.Create(os.Args[1])
	heap, _ := os.Create(os.Args[2])
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("stage", "spin"), func(context.Context) { spin(300 * time.Millisecond) })
	pprof.StopCPUProfile()
	kept = make([][]byte, 100)
	keepBlocks()
	runtime.GC()
	pprof.WriteHeapProfile(heap)
}
