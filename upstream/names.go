package upstream

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// MaxNameLength leaves room, within every client's limit, for the prefix that it adds.
const MaxNameLength = 48

// nameEntries gives every entry of a kind a valid name that no other has. The names that
// need no change are given first, so that they do not depend on the order of any list.
func nameEntries(servers []*server, kind *listKind, reserved []string) (entries []*entry) {
	for _, s := range servers {
		for name, definition := range s.listing.Load().named(kind) {
			entries = append(entries, &entry{server: s, name: name, definition: definition})
		}
	}
	taken := map[string]bool{}
	claim := func(e *entry, name string) {
		if e.served != "" || len(name) > MaxNameLength || taken[name] {
			return
		}
		if !slices.ContainsFunc(reserved, func(builtin string) bool { return strings.EqualFold(builtin, name) }) {
			e.served, taken[name] = name, true
		}
	}
	// contenders counts the entries whose names become the same valid one.
	contenders := map[string]int{}
	for _, e := range entries {
		name := e.server.prefix() + e.name
		if validName(name) == name {
			claim(e, name)
		} else {
			contenders[validName(name)]++
		}
	}
	for _, e := range entries {
		serverName := e.server.config.Name
		if name := validName(e.server.prefix() + e.name); contenders[name] == 1 {
			claim(e, name)
		}
		if e.server.prefix() == "" {
			claim(e, validName(serverName+"__"+e.name))
		}
		claim(e, shorten(validName(serverName), validName(e.name), rawjson.Digest(serverName, e.name)[:6]))
	}
	return entries
}

// shorten fits a name into the limit, cutting the server's part before the tool's, which says more.
func shorten(server, name, hash string) string {
	const leastServer = 8
	room := MaxNameLength - len("__") - len("_") - len(hash)
	server = server[:min(len(server), max(leastServer, room-len(name)))]
	return server + "__" + name[:min(len(name), room-len(server))] + "_" + hash
}

func validName(name string) string {
	return strings.Map(func(r rune) rune {
		isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
		isDigit := '0' <= r && r <= '9'
		if isLetter || isDigit || r == '-' {
			return r
		}
		return '_'
	}, name)
}

// prefix is what the names of the server's tools and prompts start with.
func (s *server) prefix() string {
	prefix := s.config.Prefix
	switch {
	case prefix == nil:
		return s.config.Name + "__"
	case *prefix == "":
		return ""
	default:
		return strings.TrimSuffix(*prefix, "__") + "__"
	}
}

// cutPrefix reports whether a served name could be one of this server's, and returns the tool's or prompt's part of it.
func (s *server) cutPrefix(name string) (rest string, ok bool) {
	for _, prefix := range []string{"mcp__" + s.config.Name + "__", s.config.Name + "__", s.prefix()} {
		for _, spelling := range []string{prefix, validName(prefix)} {
			if rest, ok := strings.CutPrefix(name, spelling); ok {
				return rest, true
			}
		}
	}
	return "", false
}

// serverByPrefix returns the server whose prefix takes up most of a name, and the rest of the name.
func (x *index) serverByPrefix(name string) (owner *server, rest string) {
	for _, s := range x.servers {
		after, ok := s.cutPrefix(name)
		if ok && (owner == nil || len(after) < len(rest)) {
			owner, rest = s, after
		}
	}
	return owner, rest
}

// splitName reads server__tool or mcp__server__tool.
func splitName(name string) (server, tool string, ok bool) {
	server, tool, ok = strings.Cut(strings.TrimPrefix(name, "mcp__"), "__")
	return server, tool, ok && server != "" && tool != ""
}
