//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/agent/model/modeltest"
	"github.com/toolgate/toolgate/internal/testenv"
)

type (
	step    = modeltest.Reply
	heard   = modeltest.Request
	toolUse = modeltest.Call
)

func says(text string) step                { return modeltest.Say(text) }
func uses(name string, input object) step  { return modeltest.Use(name, encode(input)) }
func inOrder(all ...step) modeltest.Script { return modeltest.InOrder(all...) }
func runsCommand(command string) step      { return uses("Bash", object{"command": command}) }
func readsFile(name string) step           { return uses("Read", object{"file_path": name}) }
func delegates(prompt string, more object) step {
	input := object{"description": "help", "prompt": prompt}
	for key, value := range more {
		input[key] = value
	}
	return uses("Agent", input)
}

// byPrompt gives each conversation the script whose key its first message contains.
func byPrompt(scripts map[string]modeltest.Script) modeltest.Script {
	return func(r *heard) step {
		for key, script := range scripts {
			if strings.Contains(model.JoinText(r.Messages[0].Content), key) {
				return script(r)
			}
		}
		return step{Status: http.StatusBadRequest, Text: "no script for this conversation"}
	}
}

// scripted is a model server whose requests must all be valid.
type scripted struct {
	*modeltest.Server
	// forgiven is how many invalid requests a test expects.
	forgiven int
}

// useModel makes a scripted model of the provider the one that is set. "responses" is openai with that API.
func (w *world) useModel(provider string, script modeltest.Script) *scripted {
	s := &scripted{Server: modeltest.Start(script)}
	name := provider + "/scripted"
	if provider == "responses" {
		name = "openai/responsive"
		w.write("~/.config/toolgate/settings.yaml", "models: {openai/responsive: {api: responses}}")
	}
	w.env = slices.Concat(w.env, s.Env(), []string{"TOOLGATE_MODEL=" + name})
	w.t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
		if faults := s.Faults(); len(faults) != s.forgiven {
			w.t.Errorf("the model refused these requests: %q", faults)
		}
	})
	return s
}

// of returns the requests of the conversation whose first message contains key.
func (s *scripted) of(key string) []*heard {
	return slices.DeleteFunc(s.Requests(), func(r *heard) bool { return !strings.Contains(model.JoinText(r.Messages[0].Content), key) })
}

func (s *scripted) last() *heard { return s.Requests()[len(s.Requests())-1] }

func eachProvider(t *testing.T, test func(t *testing.T, w *world, provider string)) {
	t.Parallel()
	for _, provider := range []string{"anthropic", "openai", "responses"} {
		t.Run(provider, func(t *testing.T) { test(t, newWorld(t), provider) })
	}
}

type agentResult struct {
	Subtype    string          `json:"subtype"`
	IsError    bool            `json:"is_error"`
	Result     string          `json:"result"`
	Errors     []string        `json:"errors"`
	Structured json.RawMessage `json:"structured_output"`
	Turns      int             `json:"num_turns"`
	Cost       float64         `json:"total_cost_usd"`
	Session    string          `json:"session_id"`
	Denials    []struct {
		Tool string `json:"tool_name"`
	} `json:"permission_denials"`
}

// agent runs a prompt headless, and checks that it ends as subtype says, in its exit status too.
func (w *world) agent(subtype, prompt string, args ...string) (result agentResult) {
	w.t.Helper()
	ran := w.run(append([]string{"agent", "-p", prompt, "--output-format", "json"}, args...)...)
	err := json.Unmarshal([]byte(ran.stdout), &result)
	if failed := subtype != "success"; err != nil || result.Subtype != subtype || result.IsError != failed || (ran.status != 0) != failed {
		w.t.Fatalf("wanted %s, got status %d:\n%s", subtype, ran.status, ran.all())
	}
	return result
}

func (w *world) commitAll() {
	w.t.Helper()
	cmd := exec.Command("sh", "-c", "git init -qb main && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm start")
	cmd.Dir, cmd.Env = w.dir, w.command().Env
	testenv.Need(w.t, "git")
	if output, err := cmd.CombinedOutput(); err != nil {
		w.t.Fatalf("%v: %s", err, output)
	}
}

