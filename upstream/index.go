package upstream

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// MaxNameLength leaves room, within every client's limit, for the prefix that it adds.
const MaxNameLength = 48

// index is what all the servers offer, under the names served. It is replaced, never changed.
type index struct {
	servers []*server
	tools   []*tool.Tool
	// byName has each tool under its served name, server__tool and mcp__server__tool.
	byName  map[string]*tool.Tool
	prompts []*entry
}

// entry is a tool or prompt of a server.
type entry struct {
	server *server
	// name is the server's own for it, and served ours.
	name, served string
	definition   json.RawMessage
}

// buildIndex needs h.mu.
func (h *Hub) buildIndex(servers []*server) *index {
	x := &index{servers: servers, byName: map[string]*tool.Tool{}, prompts: nameEntries(servers, promptList, nil)}
	for _, e := range nameEntries(h.own(servers), toolList, h.reserved) {
		t := e.asTool()
		x.tools, x.byName[t.Name] = append(x.tools, t), t
	}
	for _, t := range x.tools {
		for _, alias := range []string{t.Upstream.Server + "__" + t.Upstream.Name, t.HookName()} {
			if x.byName[alias] == nil {
				x.byName[alias] = t
			}
		}
	}
	return x
}

// nameEntries gives every entry of a kind a valid name that no other has. A name that
// needs no change is settled first, so that it does not depend on the order of any list.
func nameEntries(servers []*server, kind *listKind, reserved []string) (entries []*entry) {
	for _, s := range servers {
		seen := map[string]bool{"": true}
		for _, definition := range s.offer.Load().entries(kind) {
			if name := rawjson.Text(definition, "name"); !seen[name] {
				seen[name] = true
				entries = append(entries, &entry{server: s, name: name, definition: definition})
			}
		}
	}
	taken := map[string]bool{}
	claim := func(e *entry, name string) {
		if e.served == "" && len(name) <= MaxNameLength && !taken[name] && !slices.ContainsFunc(reserved, func(r string) bool { return strings.EqualFold(r, name) }) {
			e.served, taken[name] = name, true
		}
	}
	wanted := map[string]int{}
	for _, e := range entries {
		if name := e.server.prefix() + e.name; validName(name) == name {
			claim(e, name)
		} else {
			wanted[validName(name)]++
		}
	}
	for _, e := range entries {
		if name := validName(e.server.prefix() + e.name); wanted[name] == 1 {
			claim(e, name)
		}
		full := validName(e.server.config.Name + "__" + e.name)
		if e.server.prefix() == "" {
			claim(e, full)
		}
		claim(e, shorten(validName(e.server.config.Name), validName(e.name), rawjson.Digest(e.server.config.Name, e.name)[:6]))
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
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, name)
}

// prefix is what the names of the server's tools and prompts start with.
func (s *server) prefix() string {
	switch prefix := s.config.Prefix; {
	case prefix == nil:
		return s.config.Name + "__"
	case *prefix == "":
		return ""
	default:
		return strings.TrimSuffix(*prefix, "__") + "__"
	}
}

// mayOwn reports whether a tool's name could be one of this server's, and returns the tool's part of it.
func (s *server) mayOwn(name string) (own string, ok bool) {
	for _, prefix := range []string{"mcp__" + s.config.Name + "__", s.config.Name + "__", s.prefix()} {
		for _, spelling := range []string{prefix, validName(prefix)} {
			if own, ok = strings.CutPrefix(name, spelling); ok {
				return own, true
			}
		}
	}
	return "", false
}

func (e *entry) renamed() json.RawMessage {
	return rawjson.Set(e.definition, "name", rawjson.String(e.served))
}

func (e *entry) asTool() *tool.Tool {
	hint := func(name string) bool { return string(rawjson.Get(e.definition, "annotations", name)) == "true" }
	t := &tool.Tool{
		Spec: tool.Spec{
			Name: e.served, Description: rawjson.Text(e.definition, "description"),
			ReadOnly: hint("readOnlyHint"), Destructive: hint("destructiveHint"), Idempotent: hint("idempotentHint"), OpenWorld: hint("openWorldHint"),
		},
		Upstream: &tool.Upstream{
			Server: e.server.config.Name, Name: e.name, Local: e.server.config.Type == "stdio", Definition: e.renamed(),
			AlwaysLoad: e.server.config.AlwaysLoad || string(rawjson.Get(e.definition, "_meta", "anthropic/alwaysLoad")) == "true",
		},
	}
	// One schema that a model's API rejects would fail every request of the client.
	switch schema := rawjson.Get(e.definition, "inputSchema"); {
	case rawjson.Text(schema, "type") == "object":
		if bytes.Contains(schema, []byte("x-mcp-header")) {
			e.adoptHeaders(t, schema)
		}
	case rawjson.Get(schema, "type") == nil || bytes.Contains(rawjson.Get(schema, "type"), []byte(`"object"`)):
		t.Upstream.Definition = rawjson.Set(t.Upstream.Definition, "inputSchema", rawjson.Set(schema, "type", []byte(`"object"`)))
	default:
		t.Unavailable = "its input schema is not of type object"
	}
	if config := e.server.config; config.Include != nil && !matchesAny(config.Include, e.name) || matchesAny(config.Exclude, e.name) {
		t.Unavailable = "left out by the server's include or exclude list"
	}
	t.Prepare = e.server.preparer(t)
	return t
}

// adoptHeaders heeds a schema's x-mcp-header annotations. Broken ones matter only where they would be sent.
func (e *entry) adoptHeaders(t *tool.Tool, schema []byte) {
	switch err := wire.CheckHeaderSchema(schema); {
	case err == nil:
		t.Upstream.HeaderSchema = schema
	case e.server.config.Type == "http" && e.server.offer.Load().Protocol >= wire.Modern:
		t.Unavailable = err.Error()
	}
}

// matchesAny takes a pattern that is no valid glob as plain text.
func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		compiled, err := glob.Compile(pattern)
		return pattern == name || err == nil && compiled.Match(name)
	})
}

// resourceOwners returns the servers that may have a resource, the likeliest first.
func (x *index) resourceOwners(uri string) []*server {
	var listed, templated, others []*server
	for _, s := range x.servers {
		o := s.offer.Load()
		switch {
		case o == nil || rawjson.Get(o.Capabilities, "resources") == nil:
		case slices.ContainsFunc(o.entries(resourceList), func(r json.RawMessage) bool { return rawjson.Text(r, "uri") == uri }):
			listed = append(listed, s)
		case slices.ContainsFunc(o.entries(templateList), func(t json.RawMessage) bool { return fitsTemplate(rawjson.Text(t, "uriTemplate"), uri) }):
			templated = append(templated, s)
		default:
			others = append(others, s)
		}
	}
	if len(listed)+len(templated) > 0 {
		return append(listed, templated...)
	}
	return others
}

// resourceOwner returns the likeliest owner that has a capability under "resources", or nil.
func (x *index) resourceOwner(uri, capability string) *server {
	for _, s := range x.resourceOwners(uri) {
		if string(rawjson.Get(s.offer.Load().Capabilities, "resources", capability)) == "true" {
			return s
		}
	}
	return nil
}

// fitsTemplate goes by the part before the first variable: the server itself has the last word.
func fitsTemplate(template, uri string) bool {
	fixed, _, _ := strings.Cut(template, "{")
	return strings.HasPrefix(uri, fixed)
}
