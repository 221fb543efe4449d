package main

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool"
)

// labelledQueries has a line for each query: its text, a tab, and the tools that would be right.
//
//go:embed toolsearch.tsv
var labelledQueries string

func benchToolSearch(b *suite) error {
	s := b.newFixture()
	servers := object{}
	for name, argv := range map[string][]string{
		"everything": {"mcp-server-everything"}, "filesystem": {"mcp-server-filesystem", s.dir}, "memory": {"mcp-server-memory"},
		"playwright": {"playwright-mcp"}, "github": {"mcp-server-github"},
	} {
		if !onPath(argv[0]) {
			fmt.Println("Skipped: it needs", argv[0], "on PATH.")
			return nil
		}
		servers[name] = object{"command": argv[0], "args": argv[1:]}
	}
	config := string(tool.JSON(object{"mcpServers": servers}))
	listed := must(s.command(b.toolgate, "tools", "--tools", "", "--mcp-config", config).Output())
	c := startStdio(s.command(b.toolgate, "serve", "--mcp-config", config))
	defer c.stop()
	var asked, first, inFive int
	for line := range strings.Lines(labelledQueries) {
		query, right, ok := strings.Cut(strings.TrimSpace(line), "\t")
		if !ok || strings.HasPrefix(line, "#") {
			continue
		}
		var found []string
		for line := range strings.Lines(textOf(call(c, "ToolSearch", object{"query": query}))) {
			if name, ok := strings.CutPrefix(strings.TrimSpace(line), "## "); ok {
				found = append(found, name)
			}
		}
		asked++
		rank := slices.IndexFunc(found, func(name string) bool { return slices.Contains(strings.Fields(right), name) })
		if rank == 0 {
			first++
		}
		if rank >= 0 {
			inFive++
		}
	}
	printHeader("Upstream tools", "Queries", "Right tool first", "In the first five")
	share := func(n int) string { return fmt.Sprintf("%d (%.0f%%)", n, 100*float64(n)/float64(asked)) }
	printRow(fmt.Sprint(strings.Count(string(listed), "__")), fmt.Sprint(asked), share(first), share(inFive))
	return nil
}
