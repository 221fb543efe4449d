package upstream

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// index is what all the servers offer, under the names served. It is replaced, never changed.
type index struct {
	servers []*server
	tools   []*tool.Tool
	// byName has each tool under its served name, server__tool and mcp__server__tool.
	byName map[string]*tool.Tool
	// toolEntries has each tool's entry under its served name.
	toolEntries map[string]*entry
	// unaccepted are the servers with a tool that is not as it is pinned.
	unaccepted []*server
	prompts    []*entry
}

// entry is a tool or prompt as its server lists it now.
type entry struct {
	server *server
	// name is the server's own for it, and served ours.
	name, served string
	definition   json.RawMessage

	// The rest is set for a tool, by asTool.
	contract     string
	isAsPinned   bool
	needsPerson  bool
	headerSchema []byte
}

// buildIndex needs h.mu.
func (h *Hub) buildIndex(servers []*server) *index {
	x := &index{
		servers:     servers,
		byName:      map[string]*tool.Tool{},
		toolEntries: map[string]*entry{},
		prompts:     nameEntries(servers, promptList, nil),
	}
	for _, e := range nameEntries(h.own(servers), toolList, h.reserved) {
		t := e.asTool()
		x.tools = append(x.tools, t)
		x.byName[t.Name] = t
		x.toolEntries[t.Name] = e
		if !e.isAsPinned && !slices.Contains(x.unaccepted, e.server) {
			x.unaccepted = append(x.unaccepted, e.server)
		}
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

func (e *entry) renamed() json.RawMessage {
	return rawjson.Set(e.definition, "name", rawjson.String(e.served))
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
