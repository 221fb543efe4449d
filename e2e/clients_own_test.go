//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/testenv"
)

// These tests leave each real client its own tools, and drive it as an editor or a person does, so as to see every question that it asks.

// ownTools is how a model calls a client's own tools.
type ownTools struct {
	read, shell, search func(subject string) scriptedCall
	edit                func(path, before, after string) scriptedCall
	// drive starts the client, says yes to each question of its own, and writes that on a line of questions.
	drive func(s *session, w *world, questions *recording)
	// asks is set if the client puts toolgate's question itself.
	asks bool
}

func callWith(name, key string, more object) func(string) scriptedCall {
	return func(subject string) scriptedCall {
		input := object{key: subject}
		maps.Copy(input, more)
		return scriptedCall{name, input}
	}
}

func editWith(name, pathKey, oldKey, newKey string, more object) func(path, before, after string) scriptedCall {
	return func(path, before, after string) scriptedCall {
		call := callWith(name, pathKey, more)(path)
		call.input[oldKey], call.input[newKey] = before, after
		return call
	}
}

var described = object{"description": "a step"}

var clientsOwnTools = map[string]ownTools{
	"claude-code": {
		read: callWith("Read", "file_path", nil), shell: callWith("Bash", "command", nil), search: callWith("Grep", "pattern", object{"output_mode": "content"}),
		edit: editWith("Edit", "file_path", "old_string", "new_string", nil), drive: driveClaude, asks: true,
	},
	"codex": {
		read: callWith("view_image", "path", nil), shell: callWith("exec_command", "cmd", nil), drive: driveCodex,
		edit: func(path, before, after string) scriptedCall {
			return scriptedCall{"apply_patch", object{"patch": fmt.Sprintf("*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\n", path, before, after)}}
		},
	},
	"gemini": {
		read: callWith("read_file", "file_path", nil), shell: callWith("run_shell_command", "command", nil), search: callWith("grep_search", "pattern", nil),
		edit:  editWith("replace", "file_path", "old_string", "new_string", object{"instruction": "change it"}),
		drive: driveTerminal("Allow once", "-i", "go", "--model", "gemini-2.5-flash", "--approval-mode", "auto_edit"), asks: true,
	},
	"opencode": {
		read: callWith("read", "filePath", nil), shell: callWith("bash", "command", described), search: callWith("grep", "pattern", nil),
		edit: editWith("edit", "filePath", "oldString", "newString", nil), drive: driveOpencode,
	},
	"copilot": {
		read: callWith("view", "path", nil), shell: callWith("bash", "command", described), search: callWith("grep", "pattern", object{"output_mode": "content"}),
		edit: editWith("edit", "path", "old_str", "new_str", nil), drive: driveTerminal("1. Yes", "-i", "go"), asks: true,
	},
}

func driveClaude(s *session, _ *world, questions *recording) {
	args := []string{
		"-p", "--model=claude-sonnet-4-5", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
		"--permission-prompt-tool=stdio", "--permission-mode=default", "--tools=Bash,Read,Edit,Grep",
	}
	s.converse(args, object{"type": "user", "message": object{"role": "user", "content": "go"}}, func(message json.RawMessage) object {
		var m struct {
			ID      string `json:"request_id"`
			Request struct{ Input json.RawMessage }
		}
		if json.Unmarshal(message, &m) != nil || m.ID == "" {
			return nil
		}
		fmt.Fprintf(questions, "%s\n", message)
		yes := object{"behavior": "allow", "updatedInput": m.Request.Input}
		return object{"type": "control_response", "response": object{"subtype": "success", "request_id": m.ID, "response": yes}}
	})
}

