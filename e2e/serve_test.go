//go:build linux

package e2e

import (
	"slices"
	"testing"
)

func TestFindReadEditRun(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		w.write("src/greet.sh", "echo helo\n")
		w.write(".env", "KEY=helo-secret\n")
		w.settings(object{"permissions": object{"allow": []string{"Edit(./src/**)", "Bash(sh *)"}, "deny": []string{"Read(./.env)", "NotebookEdit"}}})
		c := open(dial{})
		if names := c.toolNames(); !slices.Contains(names, "Grep") || slices.Contains(names, "NotebookEdit") {
			t.Errorf("listed: %v", names)
		}
		c.ok("Glob", object{"pattern": "**/*.sh"}, "greet.sh")
		lacks(t, c.ok("Grep", object{"pattern": "helo", "output_mode": "content"}, "greet.sh"), "secret")
		c.ok("Read", object{"file_path": "src/greet.sh"}, "echo helo")
		c.ok("Edit", object{"file_path": "src/greet.sh", "old_string": "helo", "new_string": "hello"})
		c.ok("Bash", object{"command": "sh src/greet.sh"}, "hello")
		lacks(t, c.fails("Read", object{"file_path": ".env"}, "Read(./.env)"), "secret")
		c.fails("Bash", object{"command": "sh src/greet.sh && rm -rf src"}, "toolgate approve", "Bash(rm")
		if !w.exists("src/greet.sh") {
			t.Error("the refused command ran")
		}
	})
}
