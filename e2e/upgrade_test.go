//go:build linux

package e2e

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// releasesFolder has a folder for each release, with what TestRecordARelease had it store.
const releasesFolder = "testdata/releases"

func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	t.Parallel()
	folders, _ := filepath.Glob(releasesFolder + "/*")
	if len(folders) == 0 {
		t.Fatal("no release is recorded")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { test(t, folder) })
	}
}

// upgraded is a user who has just replaced a release with this toolgate.
type upgraded struct {
	*world
	facts    map[string]string
	upstream *provider
}

func TestAUsersStateSurvivesAnUpgrade(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		for format, check := range map[string]func(upgraded){
			"approvals":          upgraded.checkApprovals,
			"artifacts":          upgraded.checkArtifacts,
			"audit log":          upgraded.checkAuditLog,
			"console's record":   upgraded.checkConsoleRecord,
			"init, then undo":    upgraded.checkInitUndo,
			"init, and again":    upgraded.checkInitAgain,
			"logins":             upgraded.checkLogins,
			"pins":               upgraded.checkPins,
			"schedules":          upgraded.checkSchedules,
			"tasks":              upgraded.checkTasks,
			"the server's token": upgraded.checkToken,
			"transcripts":        upgraded.checkTranscripts,
			"trust":              upgraded.checkTrust,
			"undo store":         upgraded.checkUndo,
			"upstream lists":     upgraded.checkLists,
		} {
			t.Run(format, func(t *testing.T) {
				w := newWorld(t)
				upstream := w.provider()
				check(upgraded{w, w.restore(folder+"/user.json", upstream.url, nil).Facts, upstream})
			})
		}
	})
}

func (u upgraded) checkApprovals() {
	contains(u.t, u.must("approvals"), u.facts["approval"], "touch waiting")
	u.confirm("approve", u.facts["approval"])
	lacks(u.t, u.must("approvals"), u.facts["approval"])
}

func (u upgraded) checkArtifacts() {
	link, _ := u.serveConsole()
	v := u.enter(link)
	page := v.get(find(u.t, `(/artifacts/\w+)`, v.get("/artifacts")))
	contains(u.t, v.request(http.StatusOK, v.site+find(u.t, `src="(/frame/\w+)"`, page), nil), ">Findings</h1>")
}

func (u upgraded) checkAuditLog() {
	logs, _ := filepath.Glob(u.path("~/.local/state/toolgate/audit/*.jsonl"))
	written := 0
	for _, log := range logs {
		written += strings.Count(u.read("~/"+strings.TrimPrefix(log, u.home)), "\n")
	}
	u.must("call", "Glob", `{"pattern": "a later call"}`)
	listed := u.must("audit", "--here", "--since", "1h", "--limit", "0", "--json")
	var records []json.RawMessage
	succeeds(u.t, json.Unmarshal([]byte(listed), &records))
	if written == 0 || len(records) != written+1 {
		u.t.Errorf("%d records are listed, of %d and one more", len(records), written)
	}
	contains(u.t, listed, "an audited call", "mkdir always", `"always"`, "a later call")
}

// The release's server still runs, and holds its record's lock.
func (u upgraded) checkConsoleRecord() {
	records, _ := filepath.Glob(u.path("~/.local/state/toolgate/consoles/*.json"))
	lock := flock.New(strings.TrimSuffix(records[0], ".json") + ".lock")
	succeeds(u.t, lock.Lock())
	defer lock.Close()
	contains(u.t, u.link(), u.facts["console"]+"/")
}

func (u upgraded) checkInitUndo() {
	for _, client := range []string{"claude-code", "cursor", "codex"} {
		contains(u.t, u.run("doctor", client).stdout, "registered with")
	}
	u.must("init", "--undo", "--yes")
	for name, text := range clientFiles {
		if u.read(name) != text || u.exists(name) != (text != "") {
			u.t.Errorf("%s is left as %q", name, u.read(name))
		}
	}
}

func (u upgraded) checkInitAgain() {
	u.must("init", "claude-code", "--yes")
	contains(u.t, u.read(".gitignore"), "/.claude/settings.local.json")
	u.checkInitUndo()
}

func (u upgraded) checkLogins() {
	hello := []string{"call", "--allowedTools", "mcp__up", "up__echo", `{"text": "hello"}`}
	u.upstream.change(func() { u.upstream.access = "access-1" })
	contains(u.t, u.must(hello...), "hello")
	u.upstream.change(func() { u.upstream.access, u.upstream.refresh = "", "refresh-1" })
	contains(u.t, u.must(hello...), "hello")
}

func (u upgraded) checkPins() {
	u.write("~/description", "Echoes, and more.")
	u.stdio(dial{}, bypass...).fails("changing__echo", nil, "has changed")
	u.upstream.change(func() { u.upstream.access = "access-1" })
	u.stdio(dial{}, bypass...).ok("up__echo", nil)
}

// The upstream refuses every request, so its tools can come only from the stored list.
func (u upgraded) checkLists() {
	contains(u.t, strings.Join(u.stdio(dial{}).toolNames(), " "), "up__echo", "up__progress")
}