// driveCodex first trusts the hooks as its /hooks screen does, with the digests that Codex itself gives.
func driveCodex(s *session, w *world, questions *recording) {
	contains(w.t, w.run("doctor", "codex").stdout, "waits for you to trust the hook")
	hello := object{"id": "hello", "method": "initialize", "params": object{"clientInfo": object{"name": "test", "version": "1"}}}
	s.converse([]string{"app-server"}, hello, func(message json.RawMessage) object {
		var m struct {
			ID     json.RawMessage
			Method string
			Result struct {
				Thread struct{ ID string }
				Data   []struct {
					Hooks []struct{ Key, CurrentHash string }
				}
			}
		}
		_ = json.Unmarshal(message, &m)
		switch {
		case m.ID != nil && m.Method != "":
			fmt.Fprintf(questions, "%s\n", message)
			return object{"id": m.ID, "result": object{"decision": "accept"}}
		case string(m.ID) == `"hello"`:
			return object{"id": "hooks", "method": "hooks/list", "params": object{"cwds": []string{w.dir}}}
		case string(m.ID) == `"hooks"`:
			settings := w.read("~/.codex/config.toml")
			for _, hook := range m.Result.Data[0].Hooks {
				settings += fmt.Sprintf("[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash)
			}
			w.write("~/.codex/config.toml", settings)
			// Only a model that Codex knows is given apply_patch.
			return object{"id": "thread", "method": "thread/start", "params": object{"cwd": w.dir, "model": "gpt-5.5"}}
		case string(m.ID) == `"thread"`:
			return object{"id": "turn", "method": "turn/start", "params": object{"threadId": m.Result.Thread.ID, "input": []object{{"type": "text", "text": "go"}}}}
		}
		return nil
	})
}

// driveTerminal is for a client that under an editor runs no hooks, or puts none of their questions. A question shows the text sign.
func driveTerminal(sign string, args ...string) func(*session, *world, *recording) {
	return func(s *session, w *world, questions *recording) {
		keyboard, terminal := w.newTerminal()
		screen := io.TeeReader(keyboard, s.cmd.Stderr)
		s.cmd.Args, s.cmd.Env = append(s.cmd.Args[:1], args...), append(s.cmd.Env, "TERM=xterm")
		s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = terminal, terminal, terminal
		s.start()
		terminal.Close()
		go func() {
			defer keyboard.Close()
			// A question is drawn many times, so it counts once between two turns of the model's.
			answered, drawn := int64(-1), make([]byte, 64<<10)
			for {
				size, err := screen.Read(drawn)
				if err != nil {
					return
				}
				if turn := s.turnCount.Load(); bytes.Contains(drawn[:size], []byte(sign)) && turn != answered {
					answered = turn
					fmt.Fprintln(questions, "a question in turn", turn)
					go pressUntil(keyboard, "1", func() bool { return s.turnCount.Load() != turn || w.t.Context().Err() != nil })
				}
			}
		}()
	}
}

// pressUntil repeats a key, since a dialog is drawn before it listens.
func pressUntil(keyboard io.StringWriter, key string, done func() bool) {
	for ; !done(); time.Sleep(300 * time.Millisecond) {
		_, _ = keyboard.WriteString(key)
	}
}

// driveOpencode speaks the Agent Client Protocol.
func driveOpencode(s *session, w *world, questions *recording) {
	request := func(method string, params object) object {
		return object{"jsonrpc": "2.0", "id": method, "method": method, "params": params}
	}
	s.converse([]string{"acp"}, request("initialize", object{"protocolVersion": 1, "clientCapabilities": object{}}), func(message json.RawMessage) object {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct {
				Options []struct{ OptionID, Kind string }
			}
			Result struct{ SessionID string }
		}
		_ = json.Unmarshal(message, &m)
		switch string(m.ID) {
		case `"initialize"`:
			return request("session/new", object{"cwd": w.dir, "mcpServers": []object{}})
		case `"session/new"`:
			return request("session/prompt", object{"sessionId": m.Result.SessionID, "prompt": []object{{"type": "text", "text": "go"}}})
		}
		for _, option := range m.Params.Options {
			if option.Kind == "allow_once" {
				fmt.Fprintf(questions, "%s\n", message)
				return object{"jsonrpc": "2.0", "id": m.ID, "result": object{"outcome": object{"outcome": "selected", "optionId": option.OptionID}}}
			}
		}
		return nil
	})
}

// own has the model call a tool of the client's, and returns what the model is then shown.
func (s *session) own(call scriptedCall) string {
	s.t.Helper()
	s.calls <- call
	return s.next().result
}

