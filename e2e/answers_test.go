//go:build linux

package e2e

import (
	"context"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/tool/tooltest"

	"github.com/toolgate/toolgate/internal/testenv"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
)

// console opens one that runs alone, as a browser with no script would.
func (w *world) console() *visitor {
	w.t.Helper()
	link, _ := w.serveConsole()
	return w.enter(link)
}

func (v *visitor) answer(id, verdict string, more ...string) string {
	v.t.Helper()
	return v.post(http.StatusOK, "/approvals/"+id, append([]string{"verdict", verdict}, more...)...)
}

// watch does what the script of an open page does, until the test ends.
func (v *visitor) watch() {
	v.t.Helper()
	v.post(http.StatusOK, "/watch")
	go func() {
		for pause.For(v.t.Context(), time.Second) == nil {
			statusAndBody(v.web.PostForm(v.base+"/watch", nil))
		}
	}()
}

// awaitApproval returns the id of the first to wait.
func (v *visitor) awaitApproval() (id string) {
	v.t.Helper()
	eventually(v.t, "an approval", func() bool { return strings.Contains(v.get("/approvals"), "data-approval") })
	return find(v.t, `data-approval="(\w+)"`, v.get("/approvals"))
}

// start makes a call that is expected to wait. The function that it returns gives the reply.
func (c *client) start(name string, input object) func() reply {
	done := make(chan reply, 1)
	go func() { done <- c.call(name, input) }()
	return func() reply { return <-done }
}

func wantOK(t *testing.T, r reply) {
	t.Helper()
	if r.failed {
		t.Fatalf("the call failed: %s", r.text)
	}
}

func TestACallWaitsForAnOpenConsole(t *testing.T) {
	everyTransport(t, func(t *testing.T, w *world, open func(dial, ...string) *client) {
		w.prepareTally()
		v := w.console()
		c := open(dial{})
		v.watch()
		result := c.start("Bash", tally)
		id := v.awaitApproval()
		v.get("/calls", ">waiting<", "sh tally.sh")
		v.answer(id, "once")
		wantOK(t, result())

		result = c.start("Bash", tally)
		v.answer(v.awaitApproval(), "denied", "note", "use make <instead>")
		contains(t, result().text, "declined", "use make <instead>")
		w.wantRuns(1)
	})
}

func TestACallWaitsAfterItsClientDeclinedUnread(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	v := w.console()
	v.watch()
	c := w.stdio(dial{options: mcp.ClientOptions{ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		return &mcp.ElicitResult{Action: "cancel"}, nil
	}}})
	result := c.start("Bash", tally)
	v.answer(v.awaitApproval(), "once")
	wantOK(t, result())
}

func TestACommandIsPausedForTheConsole(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.settings(object{"permissions": object{"allow": []string{"Bash(./job.sh)"}, "ask": []string{"Bash(mkdir *)"}}})
	w.script("job.sh", "echo ran >> runs; mkdir made")
	v := w.console()
	v.watch()
	result := w.stdio(dial{}).start("Bash", shell("./job.sh"))
	id := v.awaitApproval()
	v.get("/approvals", "in the middle of a command", "mkdir made")
	v.answer(id, "once")
	wantOK(t, result())
	w.wantRuns(1)
	if !w.exists("made") {
		t.Error("the command did not carry on")
	}
	v.get(find(t, `(/conversations/\w+)`, v.get("/conversations")), `class="met"`, "mkdir made")
}

func TestATimelineListsTheHostsThatWereReached(t *testing.T) {
	w := newWorld(t)
	testenv.Need(t, "curl")
	v := w.console()
	w.withInternet(sayHost)
	c := w.contained(dial{})
	fetch := shell("curl -fsS http://a.example/")
	v.watch()
	result := c.start("Bash", fetch)
	timeline := find(t, `(/conversations/\w+)`, v.answer(v.awaitApproval(), "session"))
	contains(t, result().text, "this is a.example")
	grant := find(t, `name="grant" value="(\w+)"`, v.get(timeline, `Reached <code class="branch">a.example`))

	v.post(http.StatusOK, timeline+"/grants", "grant", grant)
	result = c.start("Bash", fetch)
	v.answer(v.awaitApproval(), "denied", "note", "use the mirror")
	contains(t, result().text, "use the mirror")
	v.get(timeline, "use the mirror")
}

func TestACardShowsAPushsCommits(t *testing.T) {
	eachForge(t, func(t *testing.T, w *world, _ string) {
		c, v := w.contained(dial{}), w.console()
		c.ok("Bash", shell(commit("rounding")+"true"))
		v.watch()
		result := c.start("Bash", shell("git push"))
		id := v.awaitApproval()
		v.get("/approvals", " rounding", "README | 1", "Allow once")
		v.answer(id, "once")
		wantOK(t, result())
		contains(t, w.atForge("trunk"), "rounding")
	})
}

