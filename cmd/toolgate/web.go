package main

import (
	"net/netip"

	"github.com/toolgate/toolgate/builtin/web"
	"github.com/toolgate/toolgate/internal/tool"
)

func (a *app) webTools() []*tool.Tool {
	isOwn := func(to netip.AddrPort) bool { return a.team != nil && a.team.network().IsOwn(to) }
	return web.New(web.Options{Config: a.config, PDF: a.files.PDF(), Answer: a.answerFromPage, IsOwn: isOwn}).Tools()
}