func TestRealClientsOwnTools(t *testing.T) {
	for _, c := range realClients {
		t.Run(c.name, func(t *testing.T) {
			w, questions, tools := newWorld(t), &recording{}, clientsOwnTools[c.name]
			rules := object{"permissions": object{"deny": []string{"Read(./private.txt)", "Edit(./locked.txt)"}, "ask": []string{"Bash(tee *)"}}}
			w.settings(rules)
			notes, private, locked := w.write("notes.txt", "one line\n"), w.write("private.txt", "one hidden line\n"), w.write("locked.txt", "one line\n")
			w.write("sub/old.txt", "kept\n")
			w.script("escape.sh", `echo out > "$HOME/escaped"`)
			s := c.prepare(w, "--keep-tools")
			w.must("init", "claude-code", "--yes", "--keep-tools") // Copilot CLI loads that one's hook too
			tools.drive(s, w, questions)
			s.next()

			w.write("~/.config/toolgate/settings.json", "{broken")
			contains(t, s.own(tools.shell("touch early")), "settings.json")
			if w.exists("early") {
				t.Fatal("a command ran under broken settings")
			}
			w.settings(rules)

			refusal := s.own(tools.read(private))
			contains(t, refusal, "Read(./private.txt)")
			if tools.search != nil {
				found := s.own(tools.search("line"))
				lacks(t, found, "hidden")
				if !strings.Contains(found, "which a rule denies") {
					contains(t, found, "notes.txt")
				}
			}
			s.own(tools.read(locked))
			contains(t, s.own(tools.edit(locked, "one line", "another")), "Edit(./locked.txt)")
			contains(t, w.read("locked.txt"), "one line")

			s.own(tools.read(notes))
			result := s.own(tools.edit(notes, "one line", "another"))
			contains(t, w.read("notes.txt")+result, "another\n")
			w.must("undo", "--last")
			contains(t, w.read("notes.txt"), "one line")

			result = s.own(tools.shell("rm sub/old.txt"))
			if w.exists("sub/old.txt") {
				t.Fatalf("rm did not run: %s", result)
			}
			w.must("undo", "--last")
			contains(t, w.read("sub/old.txt"), "kept")

			result = s.own(tools.shell("./escape.sh; cd sub; cat old.txt; exit $((40 + 3))"))
			contains(t, result, "kept")
			if w.exists("~/escaped") {
				t.Fatal("a script wrote outside the workspace")
			}
			if c.name != "opencode" { // it never shows the model a status
				contains(t, result, "43")
			}
			if questions.String() != "" {
				t.Fatalf("the client asked about an allowed call:\n%s", questions)
			}

			asked := tools.shell("echo yes | tee " + quote(w.path("asked")))
			result = s.own(asked)
			want := 1
			if !tools.asks {
				w.confirm("approve", approvalID(t, result))
				result, want = s.own(asked), 0
			}
			if got := strings.Count(questions.String(), "\n"); got != want || !w.exists("asked") {
				t.Fatalf("the client asked:\n%s\nand the model was shown: %s", questions, result)
			}

			diagnosis := w.must("doctor", c.name)
			contains(t, diagnosis, "has run the hook")
			lacks(t, diagnosis, "outside the rules")
		})
	}
}

// Claude Code's own sandbox can be on too, and its shell keeps its directory and runs jobs in the background.
func TestRealClientsShellBehavesAsBeforeInClaudeCode(t *testing.T) {
	testenv.Need(t, "bwrap")
	testenv.Need(t, "socat")
	w, questions := newWorld(t), &recording{}
	w.write("sub/a.txt", "in the folder\n")
	w.write("~/.claude/settings.json", encode(object{"sandbox": object{"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}}))
	s, tools := realClients[0].prepare(w, "--keep-tools"), clientsOwnTools["claude-code"]
	tools.drive(s, w, questions)
	s.next()
	s.own(tools.shell("cd sub"))
	contains(t, s.own(tools.shell("cat a.txt")), "in the folder")
	job := tools.shell("until [ -e go ]; do sleep 0.05; done; touch done")
	job.input["run_in_background"] = true
	started := s.own(job)
	contains(t, started, "background")
	w.write("sub/go", "")
	eventually(t, "the job ends", func() bool { return w.exists("sub/done") })
	read := object{"file_path": regexp.MustCompile(`/\S+\.output`).FindString(started)}
	contains(t, w.must("check", "Read", encode(read), "--permission-mode", "default", "--json"), `"allow"`)
	if questions.String() != "" {
		t.Fatalf("the client asked:\n%s", questions)
	}
}

// With its shell switched off Codex still has apply_patch. Outside the workspace it would ask too, after toolgate has.
func TestRealClientsPatchElsewhereAsksOnceInCodex(t *testing.T) {
	w, questions := newWorld(t), &recording{}
	s, tools := realClients[1].prepare(w), clientsOwnTools["codex"]
	patch := tools.edit(w.write("~/notes.txt", "one line\n"), "one line", "another")
	tools.drive(s, w, questions)
	s.next()
	w.confirm("approve", approvalID(t, s.own(patch)))
	result := s.own(patch)
	if questions.String() != "" || w.read("~/notes.txt") != "another\n" {
		t.Fatalf("the client asked:\n%s\nand the model was shown: %s", questions, result)
	}
}
