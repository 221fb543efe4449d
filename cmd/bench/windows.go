package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/tool"
)

const denyingSettings = `{"sandbox": {"failIfUnavailable": true}, "permissions": {"deny": ["Read(**/*.pem)", "Read(**/.env)", "Read(**/secrets/**)"]}}`

func benchWindows(b *suite) error {
	if !onPath("rg") {
		fmt.Println("Skipped: it needs rg on PATH.")
		return nil
	}
	monorepo := b.newFixture()
	monorepo.writeMonorepo()
	if b.tree != "" {
		s := b.newFixture()
		s.dir = b.tree
		b.compareWindows(s, "`-tree`", queries()[0])
		fmt.Println()
	}
	time.Sleep(2 * time.Second) // the index saves nothing of a newer file
	b.compareWindows(monorepo, "Monorepo", query{pattern: "symbol4242", mode: "files_with_matches"})
	return nil
}

// writeMonorepo makes 10,000 sources, and 200,000 ignored files in 25,000 folders.
func (s fixture) writeMonorepo() {
	for i := range 10_000 {
		text := strings.Repeat(fmt.Sprintf("export const symbol%d = (input: string) => input.trim();\n", i), 80)
		s.write(fmt.Sprintf("packages/p%d/src/m%d/s%d.ts", i%200, i/200%5, i), text)
	}
	for i := range 200 {
		s.write(fmt.Sprintf("packages/p%d/.env", i), "KEY=value\n")
	}
	for i := range 25_000 {
		dir := filepath.Join(s.dir, fmt.Sprintf("node_modules/pkg%d", i/5), []string{"", "lib", "lib/esm", "dist", "dist/types"}[i%5])
		check(os.MkdirAll(dir, 0o755))
		for j := range 8 {
			check(os.WriteFile(fmt.Sprintf("%s/f%d.js", dir, j), nil, 0o644))
		}
	}
	s.write(".gitignore", "node_modules\n.env\n")
	check(s.command("git", "init", "-q").Run())
}

// turns holds the times of ripgrep's scan and of something else, which take turns.
type turns struct{ theirs, ours []time.Duration }

func (b *suite) compareWindows(s fixture, name string, q query) {
	const windows, rounds = 8, 5
	open := func() *stdioClient { return startStdio(s.command(b.toolgate, "serve", "--settings", denyingSettings)) }
	want := placesIn(head(q.ripgrep(s), 0), q.mode) // this also warms the cache
	grep := func(c *stdioClient) {
		if got := placesIn(wholeText(call(c, "Grep", q.input(0))), q.mode); !slices.Equal(got, want) {
			panic(fmt.Sprintf("toolgate found %q, and ripgrep %q", got, want))
		}
	}
	echo := func(c *stdioClient) { call(c, "Bash", object{"command": "echo hi"}) }

	var firstEver, newGrep, newCommand, laterCommand, morning, singleCall turns
	for range rounds {
		c := open()
		firstEver.ours = append(firstEver.ours, timed(func() { grep(c) }))
		s.closeAll(c)
		check(os.RemoveAll(filepath.Join(s.home, ".local/state/toolgate/index")))
		firstEver.theirs = append(firstEver.theirs, timed(func() { head(q.ripgrep(s), 0) }))
	}
	all := []*stdioClient{open()}
	grep(all[0])
	s.awaitIndex()
	echo(all[0])
	watchesOfOne := sumOver(s.family(all), watches)
	for range windows - 1 {
		c := open()
		all = append(all, c)
		newGrep.ours = append(newGrep.ours, timed(func() { grep(c) }))
		newCommand.ours = append(newCommand.ours, timed(func() { echo(c) }))
		laterCommand.ours = append(laterCommand.ours, medianTime(rounds, func() { echo(c) }))
		newGrep.theirs = append(newGrep.theirs, timed(func() { head(q.ripgrep(s), 0) }))
	}
	newCommand.theirs = newGrep.theirs
	memory, watchesOfAll := sumOver(s.family(all), proportionalKB), sumOver(s.family(all), watches)
	s.closeAll(all...)
	for range rounds {
		c := open()
		morning.ours = append(morning.ours, timed(func() { grep(c) }))
		s.closeAll(c)
		singleCall.ours = append(singleCall.ours, timed(func() { check(s.command(b.toolgate, "call", "Grep", string(tool.JSON(q.input(0)))).Run()) }))
		s.closeAll()
		morning.theirs = append(morning.theirs, timed(func() { head(q.ripgrep(s), 0) }))
	}
	singleCall.theirs = morning.theirs

	printHeader(fmt.Sprintf("%s, %d files", name, len(head(s.command("rg", "--files", "--hidden", "--no-ignore", "-g", "!.git"), 0))), "ripgrep's scan", "toolgate", "Ratio")
	row := func(name string, r turns) {
		printRow(name, ms(median(r.theirs)), ms(median(r.ours)), ratio(median(r.theirs), median(r.ours)))
	}
	row("A new window's first Grep, with another open", newGrep)
	row("The first Grep of the day, with nothing running", morning)
	row("`toolgate call Grep`, with nothing running", singleCall)
	row("The first Grep ever, with no index", firstEver)
	row("A new window's first command", newCommand)
	printRow("Its later commands", "", ms(median(laterCommand.ours)), "")
	printRow("Eight windows, summed PSS", "", mb(float64(memory)/1024), "")
	printRow("inotify watches: one window, and eight", "", fmt.Sprintf("%d, %d", watchesOfOne, watchesOfAll), "")
}
