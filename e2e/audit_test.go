//go:build linux

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

const auditFile = "~/.local/state/toolgate/audit/audit.jsonl"

func TestEachCallLeavesOneLine(t *testing.T) {
	w := newWorld(t)
	w.env = []string{"DEPLOY_TOKEN=plainlookingvalue"}
	c := w.stdio(dial{}, "--allowedTools", "Bash(sh *)", "--disallowedTools", "Bash(rm *)")
	w.write("gate.sh", "touch started; until [ -e go ]; do sleep 0.01; done")
	follower := w.open("audit", "--follow", "--tool", "bash")
	done := make(chan reply)
	go func() {
		done <- c.call("Bash", object{"command": "sh gate.sh --password hunter2hunter2 plainlookingvalue"})
	}()
	eventually(t, "the call", func() bool { return w.exists("started") && strings.Contains(follower.String(), "running") })
	w.write("go", "")
	<-done
	eventually(t, "its end in the follower", func() bool { return strings.Contains(follower.String(), " ok ") })
	c.fails("Bash", object{"command": "rm x"})
	c.fails("Read", object{"file_path": "missing"})
	c.fails("Nothing", nil)

	var got []string
	for line := range strings.Lines(w.read(auditFile)) {
		var r struct {
			V                                        int
			Principal, Tool, Decision, Rule, Outcome string
		}
		if err := json.Unmarshal([]byte(line), &r); err != nil || r.V != 1 || r.Principal != "tester" {
			t.Fatalf("%s: %v", line, err)
		}
		got = append(got, strings.Join([]string{r.Tool, r.Decision, r.Rule, r.Outcome}, "|"))
	}
	if want := "Bash|allow|Bash(sh *)|ok Bash|deny|Bash(rm *)|refused Read|allow||error Nothing|||invalid"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
	lacks(t, w.read(auditFile), "hunter2", "plainlookingvalue")
	if denied := w.must("audit", "--decision", "deny", "--since", "1d"); strings.Count(denied, "\n") != 1 || !strings.Contains(denied, "rm x") {
		t.Errorf("denied calls:\n%s", denied)
	}
}

func TestAChangeDoesNotRunUnrecorded(t *testing.T) {
	w := newWorld(t)
	w.write("~/.local/state/toolgate/audit", "a file where the folder should be")
	w.write("a.txt", "readable")
	c := w.stdio(dial{}, bypass...)
	c.fails("Write", object{"file_path": "b.txt", "content": "x"}, "did not run", "--state-dir")
	c.ok("Read", object{"file_path": "a.txt"}, "readable")
	if w.exists("b.txt") {
		t.Error("the write ran")
	}
}

func TestSuggestAndReplay(t *testing.T) {
	w := newWorld(t)
	c := w.stdio(dial{})
	for _, command := range []string{"npm test", "npm test", "npm test && make", "ls"} {
		c.call("Bash", object{"command": command})
	}
	w.must("deny", approvalID(t, c.fails("Bash", object{"command": "make"})))
	c.fails("Bash", object{"command": "make"}, "declined")
	var suggestions []struct {
		Rule    string
		Prompts int
	}
	if err := json.Unmarshal([]byte(w.must("audit", "suggest", "--json")), &suggestions); err != nil {
		t.Fatal(err)
	}
	if len(suggestions) != 1 || !strings.HasPrefix(suggestions[0].Rule, "Bash(npm test") || suggestions[0].Prompts != 3 {
		t.Errorf("suggested %+v", suggestions)
	}
	next := w.write("~/next.yaml", "permissions:\n  allow: ['Bash(npm test)']\n  deny: ['Bash(ls *)']\n")
	contains(t, w.must("audit", "replay", "--settings", next), "ask -> allow", "allow -> deny", "3 of 6 decisions")
	for settings, want := range map[string]int{next: 3, "{}": 0} {
		var changes []struct{ Was, Now string }
		if err := json.Unmarshal([]byte(w.must("audit", "replay", "--json", "--settings", settings)), &changes); err != nil || len(changes) != want {
			t.Errorf("with %s: %+v, %v", settings, changes, err)
		}
	}
}

func TestAuditIsSearchedByWhatACallSaid(t *testing.T) {
	w := newWorld(t)
	w.must("call", "--allowedTools", "Write", "Write", `{"file_path": "a.go", "content": "import \"fmt\" C:\\dir h\u00e9llo a\/b"}`)
	for _, text := range []string{`import "fmt"`, `C:\dir`, "héllo", "a/b"} {
		contains(t, w.must("audit", "--grep", text), "a.go")
	}
	lacks(t, w.must("audit", "--grep", "hello"), "a.go")
	for flag, want := range map[string]string{"--decision=denied": "allow, ask or deny", "--outcome=failed": "error refused", "--tool=[a": "glob"} {
		contains(t, w.run("audit", flag).stderr, want)
	}
}
