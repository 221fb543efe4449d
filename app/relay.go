package app

import (
	"context"
	"strings"

	"github.com/toolgate/toolgate/builtin/discover"
	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

// relay serves an account's resources and prompts: those of its upstream servers, and its skills.
// A skill hides a server's prompt of the same name.
type relay struct {
	*upstream.Hub
	source  source
	skills  skill.Prompts
	gateway *gateway.Gateway
}

func (a *App) relay(account *tool.Account) server.Relay {
	user := a.userOf(account)
	return relay{Hub: user.Servers, source: user.source, skills: a.tools.skills.Prompts(account), gateway: a.Gateway}
}

// Serve implements [server.Relay]. Whatever brings content takes the pipeline, as a tool's call does.
func (r relay) Serve(ctx context.Context, method string, params []byte, call *tool.Call) ([]byte, error) {
	switch method {
	case "resources/read":
		return r.fetch(ctx, discover.ResourceRequest(ctx, r.Hub, params), call)
	case "prompts/get":
		if r.skills.Has(rawjson.Text(params, "name")) {
			return r.skills.Get(ctx, r.gateway.Invoker(*call), call, params)
		}
		return r.fetch(ctx, discover.PromptRequest(ctx, r.Hub, params), call)
	case "prompts/list":
		return r.listPrompts(ctx, params, call)
	case "completion/complete":
		if rawjson.Text(params, "ref", "type") == "ref/prompt" && r.skills.Has(rawjson.Text(params, "ref", "name")) {
			return []byte(`{"completion":{"values":[]}}`), nil
		}
	}
	return r.Hub.Serve(ctx, method, params, call)
}

func (r relay) fetch(ctx context.Context, request *discover.Request, call *tool.Call) ([]byte, error) {
	call.Tool, call.Input = request.Tool.Name, request.Input
	return request.Answer(r.gateway.CallTool(ctx, request.Tool, *call))
}

func (r relay) listPrompts(ctx context.Context, params []byte, call *tool.Call) ([]byte, error) {
	result, err := r.Hub.Serve(ctx, "prompts/list", params, call)
	if err != nil {
		return nil, err
	}
	prompts := r.skills.List()
	isSkill := map[string]bool{}
	for _, prompt := range prompts {
		isSkill[rawjson.Text(prompt, "name")] = true
	}
	for prompt := range rawjson.Elements(rawjson.Get(result, "prompts")) {
		if !isSkill[rawjson.Text(prompt, "name")] {
			prompts = append(prompts, prompt)
		}
	}
	return rawjson.Set(result, "prompts", rawjson.Array(prompts)), nil
}

// Instructions implements [server.Relay].
func (r relay) Instructions(ctx context.Context) string {
	return strings.TrimSpace(paragraphs(r.source.instructions(), r.skills.Instructions(), r.Hub.Instructions(ctx)))
}
