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
	contract    string
	isAsPinned  bool
	needsPerson bool
	appOnly     bool
	// taskSupport is what a legacy server says of calling the tool as a task.
	taskSupport  string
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
	for _, e := range nameEntries(h.ownServers(servers), toolList, h.reserved) {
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
	x.addAppNames(h.reserved)
	return x
}

func (e *entry) renamed() json.RawMessage {
	return rawjson.Set(e.definition, "name", rawjson.String(e.served))
}

// resourceOwners returns the servers that may have a resource: those that list it, and then those with a template for it.
// If there are none, it returns all that have resources.
func (x *index) resourceOwners(uri string) []*server {
	isResource := func(resource json.RawMessage) bool { return rawjson.Text(resource, "uri") == uri }
	isTemplate := func(template json.RawMessage) bool { return fitsTemplate(rawjson.Text(template, "uriTemplate"), uri) }
	var listed, templated, others []*server
	for _, s := range x.servers {
		l := s.listing.Load()
		switch {
		case l == nil || rawjson.Get(l.Capabilities, "resources") == nil:
		case slices.ContainsFunc(l.entries(resourceList), isResource), l.hasApp(uri):
			listed = append(listed, s)
		case slices.ContainsFunc(l.entries(templateList), isTemplate):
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

// subscriptionOwner returns the likeliest owner of a resource that takes subscriptions, or nil.
func (x *index) subscriptionOwner(uri string) *server {
	for _, s := range x.resourceOwners(uri) {
		if rawjson.IsTrue(s.listing.Load().Capabilities, "resources", "subscribe") {
			return s
		}
	}
	return nil
}

// prompt returns the prompt served under a name, or nil.
func (x *index) prompt(name string) *entry {
	for _, prompt := range x.prompts {
		if prompt.served == name {
			return prompt
		}
	}
	return nil
}

// fitsTemplate goes by the part before the first variable: the server itself refuses a URI that does not fit the rest.
func fitsTemplate(template, uri string) bool {
	fixed, _, _ := strings.Cut(template, "{")
	return strings.HasPrefix(uri, fixed)
}
