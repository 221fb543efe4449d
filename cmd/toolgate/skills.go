package main

import (
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/tool"
)

func (a *app) skillTools() []*tool.Tool { return nil }

// relay serves a principal's resources and prompts.
func (a *app) relay(principal *tool.Principal) server.Relay { return a.realm(principal).hub }

// skillEntries lists what the project's skills need trust for.
func skillEntries(*config.Config) []config.Entry { return nil }
