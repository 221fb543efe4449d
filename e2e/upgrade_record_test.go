//go:build linux

package e2e

import (
	"flag"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent/model/modeltest"
)

var release = flag.String("release", "", "a released toolgate, whose state TestRecordARelease stores under its file's name")

// TestRecordARelease has a release write every format that it stores, for the tests in upgrade_test.go.
// A new stored format gets a step here, and a check there.
func TestRecordARelease(t *testing.T) {
	if *release == "" {
		t.Skip("it runs only with -release")
	}
	folder := filepath.Join(releasesFolder, filepath.Base(*release))
	asRelease := func(t *testing.T) *world {
		w := newWorld(t)
		w.program, w.env = *release, []string{"PATH=/usr/bin:/bin"}
		return w
	}
	t.Run("user", func(t *testing.T) {
		w := asRelease(t)
		upstream := w.provider()
		s := w.recordUser(upstream)
		s.Database = w.dumpSQLite()
		s.save(t, filepath.Join(folder, "user.json"), w.site(upstream.url))
	})
	t.Run("sqlite", func(t *testing.T) {
		w := asRelease(t)
		upstream := recordingServer(t, &recording{})
		s := w.recordTeam(upstream)
		s.Database = w.dumpSQLite()
		s.save(t, filepath.Join(folder, "team-sqlite.json"), w.site(upstream))
	})
	t.Run("postgres", func(t *testing.T) {
		w := asRelease(t)
		upstream, database := recordingServer(t, &recording{}), w.usePostgres()
		s := w.recordTeam(upstream)
		s.Database = database.dump()
		s.save(t, filepath.Join(folder, "team-postgres.json"), w.site(upstream))
	})
}

func (w *world) usePostgres() *postgres {
	database := startPostgres(w.t)
	w.env = append(w.env, "TOOLGATE_DATABASE="+database.url, "TOOLGATE_SECRET_KEY="+strings.Repeat("k", 32))
	return database
}

// clientFiles are the clients' files before init. A file that init makes is "".
var clientFiles = map[string]string{
	"~/.claude.json":              `{"numStartups": 3}`,
	".claude/settings.local.json": "",
	".cursor/mcp.json":            `{"mcpServers": {"docs": {"command": "true"}}} // mine`,
	".toolgate/mcp.json":          "",
	".codex/config.toml":          "# mine\nmodel = 'm'\n",
}

func (w *world) recordUser(upstream *provider) *snapshot {
	t, facts := w.t, map[string]string{}

	w.write(".claude/settings.json", `{"permissions": {"allow": ["Bash(make *)"]}, "env": {"FROM_PROJECT": "trusted"},
		"hooks": {"PreToolUse": [{"matcher": "LSP", "hooks": [{"type": "command", "command": "true"}]}]}}`)
	w.confirm("trust")

	w.servers(object{
		"up":       object{"type": "http", "url": upstream.url + "/mcp"},
		"changing": fixture("raw", object{"DESCRIPTION": w.write("~/description", "Echoes.")}),
	})
	w.login(false)
	c := w.stdio(answering(legacy, object{"decision": "always"}), "--allowedTools", "mcp__up,mcp__changing,Edit,Write,Artifact")
	c.ok("up__echo", object{"text": "an audited call"})
	c.ok("changing__echo", nil)
	c.ok("Bash", object{"command": "mkdir always"})

	w.write("notes.txt", "first\nsecond\n")
	c.ok("Read", object{"file_path": "notes.txt"})
	c.ok("Edit", object{"file_path": "notes.txt", "old_string": "second", "new_string": "edited"})
	c.ok("Write", object{"file_path": "report.md", "content": "# Findings\n"})
	c.ok("Artifact", object{"file_path": "report.md"})

	c.ok("TaskCreate", object{"subject": "Lay the floor", "description": "In oak", "metadata": object{"room": "hall"}})
	c.ok("TaskCreate", object{"subject": "Move in", "description": ""})
	c.ok("TaskUpdate", object{"taskId": "2", "addBlockedBy": []string{"1"}})
	succeeds(t, c.Close())

	facts["approval"] = approvalID(t, w.stdio(dial{}).fails("Bash", object{"command": "touch waiting"}))

	w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"Read the notes": inOrder(readsFile("notes.txt"), says("They have two lines.")),
		"Tidy up":        inOrder(says("Nothing to tidy.")),
	}))
	facts["session"] = w.agent("success", "Read the notes.").Session
	creator := w.stdio(dial{}, "--allowedTools", "Edit", "--disallowedTools", "Edit(forbidden)")
	creator.ok("CronCreate", object{"cron": "0 0 1 1 *", "prompt": "Greet the new year.", "durable": true})
	created := creator.ok("RemoteTrigger", object{"action": "create", "body": object{"name": "tidy", "prompt": "Tidy up."}})
	facts["trigger"], facts["triggerSecret"] = find(t, `Created (\w+)`, created), find(t, `Bearer (\S+)`, created)
	contains(t, creator.runTrigger(facts["trigger"]), "Nothing to tidy.")
	succeeds(t, creator.Close())

	for name, text := range clientFiles {
		if text != "" {
			w.write(name, text)
		}
	}
	for _, client := range []string{"claude-code", "cursor", "codex"} {
		w.must("init", client, "--yes")
	}

	// A server that is running has a token of its own making, and a console's record.
	w.env = append(w.env, "TOOLGATE_TOKEN=")
	facts["console"] = w.listen("--strict-mcp-config").url
	return w.takeSnapshot(facts)
}

const anasKey = "ana's-key-0123456789"

func (w *world) recordTeam(upstream string) *snapshot {
	w.servers(object{"up": object{"type": "http", "url": upstream + "/mcp", "headers": object{"X-Key": "${user:KEY}"}}})
	e := w.listen("--team")
	ana := e.join(answering(legacy, object{"decision": "always"}), "ana", "--group", "leads", "--admin", "--expires", "90d")
	w.enter(w.link("--user", "ana")).post(http.StatusOK, "/credentials", "name", "KEY", "value", anasKey)
	eventually(w.t, "the credential is used", func() bool { return !ana.call("up__echo", object{"text": "an audited call"}).failed })
	ana.ok("Write", object{"file_path": "notes.txt", "content": "her work"})
	facts := map[string]string{
		"ana":  ana.token,
		"bob":  w.newToken("bob"),
		"link": strings.TrimPrefix(w.link("--user", "ana"), e.url),
	}
	w.must("token", "revoke", "bob")
	succeeds(w.t, ana.Close())
	e.stop()
	return w.takeSnapshot(facts)
}
