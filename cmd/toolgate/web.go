package main

import "github.com/toolgate/toolgate/internal/tool"

func (a *app) webTools() []*tool.Tool { return nil }