func TestAnAnswerIsAFactWithNoRepeat(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	c, v := w.stdio(dial{}), w.console()
	contains(t, v.answer(approvalID(t, c.fails("Bash", tally)), "always"), "Allowed by tester: Bash(sh tally.sh)")
	contains(t, w.read(".toolgate/settings.local.json"), "Bash(sh tally.sh)")
	contains(t, w.must("audit", "--json", "--approver", "Tester"), "approval:answer", `"always"`, "Bash(sh tally.sh)")
	eventually(t, "the news", func() bool {
		return strings.Contains(c.ok("Bash", shell("ls")), "tester has allowed the Bash call that waited (sh tally.sh)")
	})

	w.must("deny", approvalID(t, c.fails("Bash", shell("touch a"))), "not there")
	eventually(t, "the news", func() bool { return strings.Contains(c.ok("Bash", shell("ls")), "They said: not there") })
	w.wantRuns(0)
}

func TestATeamsUserSavesARuleAtOnce(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	ana := e.join(dial{}, "ana")
	w.newToken("bob")
	v, bob := w.enter(w.link("--user", "ana")), w.enter(w.link("--user", "bob"))
	id := approvalID(t, ana.fails("Write", object{"file_path": "a", "content": "1"}))
	v.answer(id, "always")
	v.get("/rules", "Edit(./a)", "Forget")
	ana.ok("Write", object{"file_path": "a", "content": "private"})
	v.post(http.StatusOK, "/rules/forget", "rule", "Edit(./a)")
	v.answer(approvalID(t, ana.fails("Write", object{"file_path": "a", "content": "2"})), "always")
	v.post(http.StatusOK, "/rules/forget", "rule", "Edit(./a)")
	ana.ok("Write", object{"file_path": "a", "content": "2"})
	lacks(t, v.get("/rules"), "Edit(./a)")
	v.answer(approvalID(t, ana.fails("Write", object{"file_path": "b", "content": "1"})), "session")

	timeline := find(t, `(/conversations/\w+)`, v.get("/conversations"))
	grant := find(t, `name="grant" value="(\w+)"`, v.get(timeline, "&#43;private"))
	lacks(t, bob.get("/conversations"), timeline)
	for _, path := range []string{timeline, timeline + "/diff", timeline + "/undo", "/approvals/" + id} {
		bob.request(http.StatusNotFound, bob.base+path, nil)
	}
	bob.post(http.StatusNotFound, timeline+"/undo")
	bob.post(http.StatusNotFound, timeline+"/grants", "grant", grant)
	lacks(t, bob.post(http.StatusOK, "/watch", "shown", id), "Allowed")
	lacks(t, bob.get("/calls/export?user=ana"), "private")
	v.get(timeline, grant)
}

func TestOneReplicasConsoleAnswersAnothersCall(t *testing.T) {
	w := newWorld(t)
	w.shareDatabase()
	both := w.replicas(tooltest.FreeAddress(t), tooltest.FreeAddress(t))
	ana := both[0].as(dial{}, w.newToken("ana"))
	v := w.enter(w.link("--user", "ana", "--public-url", both[1].url))
	v.watch()
	long := object{"file_path": "a", "content": strings.Repeat("a line\n", 20_000) + "the end\x00\n"}
	result := ana.start("Write", long)
	id := v.awaitApproval()
	v.get("/approvals/"+id, "the end")
	timeline := find(t, `(/conversations/\w+)`, v.answer(id, "session"))
	wantOK(t, result())
	ana.ok("Write", object{"file_path": "a", "content": "granted"})

	v.post(http.StatusOK, timeline+"/grants", "grant", find(t, `name="grant" value="(\w+)"`, v.get(timeline)))
	result = ana.start("Write", long)
	v.answer(v.awaitApproval(), "denied", "note", "too long\x00")
	contains(t, result().text, "too long")
	ana.fails("Read", object{"file_path": "missing"})
	eventually(t, "the cause", func() bool { return strings.Contains(v.get("/calls?outcome=error"), "does not exist") })
	v.get("/conversations", timeline)
}

func TestAWaitEndsBeforeTheApprovalOrWithTheWatcher(t *testing.T) {
	w := newWorld(t)
	v := w.console()
	v.post(http.StatusOK, "/watch")
	w.stdio(dial{}, "--settings", `{"approvalExpirySeconds": 2}`).fails("Bash", shell("touch a"), "Approval needed")
	result := w.stdio(dial{name: "claude-code"}).start("Bash", shell("touch b"))
	eventually(t, "the approval", func() bool { return strings.Contains(v.get("/approvals"), "touch b") })
	v.post(http.StatusUnauthorized, "/leave")
	contains(t, result().text, "toolgate approve")
}

