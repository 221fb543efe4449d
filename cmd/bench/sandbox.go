package main

import (
	"fmt"
	"time"
)

func benchSandbox(l *lab) error {
	const rounds = 300
	s := l.newSite()
	dirs := map[string]string{"Empty": s.dir, "`-tree`": l.tree}
	printHeader("Workspace", "Bare `bash -c true`", "Sandboxed through `serve`", "Ratio", "First call")
	for _, name := range []string{"Empty", "`-tree`"} {
		if s.dir = dirs[name]; s.dir == "" {
			continue
		}
		settings := `{"sandbox": {"failIfUnavailable": true}, "permissions": {"deny": ["Read(**/*.pem)", "Read(**/.env)", "Read(**/secrets/**)"]}}`
		c := startStdio(s.command(l.toolgate, "serve", "--settings", settings))
		sandboxed := func() { call(c, "Bash", object{"command": "true"}) }
		first := timed(sandboxed)
		var bare, ours []time.Duration
		for range rounds {
			bare = append(bare, timed(func() { check(s.command("bash", "-c", "true").Run()) }))
			ours = append(ours, timed(sandboxed))
		}
		c.stop()
		printRow(name, ms(median(bare)), ms(median(ours)), times(median(ours), median(bare)), ms(first))
	}
	fmt.Printf("\nMedians of %d interleaved runs, with three `**` deny rules.\n", rounds)
	return nil
}