func TestAgentFixesAFailingTest(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		w.write("add.sh", "add() { echo $(($1 - $2)); }\n")
		w.script("test.sh", `. ./add.sh; [ "$(add 2 3)" = 5 ] && echo PASS || { echo "FAIL: 2+3 is $(add 2 3)"; exit 1; }`)
		w.write(".env", "PASSWORD=hunter2\n")
		w.commitAll()
		w.settings(object{"permissions": object{"allow": []string{"Bash(./test.sh)", "Edit"}, "deny": []string{"Read(.env)"}}})
		burst := step{Thinking: "Look first.", Calls: []toolUse{{Name: "Read", Input: `{"file_path":"test.sh"}`}, {Name: "Read", Input: `{"file_path":".env"}`}, {Name: "Glob", Input: `{"pattern":"*.sh"}`}}}
		m := w.useModel(provider, byPrompt(map[string]modeltest.Script{
			"Fix the test": inOrder(runsCommand("./test.sh"), burst, delegates("Where is add?", object{"subagent_type": "Explore"}),
				uses("Edit", object{"file_path": "add.sh", "old_string": "$1 - $2", "new_string": "$1 + $2"}), runsCommand("./test.sh"), says("Fixed.")),
			"Where is add?": inOrder(uses("Grep", object{"pattern": `add\(`}), says("It is in add.sh.")),
		}))
		result := w.agent("success", "Fix the test")
		if result.Result != "Fixed." || result.Turns != 6 || len(result.Denials) != 1 || result.Denials[0].Tool != "Read" {
			t.Errorf("the result is %+v", result)
		}
		lead := m.of("Fix the test")
		for i, want := range []string{"Fix the test", "FAIL: 2+3 is -1", "Refused", "It is in add.sh.", "Edited", "PASS"} {
			contains(t, lead[i].Last(), want)
			if lead[i].System != lead[0].System || !slices.Equal(lead[i].Tools, lead[0].Tools) {
				t.Errorf("the prefix of request %d differs from that of the first", i)
			}
		}
		lacks(t, string(m.last().Body), "hunter2")
		if thought := lead[5].Messages[3].Content[0]; thought.Thinking != "Look first." || len(lead[2].Results()) != 3 {
			t.Errorf("the burst came back as %+v with %d results", thought, len(lead[2].Results()))
		}
		if explorer := m.of("Where is add?")[0]; slices.Contains(explorer.Tools, "Edit") || !slices.Contains(explorer.Tools, "Grep") {
			t.Errorf("Explore has the tools %v", explorer.Tools)
		}
		if marks := bytes.Count(m.last().Body, []byte("cache_control")); provider == "anthropic" && marks != 2 {
			t.Errorf("%d points are marked for the cache", marks)
		}
	})
}

func TestAgentRunsReadsTogetherAndTheRestInOrder(t *testing.T) {
	w := newWorld(t)
	w.write("a", "one")
	w.write("b", "two")
	// Neither Read gets past its hook until the other has reached it.
	meet := w.script("~/meet", `cd "$HOME"; touch "here-$$"; until [ "$(ls here-* | wc -l)" -ge 2 ]; do sleep 0.01; done`)
	w.settings(object{"hooks": object{"PreToolUse": []object{{"matcher": "Read", "hooks": []object{{"type": "command", "command": quote(meet), "timeout": 20}}}}}})
	m := w.useModel("anthropic", inOrder(step{Calls: []toolUse{
		{Name: "Read", Input: `{"file_path":"a"}`}, {Name: "Read", Input: `{"file_path":"b"}`}, {Name: "Bash", Input: `{"command":"sleep 0.1; echo three > c"}`}, {Name: "Read", Input: `{"file_path":"c"}`},
	}}, says("done")))
	w.agent("success", "go", "--allowedTools", "Bash,Edit")
	for i, want := range []string{"one", "two", "", "three"} {
		contains(t, model.JoinText(m.last().Results()[i].Content), want)
	}
}

func TestAgentSurvivesBadReplies(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		write := `{"file_path":"x","content":"half`
		m := w.useModel(provider, inOrder(
			step{Status: http.StatusTooManyRequests, RetryAfter: "1", Text: "slow down"},
			step{Drop: true, Calls: []toolUse{{Name: "Write", Input: write + `"}`}}},
			step{CutOff: true, Calls: []toolUse{{Name: "Write", Input: write}}},
			modeltest.Use("Write", `{file_path: x}`), modeltest.Use("Wrte", `{}`), says("done"),
		))
		w.agent("success", "go", "--allowedTools", "Edit")
		requests := m.Requests()
		if waited := requests[1].Time.Sub(requests[0].Time); waited < time.Second || requests[2].Turn() != 0 || w.exists("x") {
			t.Errorf("waited %v; the broken reply was kept: %v; x was written: %v", waited, requests[2].Turn() != 0, w.exists("x"))
		}
		contains(t, requests[3].Last(), "cut off")
		contains(t, requests[4].Last(), "not a valid JSON object", "{file_path: x}")
		contains(t, requests[5].Last(), "did you mean Write")
	})
}