func TestADeniedCallStaysDenied(t *testing.T) {
	w := newWorld(t)
	w.script("bin/make", `echo "$@" >> runs`)
	w.env = []string{"PATH=" + w.path("bin") + ":" + os.Getenv("PATH")}
	c, v := w.stdio(dial{}), w.console()
	ask := func(text string) string { return approvalID(t, c.fails("Bash", shell(text))) }

	v.answer(ask("make deploy ENV=prod"), "denied")
	v.answer(ask("make deploy ENV=staging"), "always")
	c.fails("Bash", shell("make deploy ENV=prod"), "declined")
	w.stdio(dial{}).fails("Bash", shell("make deploy ENV=prod"), "Approval needed")

	// Here the new rule does cover the refused call.
	prod, staging := ask("make ship prod"), ask("make ship staging")
	v.answer(prod, "denied")
	contains(t, v.post(http.StatusConflict, "/approvals/"+staging, "verdict", "always"), "would also cover", "make ship prod")
	v.get("/approvals", "would also cover")
	contains(t, w.typing("n\n", "approve", "--session", staging).stdout, "would also cover")
	v.answer(staging, "always", "cautioned", "yes")
	c.ok("Bash", shell("make ship staging"))
	c.fails("Bash", shell("make ship prod"), "declined")
	c.fails("Bash", shell("make ship prod"), "declined this call earlier")
	c.fails("Bash", shell("ls && make ship prod 2>&1 | tail"), "declined this call earlier")
	lacks(t, w.read("runs"), "prod")
	v.answer(ask("make ship prod"), "once")
	c.ok("Bash", shell("make ship prod"))
}

func TestAnAnswerBearsARepeatAndAStaleTab(t *testing.T) {
	w := newWorld(t)
	v := w.console()
	id := approvalID(t, w.stdio(dial{}).fails("Bash", tally))
	for _, page := range []string{"one", "one", "another"} {
		contains(t, v.answer(id, "once", "page", page), "Allowed once by tester")
	}
	contains(t, v.post(http.StatusConflict, "/approvals/"+id, "verdict", "denied"), "which stands", "Allowed once by tester")
	if lines := w.must("audit", "--tool", "approval:answer"); strings.Count(lines, "\n") != 1 {
		t.Errorf("the answer was audited as:\n%s", lines)
	}
}

func TestWhatRunsIsTheDiffThatWasShown(t *testing.T) {
	w := newWorld(t)
	w.write("a.txt", "old\nold\nold\n")
	c, v := w.stdio(dial{}), w.console()
	edit := object{"file_path": "a.txt", "old_string": "old", "new_string": "new", "replace_all": true}
	v.answer(approvalID(t, c.fails("Edit", edit)), "once")
	w.write("a.txt", "old\nold\nold\nold\nold\n")
	id := approvalID(t, c.fails("Edit", edit))
	lacks(t, w.read("a.txt"), "new")

	// Lines that only move are the same change.
	v.answer(id, "once")
	w.write("a.txt", "a heading\nold\nold\nold\nold\nold\n")
	c.ok("Edit", edit)
}

func TestTwoAgentsAskApart(t *testing.T) {
	w := newWorld(t)
	w.prepareTally()
	first, second, v := w.stdio(dial{name: "first"}), w.stdio(dial{name: "second"}), w.console()
	id := approvalID(t, first.fails("Bash", tally))
	if approvalID(t, second.fails("Bash", tally)) == id {
		t.Fatal("they share an approval")
	}
	v.get("/approvals", ">first ", ">second ")
	timeline := find(t, `(/conversations/\w+)`, v.answer(id, "session"))
	second.fails("Bash", tally, "Approval needed")
	first.ok("Bash", tally)
	first.ok("Bash", tally)

	grant := find(t, `name="grant" value="(\w+)"`, v.get(timeline, "Bash(sh tally.sh)"))
	contains(t, v.post(http.StatusOK, timeline+"/grants", "grant", grant), "Taken back")
	contains(t, v.post(http.StatusOK, timeline+"/grants", "grant", grant), "no longer has")
	first.fails("Bash", tally, "Approval needed")
	w.wantRuns(2)
}

func TestSuggestOffersOnlyRulesWorthKeeping(t *testing.T) {
	w := newWorld(t)
	c := w.stdio(dial{})
	for _, text := range []string{"go test ./a", "go test ./b", "sed -i 1,9d a.go", "sed -i 1,9d a.go", "./once.sh", "go vet ./a", "go vet ./b"} {
		c.fails("Bash", shell(text))
	}
	w.must("deny", approvalID(t, c.fails("Bash", shell("go vet ./c"))))
	offered := w.must("audit", "suggest")
	contains(t, offered, "Bash(go test *)")
	lacks(t, offered, "sed", "once.sh", "go vet")
	contains(t, w.must("audit", "suggest", "--all"), "once.sh")
}

func TestRealClientsCarryOnAfterAConsoleAnswer(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.settings(object{"permissions": object{"defaultMode": "default"}})
			s := c.prepare(w).start()
			v := w.console()
			s.next()
			v.watch()
			s.calls <- scriptedCall{s.prefix + "Bash", shell("touch made && echo carried on")}
			v.answer(v.awaitApproval(), "once")
			contains(t, s.next().result, "carried on")
			v.get("/conversations", strings.Split(c.name, "-")[0])
		})
	}
}
