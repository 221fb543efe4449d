package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
)

type startup struct {
	times           []time.Duration
	memory, private []float64
	tools, bytes    int
}

// measure times one start, up to the reply to tools/list.
func (s *startup) measure(cmd *exec.Cmd) {
	var c *stdioClient
	var list []byte
	s.times = append(s.times, timed(func() {
		c = startStdio(cmd)
		list = succeeded(c.request("tools/list", []byte("{}")))
	}))
	s.memory = append(s.memory, memoryMB(c.pid(), "VmRSS"))
	s.private = append(s.private, memoryMB(c.pid(), "RssAnon"))
	s.tools, s.bytes = len(slices.Collect(rawjson.Elements(rawjson.Get(list, "tools")))), len(list)
	c.stop()
}

// dropFromPageCache has a program's pages read anew, as after a restart of the machine. A file that
// has just been written is cached in larger pieces, each of which counts as resident once touched.
func dropFromPageCache(program string) {
	check(exec.Command("sync", program).Run(), exec.Command("dd", "if="+program, "iflag=nocache", "count=0").Run())
}

func benchStart(b *suite) error {
	s := b.newFixture()
	b.compareStarts(s, "Just built")
	dropFromPageCache(b.toolgate)
	if peer, err := exec.LookPath("claude"); err == nil {
		dropFromPageCache(peer)
	}
	fmt.Println()
	b.compareStarts(s, "Read from disk once")
	return nil
}

func (b *suite) compareStarts(s fixture, state string) {
	const rounds = 31
	var ours, theirs startup
	for range rounds {
		ours.measure(s.command(b.toolgate, "serve"))
		if onPath("claude") {
			theirs.measure(s.command("claude", "mcp", "serve"))
		}
	}
	printHeader(fmt.Sprintf("%s, median of %d", state, rounds), "Start to `tools/list` reply", "Resident", "Private part", "Tools", "Bytes in the list")
	row := func(name string, s startup) {
		printRow(name, ms(median(s.times)), mb(median(s.memory)), mb(median(s.private)), fmt.Sprint(s.tools), fmt.Sprint(s.bytes))
	}
	row("`toolgate serve`", ours)
	if theirs.times != nil {
		row("`claude mcp serve`", theirs)
		printRow("Ratio", ratio(median(theirs.times), median(ours.times)), ratio(median(theirs.memory), median(ours.memory)),
			ratio(median(theirs.private), median(ours.private)), "", ratio(theirs.bytes, ours.bytes))
	}
}
