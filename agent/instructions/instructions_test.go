package instructions

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
)

func load(t *testing.T, files map[string]string) *Set {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err == nil {
		err = os.MkdirAll(filepath.Join(dir, ".claude", "rules"), 0o700)
	}
	for name, text := range files {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return Load(config.Places{Workspace: dir}, nil, func(fspath.Path, bool) error { return nil })
}

func TestImportsAreBounded(t *testing.T) {
	big := strings.Repeat("x", maxBytes*2/3)
	set := load(t, map[string]string{"CLAUDE.md": "top @a @b @c", "a": big + " @CLAUDE.md @a", "b": big, "c": "small"})
	if len(set.Text) > maxBytes || strings.Count(set.Text, "top @a") != 1 || !strings.HasSuffix(set.Text, "small") {
		t.Errorf("%d bytes were loaded", len(set.Text))
	}
	if len(set.Skipped) != 1 || !strings.Contains(set.Skipped[0], "1 MB together") {
		t.Errorf("skipped: %q", set.Skipped)
	}
}

func TestARulesPathsMayHoldBraces(t *testing.T) {
	set := load(t, map[string]string{".claude/rules/web.md": "---\npaths: docs/*, src/**/*.{ts,tsx}\n---\nUse types."})
	nearby := func(name string) string { return set.Nearby(filepath.Join(set.places.Workspace, name)) }
	if nearby("src/a/b.go") != "" || !strings.HasSuffix(nearby("src/a/b.tsx"), "Use types.") {
		t.Error("the rule did not apply to just the files that it names")
	}
}

func TestAnOpenBraceLosesNoOtherPath(t *testing.T) {
	set := load(t, map[string]string{".claude/rules/web.md": "---\npaths: ['a\\{b', 'src/**']\n---\nUse types."})
	if !strings.HasSuffix(set.Nearby(filepath.Join(set.places.Workspace, "src/b.ts")), "Use types.") {
		t.Error("the rule did not apply")
	}
}

func FuzzScan(f *testing.F) {
	f.Add("@a `@b`\n<!-- @c\n-->@d\n```\n@e\n```\n")
	f.Fuzz(func(t *testing.T, markdown string) {
		text, imports := scan(markdown)
		for _, name := range imports {
			if !strings.Contains(text, "@"+name) {
				t.Errorf("%q is imported, but is not in %q", name, text)
			}
		}
	})
}
