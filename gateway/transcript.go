package gateway

import (
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// SetTranscript gives hooks the caller's own transcript in place of the gateway's list of calls.
func (g *Gateway) SetTranscript(conversation *tool.Conversation, path string) {
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transcript, s.external = filepath.Clean(path), true
}

func (s *session) transcriptPath() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ensure(&s.transcript, "transcript-*.jsonl")
}

func (s *session) transcribeCall(id, name string, input []byte) {
	s.transcribe("assistant", rawjson.Object{}.AddText("type", "tool_use").AddText("id", id).AddText("name", name).Add("input", input))
}

func (s *session) transcribeResult(id string, result *tool.Result) {
	block := rawjson.Object{}.AddText("type", "tool_result").AddText("tool_use_id", id).AddText("content", result.String())
	s.transcribe("user", block.Add("is_error", tool.JSON(result.IsError)))
}

// transcribe appends a line in the shape of Claude Code's transcripts. It is a courtesy to hooks, so a failure is let go.
func (s *session) transcribe(role string, block rawjson.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.external {
		return
	}
	file, err := os.OpenFile(s.ensure(&s.transcript, "transcript-*.jsonl"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	message := rawjson.Object{}.AddText("role", role).Add("content", rawjson.Array([][]byte{block.Bytes()}))
	line := rawjson.Object{}.AddText("type", role).AddText("sessionId", s.conversation.ID).Add("timestamp", tool.JSON(time.Now().UTC())).Add("message", message.Bytes())
	_ = json.NewEncoder(file).Encode(json.RawMessage(line.Bytes()))
}
