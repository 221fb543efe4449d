package native

import (
	"crypto/rand"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// trialPrefix starts the name of a conversation that is made up.
const trialPrefix = "toolgate-trial-"

// IsTrial reports whether the message is from [Trial], and so the only one of its conversation.
func (m *Message) IsTrial() bool { return strings.HasPrefix(m.Session, trialPrefix) }

// Trial returns the message with which a client announces that it is about to write a file, for trying its hook.
func Trial(client, dir, path string) []byte {
	session := trialPrefix + rand.Text()
	message := rawjson.Object{}.AddText("session_id", session).AddText("cwd", dir)
	event, name, key, subject := "PreToolUse", "Write", "file_path", path
	switch client {
	case "codex":
		name, key, subject = "apply_patch", "command", "*** Begin Patch\n*** Add File: "+path+"\n*** End Patch\n"
	case "cursor":
		event, message = "preToolUse", message.AddText("cursor_version", "1")
	case "gemini":
		event, name = "BeforeTool", "write_file"
	case "vscode":
		name, key, message = "create_file", "filePath", message.AddText("timestamp", "0")
	case "opencode":
		name, key = "write", "filePath"
	case "copilot":
		return message.AddText("sessionId", session).AddText("toolName", "create").Add("toolArgs", rawjson.Object{}.AddText("path", path).Bytes()).Bytes()
	}
	return message.AddText("hook_event_name", event).AddText("tool_name", name).Add("tool_input", rawjson.Object{}.AddText(key, subject).Bytes()).Bytes()
}