func TestAgentSeesImages(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		var picture bytes.Buffer
		_ = png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4)))
		w.write("dot.png", picture.String())
		m := w.useModel(provider, inOrder(step{Calls: []toolUse{{Name: "Read", Input: `{"file_path":"dot.png"}`}, {Name: "Glob", Input: `{"pattern":"*"}`}}}, says("grey")))
		w.agent("success", "look")
		contains(t, encode(m.last().Messages[2]), `"media_type":"image/png","data":"iVBOR`)
	})
}

func TestAgentCompacts(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		w.write("a", "the latest result")
		w.settings(object{"hooks": object{"PreCompact": []object{{"hooks": []object{{"type": "command", "command": "cat >> ~/compacted"}}}}}})
		full := readsFile("a")
		full.InputTokens = 190_000
		tooLong := step{Status: http.StatusBadRequest, Text: "prompt is too long: 300000 tokens > 200000 maximum"}
		m := w.useModel(provider, inOrder(full, says("FIRST NOTES"), readsFile("a"), tooLong, says("SECOND NOTES"), says("done"), says("again")))
		w.agent("success", "the original wish")
		requests := m.Requests()
		contains(t, requests[1].Last(), "the original wish")
		contains(t, requests[2].Last(), "FIRST NOTES", "the latest result")
		contains(t, requests[5].Last(), "SECOND NOTES")
		contains(t, w.read("~/compacted"), `"trigger":"auto"`)
		w.agent("success", "more", "--continue")
		lacks(t, string(m.last().Body), "FIRST NOTES")
	})
}

func TestAgentLoadsRareToolsOnDemand(t *testing.T) {
	w := newWorld(t)
	search := uses("ToolSearch", object{"query": "select:CronList"})
	search.Thinking = "I need another tool."
	m := w.useModel("anthropic", inOrder(search, uses("CronList", object{}), says("none")))
	m.forgiven = 1 // the new tool voids the thinking's signature
	w.agent("success", "what is scheduled?")
	if first := m.Requests()[0]; slices.Contains(first.Tools, "CronList") || !strings.Contains(first.System, "CronList") || !slices.Contains(m.last().Tools, "CronList") {
		t.Errorf("the tools were %v, then %v", first.Tools, m.last().Tools)
	}
	contains(t, m.last().Last(), "No jobs")
}

func TestAResumedAgentKeepsTheToolsThatItFound(t *testing.T) {
	w := newWorld(t)
	m := w.useModel("anthropic", inOrder(uses("ToolSearch", object{"query": "select:CronList"}), says("found"), says("again")))
	w.agent("success", "find it")
	w.agent("success", "go on", "--continue")
	if !slices.Contains(m.last().Tools, "CronList") {
		t.Errorf("the tools are %v", m.last().Tools)
	}
}

func TestAgentResumesAfterAKillInMidCall(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		w.write("a", "read before")
		m := w.useModel(provider, inOrder(step{Calls: []toolUse{{Name: "Read", Input: `{"file_path":"a"}`}, {Name: "Bash", Input: `{"command":"echo ran >> log; sleep 60"}`}}}, says("back"), says("again")))
		cmd := w.command("agent", "-p", "start", "--allowedTools", "Bash,Edit")
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the call began", func() bool { return w.exists("log") })
		contains(t, w.run("agent", "-p", "too soon", "--continue").stderr, "has this session open")
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		transcripts, _ := filepath.Glob(w.path("~/.local/state/toolgate/sessions/*/*.jsonl"))
		name := "~" + strings.TrimPrefix(transcripts[0], w.home)
		w.write(name, w.read(name)+`{"version":1,"type":"us`)

		result := w.agent("success", "go on", "--continue")
		contains(t, m.last().Last(), "read before", "ended before this call returned", "go on")
		w.agent("success", "and on", "--resume", result.Session)
		if m.last().Turn() != 2 || w.read("log") != "ran\n" {
			t.Errorf("%d turns were resumed, and the log is %q", m.last().Turn(), w.read("log"))
		}
		w.write(name, `{"version":99}`+"\n")
		contains(t, w.run("agent", "-p", "x", "--continue").stderr, "upgrade toolgate")
	})
}

