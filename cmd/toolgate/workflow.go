package main

import "github.com/toolgate/toolgate/internal/tool"

func (a *app) workflowTools() []*tool.Tool { return nil }

// replMain never returns in a process started as the REPL's engine.
func replMain() {}
