package native

import (
	"cmp"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// adapter is one client's hooks.
type adapter struct {
	name string
	// parse returns nil for an event that is not about a tool.
	parse  func(data []byte) *Message
	encode func(Reply) []byte
	tools  toolTable
	// readings returns what else it may take a path for. It may be nil.
	readings func(c *call, request *tool.Call, name string) ([]string, error)
	// serverPrefix, if set, returns what it puts before a server's tools, where the name alone does not show how long that is.
	serverPrefix func(server string) string
	// keepsDir is set if its shell stays in the directory that a command ends in.
	keepsDir bool
	// keepsMemory is set if it has its model keep notes in the session's MemoryDir.
	keepsMemory bool
	// asksAboutEdits is set if it may put an edit to its person though the hook has allowed it.
	asksAboutEdits bool
	// runsSharedHooks is set if it runs the hooks in Claude Code's settings itself.
	runsSharedHooks bool
}

var adapters = sync.OnceValue(func() []*adapter {
	return []*adapter{
		{name: "claude-code", parse: parseClaude, encode: encodeNested, tools: claudeTools(), keepsDir: true, keepsMemory: true, runsSharedHooks: true},
		{name: "codex", parse: parseCodex, encode: encodeCodex, tools: codexTools()},
		{name: "cursor", parse: parseCursor, encode: encodeCursor, tools: cursorTools(), keepsDir: true, runsSharedHooks: true},
		{name: "gemini", parse: parseGemini, encode: encodeGemini, tools: geminiTools(), readings: geminiReadings, asksAboutEdits: true},
		{name: "vscode", parse: parseVSCode, encode: encodeNested, tools: vsCodeTools(), serverPrefix: vsCodePrefix, keepsDir: true, runsSharedHooks: true},
		{name: "copilot", parse: parseCopilot, encode: encodeCopilot, tools: copilotTools(), serverPrefix: copilotPrefix, keepsDir: true, runsSharedHooks: true},
		{name: "opencode", parse: parseOpencode, encode: encodeFlat, tools: opencodeTools(), readings: opencodeReadings},
	}
})

// parseCommon reads the fields that most clients share with Claude Code. before and after name their events, in any letter case.
func parseCommon(data []byte, before, after string) *Message {
	event := strings.ToLower(rawjson.Text(data, "hook_event_name"))
	isAfter := strings.HasPrefix(event, after)
	if event != before && event != "" && !isAfter {
		return nil
	}
	m := &Message{
		After: isAfter, Session: rawjson.Text(data, "session_id"), ID: rawjson.Text(data, "tool_use_id"), Dir: rawjson.Text(data, "cwd"),
		Tool: rawjson.Text(data, "tool_name"), Input: rawjson.Get(data, "tool_input"), CanAsk: true,
		Failed: strings.HasSuffix(event, "failure") || rawjson.Get(data, "tool_response", "error") != nil,
		Plans:  rawjson.Text(data, "permission_mode") == "plan",
	}
	m.splitServer("mcp__", "__")
	return m
}

// splitServer knows an MCP tool whose name is a prefix, its server, a separator and its own.
func (m *Message) splitServer(prefix, separator string) {
	rest, hasPrefix := strings.CutPrefix(m.Tool, prefix)
	if server, name, ok := strings.Cut(rest, separator); hasPrefix && ok && m.Server == "" {
		m.Server, m.ServerTool = server, name
	}
}

func parseClaude(data []byte) *Message { return parseCommon(data, "pretooluse", "posttooluse") }

func encodeNested(reply Reply) []byte {
	if reply.Verdict == Pass {
		return nil
	}
	return rawjson.Object{}.Add("hookSpecificOutput", nested(reply)).Bytes()
}

func nested(reply Reply) []byte {
	return decision(reply, "updatedInput").AddText("hookEventName", "PreToolUse").Bytes()
}

func decision(reply Reply, inputKey string) rawjson.Object {
	fields := rawjson.Object{}.AddText("permissionDecision", string(reply.Verdict))
	if reply.Reason != "" {
		fields = fields.AddText("permissionDecisionReason", reply.Reason)
	}
	if reply.Input != nil {
		fields = fields.Add(inputKey, reply.Input)
	}
	return fields
}

// Codex lets a call run when a hook asks. Its directory is that of the call.
func parseCodex(data []byte) *Message {
	isAboutToAsk := rawjson.Text(data, "hook_event_name") == "PermissionRequest"
	m := parseClaude(data)
	if isAboutToAsk {
		m = parseCommon(data, "permissionrequest", "posttooluse")
	}
	if m != nil {
		m.CanAsk, m.AboutToAsk = false, isAboutToAsk
	}
	return m
}

// encodeAnswer spares Codex's person its own question.
func encodeAnswer(reply Reply) []byte {
	if reply.Verdict != Allow {
		return nil
	}
	return []byte(`{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}`)
}

// Codex takes an allow only with a new input.
func encodeCodex(reply Reply) []byte {
	if reply.Verdict == Allow && reply.Input == nil {
		return nil
	}
	return encodeNested(reply)
}

// Cursor enforces an ask only in the event for MCP tools, which alone says whose tool it is.
func parseCursor(data []byte) *Message {
	isMCP := rawjson.Text(data, "hook_event_name") == "beforeMCPExecution"
	m := parseClaude(data)
	if isMCP {
		m = parseCommon(data, "beforemcpexecution", "aftermcpexecution")
		m.Server, m.ServerTool = cursorServer(data), m.Tool
		if rawjson.Text(data, "mcp_server_name") == "" {
			m.Address = cmp.Or(rawjson.Text(data, "url"), rawjson.Text(data, "command"))
		}
	}
	if m == nil {
		return nil
	}
	m.ComesAgain = strings.HasPrefix(m.Tool, "MCP:")
	m.Session, m.CanAsk = cmp.Or(rawjson.Text(data, "conversation_id"), m.Session), isMCP
	for root := range rawjson.Elements(rawjson.Get(data, "workspace_roots")) {
		m.Workspace = cmp.Or(m.Workspace, rawjson.Text(root))
	}
	return m
}

// cursorServer names a server by its name if Cursor gives that, and otherwise by its host or its program.
func cursorServer(data []byte) string {
	var host string
	if address, err := url.Parse(rawjson.Text(data, "url")); err == nil {
		host = address.Hostname()
	}
	// The words of the command are not quoted, and the path of ours may hold spaces.
	command := rawjson.Text(data, "command")
	program, _, _ := strings.Cut(command, " ")
	if self, _, serves := strings.Cut(command, " serve"); serves && isFile(self) {
		program = self
	}
	return cmp.Or(rawjson.Text(data, "mcp_server_name"), host, strings.TrimSuffix(filepath.Base(program), ".exe"))
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Cursor refuses a call whose reply has no permission.
func encodeCursor(reply Reply) []byte {
	fields := rawjson.Object{}.AddText("permission", string(cmp.Or(reply.Verdict, Allow)))
	if reply.Reason != "" {
		fields = fields.AddText("user_message", reply.Reason).AddText("agent_message", reply.Reason)
	}
	if reply.Input != nil {
		fields = fields.Add("updated_input", reply.Input)
	}
	return fields.Bytes()
}

func parseGemini(data []byte) *Message {
	m := parseCommon(data, "beforetool", "aftertool")
	if m != nil {
		m.Server, m.ServerTool = rawjson.Text(data, "mcp_context", "server_name"), rawjson.Text(data, "mcp_context", "tool_name")
		m.splitServer("mcp_", "_")
		m.AsksAtTerminal = true
	}
	return m
}

func encodeGemini(reply Reply) []byte {
	if reply.Verdict == Pass {
		return nil
	}
	fields := rawjson.Object{}.AddText("decision", string(reply.Verdict))
	switch reply.Verdict {
	case Deny:
		fields = fields.AddText("reason", reply.Reason)
	case Ask:
		fields = fields.AddText("systemMessage", reply.Reason)
	}
	if reply.Input != nil {
		fields = fields.Add("hookSpecificOutput", rawjson.Object{}.AddText("hookEventName", "BeforeTool").Add("tool_input", reply.Input).Bytes())
	}
	return fields.Bytes()
}

func parseVSCode(data []byte) *Message {
	m := parseClaude(data)
	if m != nil {
		m.Session = cmp.Or(m.Session, rawjson.Text(data, "sessionId"))
		m.splitServer("mcp_", "_")
	}
	return m
}

func parseCopilot(data []byte) *Message {
	m := parseClaude(data)
	if name := rawjson.Text(data, "toolName"); name != "" {
		failed := rawjson.Get(data, "error") != nil
		m = &Message{
			After: rawjson.Get(data, "toolResult") != nil || failed, Failed: failed, Session: rawjson.Text(data, "sessionId"),
			Dir: rawjson.Text(data, "cwd"), Tool: name, Input: rawjson.Get(data, "toolArgs"), CanAsk: true,
		}
	}
	// Its own tools have no hyphen, and a server's name may have several.
	if m != nil {
		if name, isOwn := strings.CutPrefix(m.Tool, ownServer+"-"); isOwn {
			m.Server, m.ServerTool = ownServer, name
		} else if at := strings.LastIndexByte(m.Tool, '-'); at > 0 && m.Server == "" {
			m.Server, m.ServerTool = m.Tool[:at], m.Tool[at+1:]
		}
	}
	return m
}

// Copilot reads the flat form, and VS Code, from the same hook files, the nested one.
func encodeCopilot(reply Reply) []byte {
	if reply.Verdict == Pass {
		return nil
	}
	return decision(reply, "modifiedArgs").Add("hookSpecificOutput", nested(reply)).Bytes()
}

// opencode's plugin sends Claude Code's form, with the names of its MCP servers.
func parseOpencode(data []byte) *Message {
	m := parseCodex(data)
	if m == nil {
		return nil
	}
	m.Workspace = rawjson.Text(data, "workspace")
	servers := []string{ownServer}
	_ = json.Unmarshal(rawjson.Get(data, "servers"), &servers) // an older plugin sends none
	for _, server := range servers {
		if name, ok := strings.CutPrefix(m.Tool, server+"_"); ok && len(server) > len(m.Server) {
			m.Server, m.ServerTool = server, name
		}
	}
	return m
}

func encodeFlat(reply Reply) []byte { return decision(reply, "updatedInput").Bytes() }
