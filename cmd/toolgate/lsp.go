package main

import (
	"context"

	"github.com/toolgate/toolgate/internal/tool"
)

func (a *app) lspTools() ([]*tool.Tool, func(context.Context, *tool.Call, tool.Path) func() string) {
	return nil, nil
}
