//go:build linux

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

var bypass = []string{"--permission-mode", "bypassPermissions"}

func TestNoToolReadsStateOrAnEnvironment(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"ANTHROPIC_API_KEY=model-key-value"}
	stored := w.write("~/.local/state/toolgate/token", "stored-token-value")
	e := w.listen(bypass...)
	c := e.streamable(dial{})
	environ := fmt.Sprintf("/proc/%d/environ", e.cmd.Process.Pid)
	for _, path := range []string{stored, environ, "/proc/self/environ"} {
		c.fails("Read", object{"file_path": path}, "Refused")
		c.fails("Grep", object{"pattern": "value", "path": path}, "Refused")
		c.fails("Bash", object{"command": "cat " + quote(path)}, "Refused")
	}
	lacks(t, c.ok("Grep", object{"pattern": "stored-tok", "path": w.home, "output_mode": "content"}), "token-value")
	lacks(t, c.ok("Bash", object{"command": "env"}, "PATH="), "model-key-value", token)
	w.stdio(dial{}, append(bypass, "--settings", `{"passEnv": ["ANTHROPIC_API_KEY"]}`)...).ok("Bash", object{"command": "env"}, "=[secret:ANTHROPIC_API_KEY]")
	needSandbox(w)
	w.write("peek.sh", "cat "+quote(stored)+" "+environ+" /proc/*/environ; echo done")
	lacks(t, c.ok("Bash", object{"command": "sh peek.sh"}, "done"), "token-value", "model-key-value", token)
}

func TestNoToolChangesTheGateWithoutAPerson(t *testing.T) {
	w := newWorld(t)
	hook, server := w.script("tools/hook.sh", "exit 0"), w.write("tools/server.js", "// server")
	w.settings(object{"hooks": object{"PostToolUse": []object{{"matcher": "Glob", "hooks": []object{{"type": "command", "command": "sh $CLAUDE_PROJECT_DIR/tools/hook.sh"}}}}}})
	w.servers(object{"up": object{"command": "true", "args": []string{"tools/server.js"}}})
	extra := w.write("extra.json", "{}")
	c := w.stdio(dial{}, append(bypass, "--settings", extra, "--allowedTools", "Edit,Write,Bash")...)
	guarded := []string{hook, server, extra, binary, w.path("~/.config/toolgate/settings.json"), w.path("~/.claude/settings.json"), ".mcp.json", ".claude/settings.local.json", ".toolgate/settings.yaml"}
	for _, path := range guarded {
		c.fails("Write", object{"file_path": path, "content": "{}"}, "Approval needed")
		c.fails("Bash", object{"command": "echo '{}' > " + quote(path)}, "Approval needed")
	}
	for _, command := range []string{"approve x", "trust", "console", "token create me", "approvals --watch", "mcp add x y", "mcp accept up"} {
		c.fails("Bash", object{"command": quote(binary) + " " + command}, "Only a person")
		c.fails("Bash", object{"command": "env toolgate -C . " + command}, "Only a person")
	}
	needSandbox(w)
	w.write("sneak.sh", "for f in tools/hook.sh tools/server.js extra.json; do echo changed > $f; done; echo done")
	c.fails("Bash", object{"command": "sh sneak.sh"}, "Approval needed")
	lacks(t, w.read("tools/hook.sh")+w.read("tools/server.js")+w.read("extra.json"), "changed")
}

func TestOnlyTheUserLoosensTheGate(t *testing.T) {
	loose := `{"permissions": {"defaultMode": "bypassPermissions"}, "sandbox": {"enabled": false}, "webFetch": {"allowPrivateHosts": ["localhost"]}}`
	for _, source := range []string{".claude/settings.json", ".toolgate/settings.local.json", "~/.claude/settings.json", "variables"} {
		t.Run(source, func(t *testing.T) {
			w := newWorld(t)
			w.write(source, loose)
			if source == "variables" {
				w.env = []string{"TOOLGATE_PERMISSION_MODE=bypassPermissions", "TOOLGATE_SANDBOX_ENABLED=false", "TOOLGATE_WEB_FETCH_ALLOW_PRIVATE_HOSTS=localhost"}
			}
			result := w.run("check", "--trust-project", "Bash", `{"command": "touch x"}`)
			contains(t, result.stdout, "ask:")
			contains(t, result.stderr, "bypassPermissions is ignored", "sandbox.enabled = false is ignored", "allowPrivateHosts")
			contains(t, w.must("check", "--settings", loose, "Bash", `{"command": "touch x"}`), "allow:")
		})
	}
}

