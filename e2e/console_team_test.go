//go:build linux

package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestAnotherPersonApproves(t *testing.T) {
	w := newWorld(t)
	told := make(chan string, 10)
	webhook := w.remoteFixture(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		told <- string(body)
	}))
	allow := w.script("~/allow", `echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'`)
	w.settings(object{
		"permissions": object{"defaultMode": "bypassPermissions", "allow": []string{"Write"}, "ask": []string{"Write"}},
		"approvers":   []object{{"rules": []string{"Edit(./prod/**)"}, "group": "leads", "webhook": webhook}},
		"hooks":       object{"PermissionRequest": []object{{"hooks": []object{{"type": "command", "command": allow}}}}},
	})
	e := w.listen("--team")
	// She is a lead herself, and her client says yes to everything.
	ana := e.join(answering(legacy, object{"decision": "always"}), "ana", "--group", "leads", "--admin")
	w.newToken("lea", "--group", "leads")
	w.newToken("bob", "--admin")
	caller, lead, bob := w.enter(w.link("--user", "ana")), w.enter(w.link("--user", "lea")), w.enter(w.link("--user", "bob"))

	ana.ok("Write", object{"file_path": "notes", "content": "hers to allow"})
	deploy := object{"file_path": "prod/config", "content": "replicas: 0"}
	id := approvalID(t, ana.fails("Write", deploy, "another person in the group leads", e.url))
	answerPath, summons := "/approvals/"+id, <-told
	contains(t, summons, `"user":"ana"`, `"url":"`+e.url+answerPath)
	lacks(t, summons, "replicas")

	lacks(t, caller.get(answerPath, "Waiting for another person"), "Allow once")
	caller.post(http.StatusConflict, answerPath, "verdict", "once")
	lacks(t, bob.get("/approvals"), id)
	bob.post(http.StatusConflict, answerPath, "verdict", "once")
	contains(t, w.run("approve", id).all(), "only another person")
	lead.get(answerPath, "replicas: 0")
	lead.post(http.StatusConflict, answerPath, "verdict", "session")
	lead.post(http.StatusConflict, answerPath, "verdict", "always")
	ana.fails("Write", deploy, id)

	lead.post(http.StatusOK, answerPath, "verdict", "once")
	ana.fails("Write", object{"file_path": "prod/config", "content": "replicas: 9"}, "Approval needed")
	ana.ok("Write", deploy)
	caller.get("/calls", "once, by lea")
	lead.post(http.StatusOK, "/approvals/"+approvalID(t, ana.fails("Write", deploy)), "verdict", "denied")
	ana.fails("Write", deploy, "lea declined")
}

func TestAnEarlierGrantDoesNotStandForAnApprover(t *testing.T) {
	w := newWorld(t)
	asks := object{"ask": []string{"Bash(touch *)"}}
	w.settings(object{"permissions": asks})
	c, touch := w.stdio(answering(legacy, object{"decision": "session"})), object{"command": "touch made"}
	c.ok("Bash", touch)
	w.settings(object{"permissions": asks, "approvers": []object{{"rules": []string{"Bash(touch made)"}, "group": "leads"}}})
	eventually(t, "the rule holds", func() bool { return c.call("Bash", touch).failed })
	c.fails("Bash", object{"command": "true && sh -c 'touch made'"}, "another person in the group leads")

	w.settings(object{"approvers": []object{{"rules": []string{"Bash"}}}})
	contains(t, w.run("tools").all(), `needs "rules" and a "group"`)
}

func TestTeammatesSeeOnlyTheirOwn(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team", "--allowedTools", "Artifact")
	ana := e.join(dial{}, "ana")
	w.newToken("bob")
	w.newToken("root", "--admin")
	contains(t, w.run("console").all(), "--user")
	contains(t, w.run("console", "--user", "nobody").all(), "no user")
	link := w.link("--user", "ana")
	contains(t, stranger(t).request(http.StatusOK, link, nil), "Continue as ana") // as a chat program's preview does
	own, bob, admin := w.enter(link), w.enter(w.link("--user", "bob")), w.enter(w.link("--user", "root"))

	write := object{"file_path": "plan.html", "content": "classified"}
	answerPath := "/approvals/" + approvalID(t, ana.fails("Write", write))
	for _, other := range []*visitor{bob, admin} {
		other.request(http.StatusNotFound, other.base+answerPath, nil)
		other.post(http.StatusConflict, answerPath, "verdict", "once")
	}
	own.post(http.StatusOK, answerPath, "verdict", "always")
	ana.ok("Write", write)
	saved := find(t, `name="rule" value="([^"]+)"`, own.get("/rules"))
	lacks(t, own.post(http.StatusOK, "/rules/forget", "rule", saved), "Forget")

	page := find(t, `(/artifacts/\w+)`, ana.ok("Artifact", object{"file_path": "plan.html"}))
	for _, other := range []*visitor{bob, admin} {
		other.request(http.StatusNotFound, other.base+page, nil)
		lacks(t, other.post(http.StatusOK, page+"/delete"), "plan.html")
	}
	own.get(page)
	lacks(t, bob.get("/calls?user=ana"), "plan.html")
	admin.get("/calls?user=ana", "plan.html")

	for _, form := range []string{"add", "rights", "link", "token", "token/revoke", "revoke", "let-in", "delete", "approvals"} {
		bob.post(http.StatusForbidden, "/users/"+form, "user", "bob", "admin", "on", "days", "1")
	}
	for _, page := range []string{"/users", "/users/show?name=ana", "/users/approvals"} {
		bob.request(http.StatusForbidden, bob.base+page, nil)
	}
	admin.post(http.StatusOK, "/users/rights", "user", "bob", "group", "leads", "group", "ops", "admin", "on")
	bob.get("/users?q=ops", "leads", "ops")
	admin.post(http.StatusOK, "/users/revoke", "user", "bob")
	w.newToken("bob", "--let-in-again")
	if page := bob.request(http.StatusUnauthorized, bob.base+"/approvals", nil); strings.Contains(page, "Sign out") {
		t.Error("a revoked session came back with its user")
	}
}

