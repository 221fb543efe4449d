package main

import (
	"net/netip"
	"slices"

	"github.com/toolgate/toolgate/builtin/discover"
	"github.com/toolgate/toolgate/builtin/file"
	"github.com/toolgate/toolgate/builtin/lsp"
	"github.com/toolgate/toolgate/builtin/search"
	"github.com/toolgate/toolgate/builtin/shell"
	"github.com/toolgate/toolgate/builtin/web"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
	"github.com/toolgate/toolgate/upstream"
)

// catalog builds the built-in tools, in the order that they are listed. A new family is one more line.
func (a *app) catalog() []*tool.Tool {
	languageServers := lsp.New(a.config)
	a.onClose(languageServers.Close)
	a.files = file.New(file.Options{CacheDir: a.statePath("cache"), Undo: undo.New(a.statePath("undo")), Observe: languageServers.Observe})
	a.shell = shell.New(shell.Options{EnvFile: a.gateway.EnvFile, MaxOutput: func() int { return a.config().BashOutputMaxChars }})
	searcher := search.New(search.Options{IndexMemoryMB: func() int { return a.config().Search.IndexMemoryMB }})
	a.onClose(searcher.Close)
	return slices.Concat(
		a.files.Tools(),
		searcher.Tools(),
		a.shell.Tools(),
		web.New(web.Options{Config: a.config, PDF: a.files.PDF(), Answer: a.answerFromPage, IsOwn: a.isOwnAddress}).Tools(),
		languageServers.Tools(),
		a.workflowTools(),
		a.skillTools(),
		a.agentTools(),
		a.artifactTools(),
		discover.Tools(func(account *tool.Account) *upstream.Hub { return a.realm(account).hub }),
	)
}

// isOwnAddress reports whether an address leads back to a team's server.
func (a *app) isOwnAddress(to netip.AddrPort) bool {
	return a.team != nil && a.team.network().IsOwn(to)
}