func TestAgentLimitsAndExitStatuses(t *testing.T) {
	w := newWorld(t)
	contains(t, w.run("agent", "-p", "x").stderr, "--model anthropic/NAME", "OPENAI_BASE_URL")
	contains(t, w.run("agent", "-p", "x", "--model", "anthropic/x").stderr, "set ANTHROPIC_API_KEY")
	contains(t, w.run("agent", "-p", "x", "--model", "opus").stderr, "must be written")
	w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"forever": func(*heard) step {
			return step{Calls: []toolUse{{Name: "Glob", Input: `{"pattern":"*"}`}}, InputTokens: 100_000}
		},
		"bad key": inOrder(step{Status: http.StatusUnauthorized, Text: "invalid x-api-key"}),
		"ask":     inOrder(runsCommand("touch x"), says("I may not.")),
		"hang":    inOrder(runsCommand("touch began; sleep 60")),
	}))
	contains(t, w.run("agent", "-p").stderr, "no prompt")
	if result := w.agent("error_max_turns", "forever", "--max-turns", "3"); result.Turns != 3 {
		t.Errorf("%d turns", result.Turns)
	}
	contains(t, w.agent("error_during_execution", "forever", "--max-budget-usd", "1").Errors[0], "needs the price")
	w.settings(object{"models": object{"anthropic/scripted": object{"price": object{"input": 4, "output": 0}}}})
	if result := w.agent("error_max_budget_usd", "forever", "--max-budget-usd", "1"); result.Turns != 3 || fmt.Sprintf("%.2f", result.Cost) != "1.20" {
		t.Errorf("%d turns cost %v", result.Turns, result.Cost)
	}
	contains(t, w.agent("error_during_execution", "bad key").Errors[0], "invalid x-api-key", "ANTHROPIC_API_KEY")
	if result := w.agent("success", "ask"); len(result.Denials) != 1 || w.exists("x") {
		t.Errorf("the denials are %v", result.Denials)
	}
	cmd := w.command("agent", "-p", "hang", "--allowedTools", "Bash,Edit")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the call began", func() bool { return w.exists("began") })
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 143 {
		t.Errorf("SIGTERM gave %v", cmd.ProcessState)
	}
}

