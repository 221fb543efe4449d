package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// benchSoak kills the upstream at random under load. Each call writes its number to a file, which shows a call that ran twice.
func benchSoak(b *suite) error {
	const calls, stages, clients, callsPerKill = 100_000, 5, 16, 1000
	s := b.newFixture()
	server := startHTTP(s.command(b.toolgate, b.gatewayArgs("--http", ":0")...))
	defer server.stop()
	log := filepath.Join(s.dir, "calls")
	callers := make([]caller, clients)
	for i := range callers {
		callers[i] = server.connect(benchToken, i%2 == 0)
	}
	var next, succeeded, interrupted, wrong, kills atomic.Int64
	work := func(c caller, random *rand.Rand) {
		if random.IntN(callsPerKill) == 0 && killUpstream(c) {
			kills.Add(1)
		}
		number := strconv.FormatInt(next.Add(1), 10)
		m := c.request("tools/call", callParams("up__log", object{"file": log, "text": number}))
		switch {
		case m.Result != nil && failed(m):
			interrupted.Add(1)
		case m.Result != nil && textOf(m.Result) == number:
			succeeded.Add(1)
		default:
			wrong.Add(1)
		}
	}
	printHeader("Calls", "Kills", "Succeeded", "Told that the server died", "Resident", "Goroutines", "Descriptors")
	for stage := range stages {
		var running sync.WaitGroup
		for i, c := range callers {
			running.Go(func() {
				random := rand.New(rand.NewPCG(uint64(stage), uint64(i)))
				for range calls / stages / clients {
					work(c, random)
				}
			})
		}
		running.Wait()
		awaitIdle(server.pid())
		printRow(fmt.Sprint(next.Load()), fmt.Sprint(kills.Load()), fmt.Sprint(succeeded.Load()), fmt.Sprint(interrupted.Load()),
			mb(memoryMB(server.pid(), "VmRSS")), server.metric("go_goroutines"), server.metric("process_open_fds"))
	}
	ran, twice := map[string]bool{}, 0
	for _, number := range strings.Fields(string(must(os.ReadFile(log)))) {
		if ran[number] {
			twice++
		}
		ran[number] = true
	}
	fmt.Printf("\nCalls with no answer or another's: %d. Calls that ran twice: %d.\n", wrong.Load(), twice)
	if wrong.Load() > 0 || twice > 0 {
		return fmt.Errorf("the soak went wrong")
	}
	return nil
}

func killUpstream(c caller) bool {
	m := c.request("tools/call", callParams("up__pid", object{}))
	if failed(m) {
		return false
	}
	pid := must(strconv.Atoi(textOf(m.Result)))
	return must(os.FindProcess(pid)).Kill() == nil
}