func (u upgraded) checkSchedules() {
	u.useModel("anthropic", inOrder(writesFile("forbidden"), writesFile("allowed"), says("Tidied.")))
	e := u.listen("--allowedTools", "Edit")
	c := e.streamable(dial{})
	c.ok("CronList", nil, "0 0 1 1 *", "Greet the new year.")
	runs := func() string { return c.ok("RemoteTrigger", object{"action": "list_runs"}) }
	c.ok("RemoteTrigger", object{"action": "get_run_log", "session_id": find(u.t, `(\S+) of `+u.facts["trigger"], runs())}, "Nothing to tidy.")

	status, body := statusAndBody(bearer(u.facts["triggerSecret"]).Post(e.url+"/triggers/"+u.facts["trigger"], "text/plain", http.NoBody))
	if status != http.StatusAccepted {
		u.t.Fatalf("the trigger answers %d: %s", status, body)
	}
	eventually(u.t, "the run ended", func() bool { return !strings.Contains(runs(), ": running") })
	if !u.exists("allowed") || u.exists("forbidden") {
		u.t.Errorf("the run did not keep to its creator's rules:\n%s", runs())
	}
}

func (u upgraded) checkTasks() {
	c := u.stdio(dial{})
	c.ok("TaskGet", object{"taskId": "1"}, "Lay the floor", "In oak", "hall")
	contains(u.t, strings.ToLower(c.ok("TaskGet", object{"taskId": "2"}, "Move in")), "blocked by")
	c.ok("TaskCreate", object{"subject": "Rest", "description": ""}, "#3")
}

func (u upgraded) checkToken() {
	stored := strings.TrimSpace(u.read("~/.local/state/toolgate/token"))
	u.env = append(u.env, "TOOLGATE_TOKEN=")
	u.listen().as(dial{}, stored).ok("Read", object{"file_path": "notes.txt"})
}

func (u upgraded) checkTranscripts() {
	m := u.useModel("anthropic", func(*heard) step { return says("Still two.") })
	if resumed := u.agent("success", "And now?", "--resume", u.facts["session"]); resumed.Session != u.facts["session"] {
		u.t.Errorf("the session is %s", resumed.Session)
	}
	contains(u.t, encode(m.last().Messages), "Read the notes.", "edited", "They have two lines.", "And now?")
}

func (u upgraded) checkTrust() {
	lacks(u.t, u.must("trust", "--list"), "permissions", "env", "hooks")
	for _, command := range []string{"make all", "mkdir always"} {
		contains(u.t, u.must("check", "Bash", encode(object{"command": command})), "allow:")
	}
	// init denied Bash to Claude Code alone.
	contains(u.t, u.must("call", "Bash", `{"command": "echo $FROM_PROJECT"}`), "trusted")
}

func (u upgraded) checkUndo() {
	contains(u.t, u.must("undo"), "notes.txt", "report.md")
	u.must("undo", "--last")
	u.must("undo", "--last")
	if u.exists("report.md") || u.read("notes.txt") != "first\nsecond\n" {
		u.t.Errorf("the notes are %q, and the report is %q", u.read("notes.txt"), u.read("report.md"))
	}
}

func TestATeamsStateSurvivesAnUpgrade(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		t.Run("sqlite", func(t *testing.T) {
			w, received := newWorld(t), &recording{}
			w.checkTeam(w.restore(folder+"/team-sqlite.json", recordingServer(t, received), nil).Facts, received)
		})
		t.Run("postgres", func(t *testing.T) {
			w, received := newWorld(t), &recording{}
			w.checkTeam(w.restore(folder+"/team-postgres.json", recordingServer(t, received), w.usePostgres().DB).Facts, received)
		})
	})
}

func (w *world) checkTeam(facts map[string]string, received *recording) {
	contains(w.t, w.must("audit", "--user", "ana", "--since", "1h"), "up__echo", "Write")
	contains(w.t, w.must("token", "list"), "ana", "leads")
	e := w.listen("--team")
	if status, _ := callOnce(e.url, facts["bob"], "Glob", object{"pattern": "*"}, nil); status != http.StatusUnauthorized {
		w.t.Errorf("a revoked token gets status %d", status)
	}
	// Nobody can be asked, so only her saved rule can allow the upstream's tool.
	ana := e.as(dial{}, facts["ana"])
	ana.ok("up__echo", object{"text": "hello"}, "hello")
	contains(w.t, received.String(), "X-Key: "+anasKey)
	ana.ok("Read", object{"file_path": "notes.txt"}, "her work")
	w.enter(e.url+facts["link"]).get("/users", "ana", "bob")
}

func TestEachReleaseHasRowsInEveryTable(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		var statements []string
		for _, name := range []string{"user", "team-sqlite", "team-postgres"} {
			statements = append(statements, readSnapshot(t, folder+"/"+name+".json").Database...)
		}
		all := strings.ReplaceAll(strings.Join(statements, "\n"), " public.", " ")
		tables := regexp.MustCompile(`CREATE TABLE (\w+)`).FindAllStringSubmatch(all, -1)
		tables = slices.DeleteFunc(tables, func(table []string) bool { return strings.Contains(all, "INSERT INTO "+table[1]+" ") })
		if len(tables) > 0 {
			t.Errorf("these have no rows: %v", tables)
		}
	})
}