func TestATeamsConversationIsSeenToEnd(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	ana := e.join(dial{version: legacy, name: "opencode"}, "ana")
	ana.ok("Glob", object{"pattern": "*"})
	own := w.enter(w.link("--user", "ana"))
	lacks(t, own.get("/conversations", "opencode"), "Earlier", "in work")
	ana.Close()
	eventually(t, "the conversation's end", func() bool { return strings.Contains(own.get("/conversations"), "Earlier") })
}

func TestConsoleLoginByOIDC(t *testing.T) {
	w := newWorld(t)
	address := tooltest.FreeAddress(t)
	public := "http://" + address
	provider := newIdentityProvider(t, public+"/login/callback")
	w.settings(object{"team": object{"oidc": object{"issuer": provider.URL, "clientId": "gate", "adminGroups": []string{"dev"}}}})
	w.env = append(w.env, "TOOLGATE_OIDC_CLIENT_SECRET=hush")
	w.listen("--team", "--http", address, "--public-url", public)

	v := stranger(t)
	contains(t, v.request(http.StatusOK, public+"/users", nil), `href="/login?next=%2fusers"`)
	v.request(http.StatusUnauthorized, public+"/login/callback?code=x&state=y", nil)
	v.arrive(http.MethodGet, public+"/login?next=//elsewhere.example").get("/users", "ana@example.com")
	w.must("token", "revoke", "ana@example.com")
	v.request(http.StatusUnauthorized, v.base+"/users", nil)
	v.request(http.StatusForbidden, public+"/login", nil)
}

func TestReplicasShareTheConsole(t *testing.T) {
	w := newWorld(t)
	w.shareDatabase()
	w.settings(object{"permissions": object{"allow": []string{"Artifact"}}, "approvers": []object{{"rules": []string{"Write"}, "group": "leads"}}})
	replicas := w.replicas(tooltest.FreeAddress(t), tooltest.FreeAddress(t))
	ana, write := replicas[0].join(dial{}, "ana"), object{"file_path": "plan.md", "content": "# The plan"}
	w.newToken("lea", "--group", "leads", "--admin")
	id := approvalID(t, ana.fails("Write", write))

	lead := w.enter(w.link("--user", "lea", "--public-url", replicas[0].url))
	lead.base = strings.Replace(lead.base, replicas[0].url, replicas[1].url, 1)
	lead.get("/approvals", id)
	lead.post(http.StatusOK, "/approvals/"+id, "verdict", "once")
	ana.ok("Write", write)
	lead.get("/calls?q=plan.md", "ana")
	lead.get("/users", "ana")

	page := find(t, `(/artifacts/\w+)`, ana.ok("Artifact", object{"file_path": "plan.md"}))
	own := w.enter(w.link("--user", "ana", "--public-url", replicas[1].url))
	contains(t, own.request(http.StatusOK, replicas[0].url+find(t, `src="(/frame/\w+)"`, own.get(page)), nil), ">The plan</h1>")
	own.post(http.StatusOK, page+"/delete")
}

func TestModeAutoDoesNotStandForAnApprover(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	w.settings(object{"approvers": []object{{"rules": []string{"Bash(tar cf release *)"}, "group": "leads"}}})
	m := w.useModel("anthropic", func(*heard) step { return says(`{"decision":"allow"}`) })
	ana := w.listen("--team", "--permission-mode", "auto").join(dial{}, "ana")
	ana.sh("tar cf draft /dev/null")
	ana.fails("Bash", object{"command": "tar cf release /dev/null"}, "another person in the group leads")
	if asked := len(m.Requests()); asked != 1 {
		t.Errorf("the model judged %d calls", asked)
	}
}

func TestOnlyAdminsSeeASharedServersOutput(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"docs": object{"command": "sh", "args": []string{"-c", "echo " + classified + " >&2; exit 3"}, "shared": true}})
	w.listen("--team")
	w.newToken("root", "--admin")
	w.newToken("bob")
	contains(t, w.enter(w.link("--user", "root")).post(http.StatusOK, "/upstreams", "server", "docs"), classified)
	lacks(t, w.enter(w.link("--user", "bob")).get("/upstreams", "docs", "An admin can see why"), classified)
}

func TestALongQueueIsShownInPart(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	for user, c := range map[string]struct{ size, shown int }{"ana": {1, 50}, "bob": {60 << 10, 50}} {
		token := w.newToken(user)
		for i := range c.shown + 3 {
			callOnce(e.url, token, "Write", object{"file_path": "f", "content": strings.Repeat("x", c.size+i)}, nil)
		}
		page := w.enter(w.link("--user", user)).get("/approvals", "3 more will appear")
		if cards := strings.Count(page, "<article"); cards != c.shown || len(page) > 400<<10 {
			t.Errorf("%s's page has %d cards in %d bytes", user, cards, len(page))
		}
	}
}
