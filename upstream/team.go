package upstream

import (
	"context"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/tool"
)

// sharedServer returns the leader's instance of a shared entry, or nil.
func (h *Hub) sharedServer(entry config.Server) *server {
	if h.Leader == nil || !entry.Shared {
		return nil
	}
	return h.Leader.index.Load().server(entry.Name)
}

// borrows reports whether the leader's tools stand for those of s, so that listing them starts and stores nothing.
func (h *Hub) borrows(s *server) bool {
	if h.Leader == nil || s.hub != h {
		return h.Leader != nil
	}
	twin := h.Leader.index.Load().server(s.config.Name)
	return s.config.Problem == "" && s.offer.Load() == nil && twin != nil && twin.offer.Load() != nil
}

// withBorrowed adds the leader's tools to the hub's own. They are for listing: Lookup finds the instance to call.
func (h *Hub) withBorrowed(ctx context.Context, x *index) []*tool.Tool {
	theirs := h.Leader.Tools(ctx)
	tools := make([]*tool.Tool, 0, len(theirs)+len(x.tools))
	for _, s := range x.servers {
		from, borrowed := x.tools, h.borrows(s)
		if borrowed {
			from = theirs
		}
		for _, t := range from {
			if t.Upstream.Server == s.config.Name && (!borrowed || x.byName[t.Name] == nil) {
				tools = append(tools, t)
			}
		}
	}
	return tools
}

// owner returns the server that a tool's name belongs to, or nil.
func (h *Hub) owner(name string) *server {
	x := h.index.Load()
	if known := h.known(name); known != nil {
		return x.server(known.Upstream.Server)
	}
	claimant, _ := x.serverByPrefix(name)
	return claimant
}

// known returns the tool as it is listed, which may be the leader's.
func (h *Hub) known(name string) *tool.Tool {
	found := h.index.Load().byName[name]
	if found == nil && h.Leader != nil {
		found = h.Leader.index.Load().byName[name]
	}
	return found
}

// own leaves out the leader's instances.
func (h *Hub) own(servers []*server) []*server {
	return slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return s.hub != h })
}
