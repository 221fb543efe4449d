//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	localLink   = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// isNoSettings knows the JSON examples of a call, an audit line and a webhook.
	isNoSettings = regexp.MustCompile(`^\{ ?"(operation|v|version)"`)
)

// everyPage visits the README and the manual.
func everyPage(t *testing.T, visit func(path, text string)) {
	paths, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(paths, "../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		visit(path, string(text))
	}
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	readme, _ := os.ReadFile("../README.md")
	everyPage(t, func(path, text string) {
		if name := strings.TrimPrefix(path, "../"); name != "README.md" && !strings.Contains(string(readme), "("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range localLink.FindAllStringSubmatch(fencedBlock.ReplaceAllString(text, ""), -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			_, err := os.Stat(target)
			page, _ := os.ReadFile(target)
			hasAnchor := slices.ContainsFunc(heading.FindAllStringSubmatch(string(page), -1), func(h []string) bool {
				return strings.NewReplacer(" ", "-", ",", "", "`", "").Replace(strings.ToLower(h[1])) == link[2]
			})
			if err != nil || link[2] != "" && !hasAnchor {
				t.Errorf("%s: %s leads nowhere", path, link[0])
			}
		}
	})
}

func TestTheDocsSettingsLoadCleanly(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"DB_URL=x"}
	loaded := 0
	everyPage(t, func(path, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			isSettings := slices.Contains([]string{"json", "jsonc", "yaml"}, block[1]) && !isNoSettings.MatchString(block[2])
			if !isSettings {
				continue
			}
			flag := "--settings"
			if strings.Contains(block[2], `"mcpServers"`) {
				flag = "--mcp-config"
			}
			result := w.run("check", flag, w.write("~/example."+block[1], block[2]), "Glob", `{"pattern": "*"}`)
			if loaded++; result.status != 0 || strings.Contains(result.stderr, "mistakes") {
				t.Errorf("%s:\n%s\n%s", path, block[2], result.stderr)
			}
		}
	})
	if loaded < 5 {
		t.Errorf("only %d examples were found", loaded)
	}
}

// The commands that need nothing but a project are run. The others, which want a server, a
// model or a person, are held to their flags.
func TestTheDocsCommandsWork(t *testing.T) {
	w := newWorld(t)
	w.write("new.json", "{}")
	tried := 0
	everyPage(t, func(path, text string) {
		for _, block := range fencedBlock.FindAllStringSubmatch(text, -1) {
			if block[1] != "sh" {
				continue
			}
			for _, args := range toolgateCommands(t, block[2]) {
				selfContained := slices.Contains([]string{"check", "audit", "approvals", "preset", "tools", "doctor", "version"}, args[0])
				if !selfContained || slices.Contains(args, "--follow") || slices.Contains(args, "--watch") || args[0] == "doctor" && len(args) > 1 {
					args = slices.Insert(args, 1, "--help=true")
				}
				tried++
				if result := w.run(args...); result.status != 0 {
					t.Errorf("%s: toolgate %s\n%s", path, strings.Join(args, " "), result.stderr)
				}
			}
		}
	})
	if tried < 15 {
		t.Errorf("only %d commands were found", tried)
	}
}

func toolgateCommands(t *testing.T, script string) (commands [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%v in:\n%s", err, script)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 1 && call.Args[0].Lit() == "toolgate" {
			if args, err := expand.Fields(&expand.Config{}, call.Args[1:]...); err == nil {
				commands = append(commands, args)
			}
		}
		return true
	})
	return commands
}
