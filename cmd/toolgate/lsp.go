package main

import (
	"context"

	"github.com/toolgate/toolgate/builtin/lsp"
	"github.com/toolgate/toolgate/internal/tool"
)

// lspTools also returns the observer through which Edit and Write report new errors.
func (a *app) lspTools() ([]*tool.Tool, func(context.Context, *tool.Call, tool.Path) func() string) {
	servers := lsp.New(a.config)
	a.onClose(servers.Close)
	return servers.Tools(), servers.Observe
}
