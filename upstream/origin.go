package upstream

import (
	"context"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// Origins names the servers to which [Hub.Serve] may pass a resources/read or a prompts/get, the likeliest first.
// Those that a rule denies are left out, since Serve refuses them.
func (h *Hub) Origins(ctx context.Context, method string, params []byte) (names []string) {
	h.awaitLists(ctx, h.startupGrace())
	servers := h.promptOwners(rawjson.Text(params, "name"))
	if method == "resources/read" {
		servers = h.index.Load().resourceOwners(rawjson.Text(params, "uri"))
	}
	for _, s := range servers {
		if h.Permit(&s.config, "") == nil {
			names = append(names, s.config.Name)
		}
	}
	return names
}

func (h *Hub) promptOwners(name string) []*server {
	x := h.index.Load()
	if prompt := x.prompt(name); prompt != nil {
		return []*server{prompt.server}
	}
	if s, _ := x.serverByPrefix(name); s != nil {
		return []*server{s}
	}
	return nil
}
