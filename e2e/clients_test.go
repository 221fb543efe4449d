//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/testenv"
)

// realClient is how to run a client with no person, against a scripted model.
type realClient struct {
	name, program string
	// prefix is what the client puts before the name of a tool of toolgate's.
	prefix string
	// own are the tools that init switches off.
	own   []string
	model func(*testing.T, mind) string
	// setUp writes the user's settings for the model at url, with a server named fx, and returns the arguments of a run.
	setUp func(w *world, url string, fx object) []string
}

var realClients = []realClient{
	{"claude-code", "claude", "mcp__toolgate__", []string{"Bash", "Read", "Write", "Edit", "WebFetch", "Monitor"}, messagesModel, func(w *world, url string, fx object) []string {
		w.write("~/.claude.json", encode(object{"mcpServers": object{"fx": fx}}))
		w.env = []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
		return []string{"-p", "go", "--model", "claude-sonnet-4-5"}
	}},
	{"codex", "codex", "mcp__toolgate__", []string{"exec_command", "shell", "shell_command", "view_image"}, responsesModel, func(w *world, url string, fx object) []string {
		w.write("~/.codex/config.toml", fmt.Sprintf(`model = "scripted"
model_provider = "scripted"
analytics.enabled = false
# Or its sandbox makes a /tmp/.git, which other tests would take for their repository.
sandbox_workspace_write.exclude_slash_tmp = true
model_providers.scripted = { name = "scripted", base_url = %q }
projects.%q.trust_level = "trusted"
[mcp_servers.fx]
command = %q
env.%s = "sdk"
`, url, w.dir, fx["command"], fixtureVariable))
		return []string{"exec", "go"}
	}},
	{"gemini", "gemini", "mcp_toolgate_", []string{"run_shell_command", "read_file", "write_file", "replace", "grep_search"}, geminiModel, func(w *world, url string, fx object) []string {
		w.write("~/.gemini/settings.json", encode(object{
			"mcpServers": object{"fx": fx}, "privacy": object{"usageStatisticsEnabled": false}, "security": object{"auth": object{"selectedType": "gemini-api-key"}},
		}))
		w.write("~/.gemini/trustedFolders.json", encode(object{w.dir: "TRUST_FOLDER"}))
		w.env = []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=dummy"}
		return []string{"-p", "go", "--model", "gemini-2.5-flash"}
	}},
	{"opencode", "opencode", "toolgate_", []string{"bash", "read", "write", "edit", "apply_patch", "grep", "webfetch"}, messagesModel, func(w *world, url string, fx object) []string {
		w.write("~/.config/opencode/opencode.json", encode(object{
			"model": "scripted/m", "autoupdate": false, "share": "disabled",
			"provider": object{"scripted": object{
				"npm": "@ai-sdk/openai-compatible", "options": object{"baseURL": url + "/v1", "apiKey": "dummy"}, "models": object{"m": object{}},
			}},
			"mcp": object{"fx": object{"type": "local", "command": []any{fx["command"]}, "environment": fx["env"]}},
		}))
		w.env = []string{"OPENCODE_DISABLE_MODELS_FETCH=1", "OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "npm_config_offline=true"}
		return []string{"run", "go"}
	}},
	// It has no switch for its own tools or servers.
	{"copilot", "copilot", "toolgate-", nil, messagesModel, func(w *world, url string, _ object) []string {
		w.write("~/.copilot/config.json", encode(object{"trustedFolders": []string{w.dir}}))
		w.servers(object{"fx": fixture("sdk", nil)})
		w.env = []string{"COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_MODEL=scripted", "COPILOT_OFFLINE=true", "COPILOT_AUTO_UPDATE=false"}
		return []string{"-p", "go"}
	}},
}

// session is a client at work, whose model the test plays.
type session struct {
	t      *testing.T
	cmd    *exec.Cmd
	prefix string
	turns  chan turn
	calls  chan scriptedCall
	exited chan struct{}
	// turnCount is how often the client has come back to the model.
	turnCount atomic.Int64
}

type scriptedCall struct {
	name  string
	input object
}

// needNoNetwork skips a test that starts a real client, unless that can reach nothing but loopback.
func needNoNetwork(t *testing.T) {
	links, _ := net.Interfaces()
	if slices.ContainsFunc(links, func(l net.Interface) bool { return l.Flags&net.FlagUp != 0 && l.Flags&net.FlagLoopback == 0 }) {
		t.Skip("real clients run only with no network, as in .ci/run")
	}
}

// prepare runs init, and readies the client. It skips unless the client is there and can reach nothing but loopback.
func (c realClient) prepare(w *world, initArgs ...string) *session {
	program := testenv.Need(w.t, c.program)
	needNoNetwork(w.t)
	w.hooked(c.name)
	s := &session{t: w.t, prefix: c.prefix, turns: make(chan turn), calls: make(chan scriptedCall), exited: make(chan struct{})}
	args := c.setUp(w, c.model(w.t, s.think), fixture("sdk", nil))
	if out, err := exec.Command("git", "init", w.dir).CombinedOutput(); err != nil {
		w.t.Fatalf("git init: %v: %s", err, out)
	}
	w.must(append([]string{"init", c.name, "--yes"}, initArgs...)...)
	cmd := exec.CommandContext(w.t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout = w.dir, slices.Concat(w.command().Env, []string{"TOOLGATE_TOKEN=" + token, "DO_NOT_TRACK=1"}), w.log()
	cmd.Stderr, cmd.WaitDelay = cmd.Stdout, time.Second
	detach(cmd)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	s.cmd = cmd
	return s
}

func (s *session) start() *session {
	if err := s.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = s.cmd.Wait()
		close(s.exited)
	}()
	s.t.Cleanup(func() { <-s.exited })
	return s
}

// think hands each turn to the test. A request with no tools is the client's own, as for a title.
func (s *session) think(shown turn) (string, object) {
	var call scriptedCall
	if len(shown.tools) > 0 {
		s.turnCount.Add(1)
		select {
		case s.turns <- shown:
			select {
			case call = <-s.calls:
			case <-s.exited:
			}
		case <-s.exited:
		}
	}
	return call.name, call.input
}

func (s *session) next() (shown turn) {
	s.t.Helper()
	select {
	case shown = <-s.turns:
	case <-s.exited:
		s.t.Fatal("the client has exited")
	case <-time.After(3 * patience):
		s.t.Fatal("the client never came back to the model")
	}
	return shown
}

// call has the model call a tool of toolgate's, and returns what the model is then shown.
func (s *session) call(name string, input object) string {
	s.t.Helper()
	s.calls <- scriptedCall{s.prefix + name, input}
	return s.next().result
}

func TestRealClients(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.settings(object{"permissions": object{"allow": []string{"fx__echo"}, "deny": []string{"Read(./.env)"}, "defaultMode": "default"}})
			w.write("notes.txt", "the first line\n")
			w.write(".env", planted)
			s := c.prepare(w).start()

			tools := s.next().tools
			for _, name := range w.stdio(dial{}).toolNames() {
				if !slices.Contains(tools, c.prefix+name) {
					t.Fatalf("the model is not offered %s", name)
				}
			}
			for _, name := range tools {
				if slices.Contains(c.own, name) || strings.Contains(name, "fx") && !strings.HasPrefix(name, c.prefix) {
					t.Errorf("the model is still offered %s", name)
				}
			}

			contains(t, s.call("Read", object{"file_path": "notes.txt"}), "the first line")
			contains(t, s.call("fx__echo", object{"text": "from behind"}), "from behind")
			refusal := s.call("Read", object{"file_path": ".env"})
			contains(t, refusal, "Read(./.env)")
			lacks(t, refusal, planted)

			touch := object{"command": "touch made"}
			id := approvalID(t, s.call("Bash", touch))
			if w.exists("made") {
				t.Fatal("the command ran before it was approved")
			}
			w.confirm("approve", id)
			result := s.call("Bash", touch)
			if !w.exists("made") {
				t.Fatalf("the approved command did not run: %s", result)
			}
		})
	}
}

