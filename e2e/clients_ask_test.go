//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
)

// These clients are driven as their editors drive them, over stdio, so that the test sees every question a person would.

// converse starts the client with args, sends it first, and then what answer makes of each message it prints.
func (s *session) converse(args []string, first object, answer func(message json.RawMessage) object) {
	s.cmd.Args, s.cmd.Stdout = append(s.cmd.Args[:1], args...), nil
	in, _ := s.cmd.StdinPipe()
	out, _ := s.cmd.StdoutPipe()
	s.start()
	fmt.Fprintln(in, encode(first))
	go func() {
		for messages := json.NewDecoder(io.TeeReader(out, s.cmd.Stderr)); ; {
			var message json.RawMessage
			if messages.Decode(&message) != nil {
				return
			}
			if reply := answer(message); reply != nil {
				fmt.Fprintln(in, encode(reply))
			}
		}
	}()
}

// asksOnce makes a call that needs approval, and checks that toolgate's question was the only one.
func (s *session) asksOnce(w *world, questions *recording) {
	s.next()
	result := s.call("Bash", object{"command": "touch made"})
	if asked := questions.String(); !w.exists("made") || strings.Count(asked, "\n") != 1 || !strings.Contains(asked, "Allow this call?") {
		s.t.Fatalf("the person was asked:\n%s\nand the model was shown: %s", asked, result)
	}
}

var allowOnce = object{"action": "accept", "content": object{"decision": "once"}}

func TestRealClientsAskOnceInClaudeCode(t *testing.T) {
	w, questions := newWorld(t), &recording{}
	w.settings(object{"permissions": object{"defaultMode": "default"}})
	s := realClients[0].prepare(w)
	args := []string{"-p", "--model=claude-sonnet-4-5", "--verbose", "--input-format=stream-json", "--output-format=stream-json", "--permission-prompt-tool=stdio"}
	s.converse(args, object{"type": "user", "message": object{"role": "user", "content": "go"}}, func(message json.RawMessage) object {
		var m struct {
			ID string `json:"request_id"`
		}
		if json.Unmarshal(message, &m) != nil || m.ID == "" {
			return nil
		}
		fmt.Fprintf(questions, "%s\n", message)
		return object{"type": "control_response", "response": object{"subtype": "success", "request_id": m.ID, "response": allowOnce}}
	})
	s.asksOnce(w, questions)
}

func TestRealClientsAskOnceInCodex(t *testing.T) {
	w, questions := newWorld(t), &recording{}
	w.settings(object{"permissions": object{"defaultMode": "default"}})
	s := realClients[1].prepare(w)
	hello := object{"id": "hello", "method": "initialize", "params": object{"clientInfo": object{"name": "test", "version": "1"}}}
	s.converse([]string{"app-server"}, hello, func(message json.RawMessage) object {
		var m struct {
			ID     json.RawMessage
			Method string
			Result struct{ Thread struct{ ID string } }
		}
		_ = json.Unmarshal(message, &m)
		switch {
		case m.ID != nil && m.Method != "":
			fmt.Fprintf(questions, "%s\n", message)
			return object{"id": m.ID, "result": allowOnce}
		case string(m.ID) == `"hello"`:
			return object{"id": "thread", "method": "thread/start", "params": object{"cwd": w.dir}}
		case string(m.ID) == `"thread"`:
			return object{"id": "turn", "method": "turn/start", "params": object{"threadId": m.Result.Thread.ID, "input": []object{{"type": "text", "text": "go"}}}}
		}
		return nil
	})
	s.asksOnce(w, questions)
}
