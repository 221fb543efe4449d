package main

import (
	"context"
	"strings"

	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/upstream"
)

func (a *app) skillTools() []*tool.Tool { return []*tool.Tool{a.skills().Tool()} }

func (a *app) skills() *skill.Skills {
	return skill.New(skill.Options{
		Config: func(account *tool.Account) *config.Config { return a.realm(account).config.Load() },
		Guard: func(account *tool.Account, name string) tool.Guard {
			r := a.realm(account)
			rules := r.current()
			t := rules.Catalog.Builtin(name)
			if t.Unavailable != "" || rules.Policy.Hides(t) {
				return nil
			}
			return rules.Policy.Guard(r.request(t))
		},
		Pick: a.gateway.Pick, Allow: a.gateway.Allow,
		Forbid: func(call *tool.Call, skill string, rules []string) (func(), error) {
			r := a.realm(call.Conversation.Account)
			return a.gateway.Forbid(call, skill, rules, r.policyPlaces(r.config.Load()))
		},
		Denies: func(account *tool.Account, name string, effect effect.Effect) bool {
			r := a.realm(account)
			rules := r.rules.Load()
			decision := rules.Policy.Decide(r.request(rules.Catalog.Builtin(name), effect))
			return decision.Verdict == policy.Deny && decision.Rule != ""
		},
	})
}

// skillEntries lists what the project's skills need trust for.
func skillEntries(cfg *config.Config) []config.Entry { return skill.Entries(cfg.Places) }

// relay serves an account's resources and prompts.
func (a *app) relay(account *tool.Account) server.Relay {
	r := a.realm(account)
	return skillRelay{r.hub, a.skills().Prompts(account), a.gateway, r.member}
}

// skillRelay adds skills to the servers' prompts. A skill hides a server's prompt of the same name.
type skillRelay struct {
	*upstream.Hub
	prompts skill.Prompts
	gateway *gateway.Gateway
	member  *member
}

func (r skillRelay) Serve(ctx context.Context, method string, params []byte, call *tool.Call) ([]byte, error) {
	switch {
	case method == "prompts/get" && r.prompts.Has(rawjson.Text(params, "name")):
		return r.prompts.Get(ctx, r.gateway.Invoker(*call), call, params)
	case method == "completion/complete" && rawjson.Text(params, "ref", "type") == "ref/prompt" && r.prompts.Has(rawjson.Text(params, "ref", "name")):
		return []byte(`{"completion":{"values":[]}}`), nil
	}
	result, err := r.Hub.Serve(ctx, method, params, call)
	if method != "prompts/list" || err != nil {
		return result, err
	}
	prompts := r.prompts.List()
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

func (r skillRelay) Instructions(ctx context.Context) string {
	text := strings.TrimSpace(r.prompts.Instructions() + "\n\n" + r.Hub.Instructions(ctx))
	if r.member != nil {
		text = strings.TrimSpace(r.member.instructions() + "\n\n" + text)
	}
	return text
}
