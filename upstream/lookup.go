package upstream

import (
	"context"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// Tools lists the servers' tools, from memory where a server is not running.
func (h *Hub) Tools(ctx context.Context) []*tool.Tool {
	h.awaitLists(ctx, h.startupGrace())
	h.listed.Store(true)
	changing, cancel := context.WithTimeout(ctx, changeGrace)
	defer cancel()
	for _, s := range h.index.Load().servers {
		if s.pendingRelists.Load() > 0 {
			s.refresh(changing, toolList)
		}
	}
	for _, s := range h.index.Load().unaccepted {
		_ = s.pin(nil, keepPin) // another process may have accepted the change; a call reports any error
	}
	if h.Parent != nil {
		return h.withParentTools(ctx, h.index.Load())
	}
	return h.index.Load().tools
}

// Lookup returns a tool as its server now lists it, starting the server if need be. It returns nil and no error if no server could have it.
func (h *Hub) Lookup(ctx context.Context, name string) (*tool.Tool, error) {
	owner := h.owner(name)
	if owner == nil {
		return nil, nil
	}
	if err := h.Permit(&owner.config, ""); err != nil {
		return h.Named(name), nil // nothing starts for a call that the rules will refuse
	}
	_, err := owner.connect(ctx)
	if err == nil {
		err = owner.ensureToolsCurrent(ctx, name)
	}
	if owner.pins.last.Load().err != nil {
		_ = owner.pin(nil, keepPin) // the file may have been mended; if not, the tool says why it is not served
	}
	found := owner.hub.index.Load().byName[name]
	if owner.hub != h && found != nil && found.Upstream.Server != owner.config.Name {
		found = nil // of the parent's instances, only the shared ones may be called
	}
	namesNoServer := owner.prefix() == "" && !strings.Contains(name, "__")
	switch {
	case found == nil && namesNoServer:
		return h.lookupUnprefixed(ctx, name), nil
	case err != nil:
		return nil, &tool.UnavailableError{Reason: fmt.Sprintf("the server %q is not available: %v", owner.config.Name, err)}
	case found != nil && found.Unavailable != "":
		return nil, fmt.Errorf("%s is not served: %s", found.Name, found.Unavailable)
	}
	return found, nil
}

// lookupUnprefixed looks in every server that has no prefix, as the name does not say whose it is.
func (h *Hub) lookupUnprefixed(ctx context.Context, name string) *tool.Tool {
	for _, s := range h.permitted() {
		if s.prefix() == "" && s.config.Problem == "" {
			_, _ = s.connect(ctx) // one that is down has no tools to add
		}
	}
	if found := h.index.Load().byName[name]; found != nil && found.Unavailable == "" {
		return found
	}
	return nil
}

// Named returns a stand-in for the upstream tool with this name, for judging it with nothing started, or nil.
func (h *Hub) Named(name string) *tool.Tool {
	x := h.index.Load()
	standIn := &tool.Tool{
		Spec: tool.Spec{Name: name},
		Prepare: func(context.Context, *tool.Call) (*tool.Plan, error) {
			return &tool.Plan{Effects: []effect.Effect{{Kind: effect.Use}}}, nil
		},
	}
	if known := h.listedTool(name); known != nil {
		standIn.Spec, standIn.Upstream = known.Spec, known.Upstream
		return standIn
	}
	if s, own := x.serverByPrefix(name); s != nil {
		standIn.Upstream = &tool.Upstream{Server: s.config.Name, Name: own, Local: s.config.Type == "stdio"}
		return standIn
	}
	if server, own, ok := splitName(name); ok {
		standIn.Name, standIn.Upstream = server+"__"+own, &tool.Upstream{Server: server, Name: own}
		return standIn
	}
	return nil
}

// owner returns the server that a tool's name belongs to, or nil.
func (h *Hub) owner(name string) *server {
	x := h.index.Load()
	if known := h.listedTool(name); known != nil {
		return x.server(known.Upstream.Server)
	}
	s, _ := x.serverByPrefix(name)
	return s
}

// listedTool returns the tool as it is listed, which may be the parent's.
func (h *Hub) listedTool(name string) *tool.Tool {
	found := h.index.Load().byName[name]
	if found == nil && h.Parent != nil {
		found = h.Parent.index.Load().byName[name]
	}
	return found
}
