package upstream

import (
	"context"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// sharedServer returns the parent's instance of a shared entry, or nil.
func (h *Hub) sharedServer(entry config.Server) *server {
	if h.Parent == nil || !entry.Shared {
		return nil
	}
	return h.Parent.index.Load().server(entry.Name)
}

// listsFromParent reports whether the parent's tools stand for those of s, so that listing them starts and stores nothing.
func (h *Hub) listsFromParent(s *server) bool {
	if h.Parent == nil {
		return false
	}
	if s.hub == h.Parent {
		return true
	}
	hasNotRun := s.config.Problem == "" && s.listing.Load() == nil
	inParent := h.Parent.index.Load().server(s.config.Name)
	return hasNotRun && inParent != nil && inParent.listing.Load() != nil
}

// withParentTools adds the parent's tools to the hub's own. They are for listing: Lookup finds the instance to call.
func (h *Hub) withParentTools(ctx context.Context, x *index) []*tool.Tool {
	theirs := h.Parent.Tools(ctx)
	tools := make([]*tool.Tool, 0, len(theirs)+len(x.tools))
	for _, s := range x.servers {
		source, fromParent := x.tools, h.listsFromParent(s)
		if fromParent {
			source = theirs
		}
		for _, t := range source {
			nameIsTaken := fromParent && x.byName[t.Name] != nil
			if t.Upstream.Server == s.config.Name && !nameIsTaken {
				tools = append(tools, t)
			}
		}
	}
	return tools
}

// ownServers leaves out the parent's instances.
func (h *Hub) ownServers(servers []*server) []*server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.hub != h })
}