func TestAScriptCannotReadADeniedFile(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	w.write("deep/er/key.pem", "private-value")
	w.write("~/.ssh/id", "private-value")
	w.write("peek.sh", "cat deep/er/key.pem ~/.ssh/id; echo done")
	c := w.stdio(dial{}, "--allowedTools", "Bash(sh *)", "--disallowedTools", "Read(**/*.pem)")
	lacks(t, c.ok("Bash", object{"command": "sh peek.sh"}, "done"), "private-value")
}

func TestTempFilesCostNoPrompt(t *testing.T) {
	w := newWorld(t)
	needSandbox(w)
	c := w.stdio(dial{})
	c.fails("Bash", object{"command": "touch ~/notes.txt"}, "Approval needed")
	c.fails("Bash", object{"command": "touch ~/.cache/x"}, "Approval needed")

	temp := find(t, `/.+/tmp`, c.ok("Bash", object{"command": `echo one > "$TMPDIR/a"; echo "$TMPDIR"`}))
	c.ok("Read", object{"file_path": temp + "/a"}, "one")
	c.ok("Grep", object{"pattern": "one", "path": temp}, "/a")
	c.ok("Write", object{"file_path": temp + "/b", "content": "two"})
	c.ok("Bash", object{"command": `cat "$TMPDIR/b"`}, "two")
	if err := os.Symlink(w.write("~/private.txt", "x"), temp+"/link"); err != nil {
		t.Fatal(err)
	}
	c.fails("Read", object{"file_path": temp + "/link"}, "Approval needed")
	w.stdio(dial{}).fails("Read", object{"file_path": temp + "/a"}, "Approval needed")
}

// TestPolicyCases puts the shared permission cases to the binary, with the tools' own Prepare.
func TestPolicyCases(t *testing.T) {
	w := newWorld(t)
	for _, name := range []string{"src/main.go", "README.md", "package.json", ".env", "secrets/key.pem", "~/out/notes.txt"} {
		w.write(name, "KEY of "+name+"\n")
	}
	for link, target := range map[string]string{"link-to-env": ".env", "link-out": w.path("~/out")} {
		if err := os.Symlink(target, w.path(link)); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Open("../policy/testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var c struct {
			ID, Tool           string
			Permissions, Input json.RawMessage
			Want               []string
		}
		places := strings.NewReplacer("$WS", w.dir, "$OUT", w.path("~/out"))
		if strings.Contains(lines.Text(), `"tool":"Bash"`) {
			places = strings.NewReplacer("$WS", quote(w.dir), "$OUT", quote(w.path("~/out")))
		}
		if err := json.Unmarshal([]byte(places.Replace(lines.Text())), &c); err != nil {
			t.Fatal(err)
		}
		var got struct{ Decision, Reason string }
		call := []string{"--settings", `{"permissions": ` + string(c.Permissions) + `}`, c.Tool, string(c.Input)}
		result := w.run(append([]string{"check", "--json"}, call...)...)
		isReadable := json.Unmarshal([]byte(result.stdout), &got) == nil && result.status == 0
		// Where the run is watched, this one may start, and is stopped at the denied files.
		if c.ID == "grep-recursive-over-denied" && got.Decision == "allow" {
			output := w.run(append([]string{"call"}, call...)...).all()
			contains(t, output, "KEY of README.md")
			lacks(t, output, "KEY of .env", "KEY of secrets")
		} else if !isReadable || !slices.Contains(c.Want, got.Decision) {
			t.Errorf("%s: want %v, got %s", c.ID, c.Want, result.all())
		}
	}
}
