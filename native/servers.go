package native

import (
	"strings"
	"unicode"
)

// This file tells whose an MCP tool is, for the clients that do not say so plainly.

// Server is an entry in a client's list of MCP servers. Address is its URL, or its command with the arguments.
type Server struct{ Name, Address string }

// GuessesServer reports whether Server and ServerTool may be wrong until [Message.FindServer] has been called.
func (m *Message) GuessesServer() bool {
	client, _ := adapterNamed(m.Client)
	return m.Server != "" && (m.Address != "" || client.serverPrefix != nil)
}

// FindServer names the tool after the one of the client's servers that fits it best, if any does.
func (m *Message) FindServer(servers []Server) {
	client, _ := adapterNamed(m.Client)
	longest := 0
	for _, server := range servers {
		if m.Address != "" && m.Address == server.Address {
			m.Server = server.Name
		}
		if client.serverPrefix == nil {
			continue
		}
		prefix := client.serverPrefix(server.Name)
		if name, fits := strings.CutPrefix(m.Tool, prefix); fits && len(prefix) > longest {
			m.Server, m.ServerTool, longest = server.Name, name, len(prefix)
		}
	}
}

func copilotPrefix(server string) string { return server + "-" }

func vsCodePrefix(server string) string {
	const maxLength = 13
	name := []rune(strings.ToLower(server))
	for i, c := range name {
		if !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '-' && c != '.' {
			name[i] = '_'
		}
	}
	return "mcp_" + string(name[:min(len(name), maxLength)]) + "_"
}
