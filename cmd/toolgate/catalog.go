package main

import (
	"slices"

	"github.com/toolgate/toolgate/builtin/discover"
	"github.com/toolgate/toolgate/builtin/file"
	"github.com/toolgate/toolgate/builtin/search"
	"github.com/toolgate/toolgate/builtin/shell"
	"github.com/toolgate/toolgate/internal/tool"
	"github.com/toolgate/toolgate/internal/undo"
	"github.com/toolgate/toolgate/upstream"
)

// catalog builds the built-in tools, in the order that they are listed. A new family is one more line.
func (a *app) catalog() []*tool.Tool {
	codeTools, observeChanges := a.lspTools()
	a.files = file.New(file.Options{CacheDir: a.statePath("cache"), Undo: undo.New(a.statePath("undo")), Observe: observeChanges})
	a.shell = shell.New(shell.Options{EnvFile: a.gateway.EnvFile, MaxOutput: func() int { return a.config().BashOutputMaxChars }})
	searcher := search.New(search.Options{IndexMemoryMB: func() int { return a.config().Search.IndexMemoryMB }})
	a.onClose(searcher.Close)
	return slices.Concat(
		a.files.Tools(),
		searcher.Tools(),
		a.shell.Tools(),
		a.webTools(),
		codeTools,
		a.workflowTools(),
		a.skillTools(),
		a.agentTools(),
		a.artifactTools(),
		discover.Tools(func(principal *tool.Principal) *upstream.Hub { return a.realm(principal).hub }),
	)
}
