//go:build linux

package e2e

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestCallsSayWhatBecameOfThem(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"permissions": object{"allow": []string{"Bash(exit *)"}, "deny": []string{"Bash(git push *)"}}})
	c, v := w.stdio(dial{}), w.console()
	c.fails("Bash", shell("touch Waits"))
	v.answer(approvalID(t, c.fails("Bash", shell("touch allowed"))), "once")
	v.answer(approvalID(t, c.fails("Bash", shell("touch unwanted"))), "denied")
	c.fails("Bash", shell("git push origin"))
	c.fails("Bash", shell("exit 3"))
	c.fails("Read", object{"file_path": "missing.txt"})
	c.fails("=HYPERLINK(1)", object{})
	c.fails("Read", object{"file_path": "@SUM(1);=2+é"})

	lacks(t, v.get("/calls?q=wAITS", `badge waiting">`), `badge refused">`)
	lacks(t, v.get("/calls?q=touch+allowed", `badge approved">`, "once, by tester"), `badge refused">`)
	lacks(t, v.get("/calls?q=unwanted", `badge declined">`), `badge refused">`)
	v.get("/calls?outcome=error", "Exit code 3", "does not exist")
	today := time.Now().UTC()
	for query, want := range map[string][2]string{
		"outcome=waiting": {"touch Waits", "touch allowed"},
		"outcome=refused": {"git push origin", "touch Waits"},
		"decision=deny":   {"git push origin", "exit 3"},
		"approver=Tester": {"touch unwanted", "touch Waits"},
		"conversation=x":  {"No calls match", "exit 3"},
		"from=" + today.AddDate(0, 0, -1).Format(time.DateOnly) + "&to=" + today.Format(time.DateOnly): {"exit 3", "No calls match"},
		"to=" + today.AddDate(0, 0, -2).Format(time.DateOnly):                                          {"No calls match", "exit 3"},
	} {
		lacks(t, v.get("/calls?"+query, want[0]), want[1])
	}
	contains(t, v.request(http.StatusBadRequest, v.base+"/calls?from=yesterday", nil), "like 2027-01-31")

	exported := v.get("/calls/export?format=csv", "'=HYPERLINK(1)", "'@SUM(1);'=2+é", "approved", "Exit code 3")
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	if lines := strings.Count(v.get("/calls/export?format=jsonl"), "\n"); err != nil || len(rows) != 11 || lines != 10 {
		t.Errorf("8 calls and 2 answers made %d rows and %d lines, %v", len(rows), lines, err)
	}
}

func TestOneConsoleCoversEveryProject(t *testing.T) {
	w := newWorld(t)
	w.write(".toolgate/settings.json", `{"permissions": {"deny": ["Bash(make *)"], "allow": ["Bash(untrusted *)"]}}`)
	other := filepath.Dir(w.write("~/other/.toolgate/settings.json", `{"permissions": {"ask": ["Bash(make *)"]}}`))
	other = filepath.Dir(other)
	v := w.console()
	c := w.stdio(dial{name: "elsewhere"}, "-C", other, "--allowedTools", "Bash(flagged *)")
	c.ok("Bash", shell("ls"))
	inOther := "?" + url.Values{"project": {other}}.Encode()
	eventually(t, "the agent's flags", func() bool { return strings.Contains(v.get("/rules"+inOther), "Bash(flagged *)") })

	contains(t, v.post(http.StatusOK, "/rules", "tool", "Bash", "input", "make all"), "The deny rule", "toolgate trust", "Bash(untrusted *)")
	lacks(t, v.post(http.StatusOK, "/rules"+inOther, "tool", "Bash", "input", "make all"), "The deny rule", "untrusted")
	w.enter(w.link("-C", other)).get("/rules", other+`" selected`)
	v.request(http.StatusNotFound, v.base+"/rules?project="+url.QueryEscape(w.home), nil)

	w.write("~/other/.toolgate/settings.json", `{"permissions": `)
	for _, path := range []string{"/conversations", "/rules" + inOther, "/upstreams" + inOther} {
		eventually(t, path, func() bool { return strings.Contains(v.get(path), "settings are broken") })
	}
	c.Close()
	eventually(t, "its end", func() bool { return strings.Contains(v.get("/conversations", "elsewhere in other"), "Earlier") })
}

func TestAKilledAgentsCallIsNotShownAsRunning(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--allowedTools", "Bash")
	e.streamable(dial{}).start("Bash", shell("sleep 30"))
	eventually(t, "the call", func() bool { return strings.Contains(w.must("audit"), "running") })
	w.enter(w.link()).get("/conversations", `badge running">`, "sleep 30")
	_ = e.cmd.Process.Kill()
	<-e.exited
	v := w.console()
	eventually(t, "the truth", func() bool { return strings.Contains(v.get("/calls"), ">cut off<") })
	v.get("/conversations", "Earlier")
}

func TestTheConsoleStartsWhereTheSettingsAreBroken(t *testing.T) {
	w := newWorld(t)
	w.write(".toolgate/settings.json", `{"permissions": `)
	v := w.console()
	contains(t, v.request(http.StatusBadRequest, v.base+"/rules", nil), "cannot be loaded", "settings.json")
}

func TestUpstreamsTellOfEachAgentsCopy(t *testing.T) {
	w := newWorld(t)
	server := fixture("sdk", nil)
	server["command"] = w.script("~/flaky.sh", fmt.Sprintf(`test -e ~/down && exit 1; exec %s`, quote(server["command"].(string))))
	w.servers(object{"up": server})
	c, v := w.stdio(dial{name: "agent"}, "--allowedTools", "up__*"), w.console()
	shows := func(health string) {
		t.Helper()
		eventually(t, health, func() bool {
			return strings.Contains(v.get("/upstreams"), "</h2>\n    <span class=\"badge "+health+`">`)
		})
	}
	c.ok("up__echo", object{"text": "hello"})
	shows("connected")
	c.fails("up__crash", object{})
	shows("failing")
	contains(t, v.post(http.StatusOK, "/upstreams", "server", "up"), "got no answer", ">agent</a>")
	c.ok("up__echo", object{"text": "hello"})
	shows("connected")

	w.write("~/down", "")
	c.fails("up__crash", object{})
	shows("failed")
}
