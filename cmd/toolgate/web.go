package main

import (
	"github.com/toolgate/toolgate/builtin/web"
	"github.com/toolgate/toolgate/internal/tool"
)

func (a *app) webTools() []*tool.Tool {
	return web.New(web.Options{Config: a.config, PDF: a.files.PDF(), Answer: a.answerFromPage}).Tools()
}