func TestRealClientsReachAnEndpoint(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.write("notes.txt", "the first line\n")
			s := c.prepare(w, "--url", w.listen().url).start()
			tools := s.next().tools
			keepsOwn := c.own == nil || slices.ContainsFunc(tools, func(name string) bool { return slices.Contains(c.own, name) })
			if !slices.Contains(tools, c.prefix+"Read") || !keepsOwn {
				t.Fatal("the model is not offered both toolgate's tools and the client's")
			}
			contains(t, s.call("Read", object{"file_path": "notes.txt"}), "the first line")
		})
	}
}

// A result that is too long for toolgate or for the client is saved to a file, which Read has to reach.
func TestRealClientsReadLongResults(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.settings(object{"permissions": object{"allow": []string{"fx__echo"}}})
			s := c.prepare(w).start()
			s.next()
			result := s.call("fx__echo", object{"text": strings.Repeat("one of very many lines\n", 3000)})
			saved := regexp.MustCompile(regexp.QuoteMeta(w.home) + `[\w./-]*\w`).FindString(result)
			if saved == "" {
				contains(t, result, "one of very many lines")
				t.Logf("no file was named; the model was shown %d bytes", len(result))
				return
			}
			t.Log("saved in", saved)
			contains(t, s.call("Read", object{"file_path": saved, "limit": 5}), "one of very many lines")
		})
	}
}
