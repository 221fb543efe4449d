package upstream

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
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
	claimant, _ := x.claimant(name)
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

// withoutSecrets masks credentials where a server repeats them, as in an error about a bad key. Every message passes it.
func (s *server) withoutSecrets(text []byte) []byte {
	const shortest = 8 // anything shorter is no secret, and could be part of the JSON
	for _, secret := range s.config.Secrets {
		if quoted := rawjson.String(secret); len(secret) >= shortest {
			text = bytes.ReplaceAll(text, quoted[1:len(quoted)-1], []byte("[masked]"))
		}
	}
	return text
}

// errorWithoutSecrets is for a failure that came in no message, such as an HTTP status with its body.
func (s *server) errorWithoutSecrets(err error) error {
	if err == nil || len(s.config.Secrets) == 0 {
		return err
	}
	if masked := string(s.withoutSecrets([]byte(err.Error()))); masked != err.Error() {
		return errors.New(masked)
	}
	return err
}
