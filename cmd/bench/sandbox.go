package main

import (
	"fmt"
	"time"
)

func benchSandbox(b *suite) error {
	const rounds = 300
	s := b.newFixture()
	dirs := map[string]string{"Empty": s.dir, "`-tree`": b.tree}
	printHeader("Workspace", "Bare `bash -c true`", "Sandboxed through `serve`", "Ratio", "First call")
	for _, name := range []string{"Empty", "`-tree`"} {
		s.dir = dirs[name]
		if s.dir == "" {
			continue
		}
		c := startStdio(s.command(b.toolgate, "serve", "--settings", denyingSettings))
		sandboxed := func() { call(c, "Bash", object{"command": "true"}) }
		first := timed(sandboxed)
		var bare, ours []time.Duration
		for range rounds {
			bare = append(bare, timed(func() { check(s.command("bash", "-c", "true").Run()) }))
			ours = append(ours, timed(sandboxed))
		}
		s.closeAll(c)
		printRow(name, ms(median(bare)), ms(median(ours)), ratio(median(ours), median(bare)), ms(first))
	}
	fmt.Printf("\nMedians of %d interleaved runs, with three `**` deny rules.\n", rounds)
	return nil
}
