package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
)

const (
	// heapRoom is how much garbage may gather however small the live heap. With
	// the default of 4 MB the collector would run during start-up, and then after every few dozen calls.
	heapRoom = 16 << 20
	// smallestGoal is the runtime's own floor, which it scales by the percentage.
	smallestGoal = 4 << 20
)

// tightHeap is set where the heap is mostly what stays, a team's idle connections or the shared lists of files: the default would double it with garbage.
var tightHeap atomic.Bool

// paceCollector gives a small heap more room, and leaves a large one at the default. It sets itself anew after each collection.
func paceCollector(live uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	least := uint64(100)
	if tightHeap.Load() {
		least = 40
	}
	debug.SetGCPercent(int(max(least, 100*heapRoom/max(live, smallestGoal))))
	runtime.AddCleanup(new([32]byte), func(struct{}) {
		sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(sample)
		paceCollector(sample[0].Value.Uint64())
	}, struct{}{})
}