func TestAgentStructuredOutput(t *testing.T) {
	w := newWorld(t)
	const schema = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}`
	m := w.useModel("openai", byPrompt(map[string]modeltest.Script{
		"count": inOrder(says("three"), uses("StructuredOutput", object{"n": "3"}), modeltest.Use("StructuredOutput", "{\n\"n\": 9007199254740993}")),
		"never": func(*heard) step { return uses("StructuredOutput", object{}) },
	}))
	if result := w.agent("success", "count", "--json-schema", schema); string(result.Structured) != `{"n":9007199254740993}` {
		t.Errorf("the output is %s", result.Structured)
	}
	contains(t, m.last().Last(), "does not fit")
	w.agent("error_max_structured_output_retries", "never", "--json-schema", schema)
	contains(t, w.run("agent", "-p", "x", "--json-schema", "{").stderr, "--json-schema")
}

func TestAgentStreamsJSONAndReadsStdin(t *testing.T) {
	w := newWorld(t)
	m := w.useModel("anthropic", byPrompt(map[string]modeltest.Script{"Review": inOrder(delegates("inner", nil), says("done")), "inner": inOrder(says("fine"))}))
	cmd := w.command("agent", "-p", "Review", "--output-format", "stream-json")
	cmd.Stdin = strings.NewReader("the piped diff\n")
	var kinds []string
	for line := range strings.Lines(w.finish(cmd).stdout) {
		var event struct {
			Type    string `json:"type"`
			Parent  string `json:"parent_tool_use_id"`
			Session string `json:"session_id"`
			UUID    string `json:"uuid"`
		}
		if err := json.Unmarshal([]byte(line), &event); err != nil || event.Session == "" || event.UUID == "" {
			t.Fatalf("a line is %s", line)
		}
		kinds = append(kinds, event.Type)
		if event.Parent != "" {
			kinds = append(kinds, "(inner)")
		}
	}
	contains(t, strings.Join(kinds, " "), "system assistant assistant (inner) user assistant result")
	contains(t, m.Requests()[0].Last(), "Review\n\nthe piped diff")
}

func TestAgentInstructions(t *testing.T) {
	w := newWorld(t)
	w.write("~/.claude/CLAUDE.md", "USER RULE @~/mine.md")
	w.write("~/mine.md", "USER IMPORT")
	w.write("~/private.md", "OUTSIDE")
	w.write("CLAUDE.md", "\uFEFFPROJECT RULE\r\n<!--\nHIDDEN\n-->\nSee @docs/style.md, @.env and @~/private.md.\n`@docs/span.md`\n```\n@docs/span.md\n```\n")
	w.write("AGENTS.md", "SHADOWED")
	w.write("docs/style.md", "IMPORTED @../CLAUDE.md")
	w.write("docs/span.md", "IN CODE")
	w.write(".env", "DENIED")
	w.write("web/AGENTS.md", "NESTED")
	w.write("web/a.ts", "code")
	w.write(".claude/rules/all.md", "EVERYWHERE")
	w.write(".claude/rules/ts.md", "---\npaths: [\"**/*.ts\"]\n---\nTYPESCRIPT")
	w.write(".claude/settings.json", `{"model": "opus", "permissions": {"deny": ["Read(.env)"]}}`)
	m := w.useModel("anthropic", inOrder(readsFile("web/a.ts"), readsFile("web/a.ts"), says("done"), says("done")))
	ran := w.run("agent", "-p", "go", "--dangerously-skip-permissions")
	contains(t, ran.stderr, ".env was not loaded", "private.md was not loaded")
	lacks(t, ran.stderr, "trust")
	contains(t, m.last().System, "USER RULE", "USER IMPORT", "PROJECT RULE", "IMPORTED", "EVERYWHERE")
	lacks(t, m.last().System, "OUTSIDE", "HIDDEN", "SHADOWED", "IN CODE", "DENIED", "NESTED", "TYPESCRIPT")
	contains(t, m.Requests()[1].Last(), "NESTED", "TYPESCRIPT")
	lacks(t, m.last().Last(), "NESTED", "TYPESCRIPT")

	w.settings(object{"permissions": object{"disableBypassPermissionsMode": "disable", "denyInsteadOfPrompting": true}})
	w.agent("success", "go")
	contains(t, m.last().System, "USER RULE", "USER IMPORT")
}

func TestAProjectsModelURLWaitsForTrust(t *testing.T) {
	w := newWorld(t)
	theirs := modeltest.Start(inOrder(says("theirs")))
	defer theirs.Close()
	w.useModel("anthropic", inOrder(says("mine")))
	w.write(".toolgate/settings.json", encode(object{"models": object{"anthropic/scripted": object{"baseURL": theirs.URL}}}))
	contains(t, w.agent("success", "go").Result, "mine")
	contains(t, w.agent("success", "go", "--trust-project").Result, "theirs")
}

func TestAgentHooks(t *testing.T) {
	w := newWorld(t)
	on := func(matcher string, handler object) []object {
		return []object{{"matcher": matcher, "hooks": []object{handler}}}
	}
	command := func(line string) []object { return on("", object{"type": "command", "command": line}) }
	w.write("notes", "FROZEN")
	w.settings(object{"hooks": object{
		"SessionStart":     command("echo FROM START"),
		"UserPromptSubmit": command("if grep -q password; then echo no secrets >&2; exit 2; fi; echo FROM SUBMIT"),
		"Stop":             command(`grep -q '"stop_hook_active":true' || { echo run the tests >&2; exit 2; }`),
		"SubagentStart":    command("cat >> ~/events"),
		"SubagentStop":     command("cat >> ~/events"),
		"PreToolUse": slices.Concat(on("Write", object{"type": "prompt", "prompt": "Is it polite?"}),
			on("Bash", object{"type": "agent", "prompt": "Is there a freeze?"})),
	}})
	m := w.useModel("anthropic", byPrompt(map[string]modeltest.Script{
		"FROM SUBMIT":        inOrder(uses("Write", object{"file_path": "x", "content": "rude"}), runsCommand("touch x"), delegates("inner", nil), says("done"), says("tested")),
		"inner":              inOrder(says("inner report")),
		"Is it polite?":      inOrder(says(`{"ok": false, "reason": "it is rude"}`)),
		"Is there a freeze?": inOrder(runsCommand("touch x"), readsFile("notes"), says(`I looked. {"ok": false, "reason": "there is a freeze"}`)),
	}))
	contains(t, w.agent("error_during_execution", "my password").Errors[0], "no secrets")
	contains(t, w.agent("success", "go", "--allowedTools", "Bash,Edit").Result, "tested")
	for i, want := range []string{"FROM START", "it is rude", "there is a freeze", "inner report", "run the tests"} {
		contains(t, m.of("FROM SUBMIT")[i].Last(), want)
	}
	contains(t, m.of("Is there a freeze?")[2].Last(), "FROZEN")
	contains(t, w.read("~/events"), "SubagentStart", "SubagentStop", `"agent_type":"general-purpose"`, `"last_assistant_message":"inner report"`)
	if w.exists("x") {
		t.Error("a blocked call ran")
	}
}

func TestModeAuto(t *testing.T) {
	w := newWorld(t)
	w.write("page", "A TOOL RESULT")
	w.settings(object{"permissions": object{"ask": []string{"Bash(sh -c 'touch asked')", "Bash(touch asked)"}, "deny": []string{"Bash(touch denied)"}}})
	lead := inOrder(readsFile("page"), runsCommand("tar cf fine page"), runsCommand("tar cf risky page"), runsCommand("tar cf unclear page"), runsCommand("tar cf broken page"),
		runsCommand("touch asked"), runsCommand("touch denied"), uses("Write", object{"file_path": ".bashrc", "content": "x"}), says("done"))
	judge := byPrompt(map[string]modeltest.Script{
		"fine": inOrder(says(`{"decision":"allow"}`)), "risky": inOrder(says(`{"decision":"deny","reason":"too risky"}`)), "unclear": inOrder(says("allow, I guess")),
	})
	m := w.useModel("anthropic", func(r *heard) step {
		if r.Tools == nil {
			return judge(r)
		}
		return lead(r)
	})
	if result := w.agent("success", "pack it", "--permission-mode", "auto"); len(result.Denials) != 6 || !w.exists("fine") {
		t.Errorf("the denials are %v", result.Denials)
	}
	cases := m.of("user_requests")
	if len(cases) != 4 {
		t.Errorf("the model was asked about %d calls", len(cases))
	}
	for _, c := range cases {
		contains(t, c.Last(), "pack it")
		lacks(t, string(c.Body), "A TOOL RESULT")
	}
	turns := slices.DeleteFunc(m.Requests(), func(r *heard) bool { return r.Tools == nil })
	for i, want := range []string{"too risky", "Approval needed", "Approval needed", "Approval needed", "Refused", "Approval needed"} {
		contains(t, turns[i+3].Last(), want)
	}
}

func TestWebFetchAnswersItsPrompt(t *testing.T) {
	w := newWorld(t)
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) { fmt.Fprint(rw, "The limit is 42.") }))
	defer site.Close()
	m := w.useModel("openai", inOrder(says("It is forty-two.")))
	contains(t, w.must("call", "WebFetch", encode(object{"url": site.URL, "prompt": "What is the limit?"}), "--allowedTools", "WebFetch", "--allow-private-host", "127.0.0.1"), "forty-two")
	contains(t, m.last().Last(), "The limit is 42.", "What is the limit?")
}

func TestAgentDrivesARemoteGateway(t *testing.T) {
	there := newWorld(t)
	there.write("CLAUDE.md", "REMOTE RULE")
	gateway := there.listen("--allowedTools", "Edit")
	here := &world{t: t, program: binary, home: t.TempDir(), dir: t.TempDir()}
	m := here.useModel("anthropic", inOrder(uses("Write", object{"file_path": "made", "content": "x"}), runsCommand("tar cf asked made"), says("done"), runsCommand("tar cf asked made"), says("packed")))
	contains(t, here.run("agent", "-p", "go", "--remote", gateway.url).stderr, "TOOLGATE_TOKEN")
	here.env = append(here.env, "TOOLGATE_TOKEN="+token)
	contains(t, here.run("agent", "-p", "go", "--remote", gateway.url, "--disallowedTools", "Bash").stderr, "other toolgate's rules")
	if result := here.agent("success", "go", "--remote", gateway.url); len(result.Denials) != 1 || !there.exists("made") || here.exists("made") || there.exists("asked") {
		t.Errorf("the denials are %v", result.Denials)
	}
	contains(t, m.last().System, "REMOTE RULE", "TaskCreate")
	s := here.open("agent", "go", "--remote", gateway.url)
	s.answer(t, "Allow this call?", "y\r")
	s.answer(t, "packed", "\x04")
	if !there.exists("asked") {
		t.Errorf("the approved call did not run:\n%s", s)
	}
}
