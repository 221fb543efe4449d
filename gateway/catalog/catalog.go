// Package catalog decides which tools exist and which are listed.
package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Upstreams is the tools of an account's other MCP servers.
type Upstreams interface {
	// Tools lists those known, in a stable order. It waits only briefly for a server never seen before.
	Tools(ctx context.Context) []*tool.Tool
	// Lookup finds one by any of its names. It returns nil and no error if the name is not a server's.
	Lookup(ctx context.Context, name string) (*tool.Tool, error)
	// Outages has a sentence for each server whose tools are missing.
	Outages() []string
}

// Catalog is the tools of one account under one configuration.
type Catalog struct {
	builtins  []*tool.Tool
	byName    map[string]*tool.Tool
	upstreams Upstreams
	policy    *policy.Policy
	settings  *config.Settings
}

// New applies the "tools" setting, which names built-ins and families, to the built-ins.
func New(builtins []*tool.Tool, upstreams Upstreams, rules *policy.Policy, settings *config.Settings) (*Catalog, error) {
	c := &Catalog{byName: make(map[string]*tool.Tool, len(builtins)), upstreams: upstreams, policy: rules, settings: settings}
	for _, name := range settings.Tools {
		if !slices.ContainsFunc(builtins, func(t *tool.Tool) bool { return chooses(name, t) }) {
			return nil, fmt.Errorf("--tools: there is no built-in or family %q%s; toolgate tools lists them", name, didYouMean(name, builtins))
		}
	}
	for _, t := range builtins {
		if settings.Tools != nil && !slices.ContainsFunc(settings.Tools, func(name string) bool { return chooses(name, t) }) {
			left := *t
			left.Unavailable = "left out by --tools"
			t = &left
		}
		c.builtins, c.byName[t.Name] = append(c.builtins, t), t
	}
	return c, nil
}

func chooses(name string, t *tool.Tool) bool {
	return name == "default" || strings.EqualFold(name, t.Family) || policy.CanonicalName(name) == t.Name
}

// Builtin returns the built-in with this name or alias, available or not, or nil.
func (c *Catalog) Builtin(name string) *tool.Tool {
	if t := c.byName[name]; t != nil {
		return t
	}
	return c.byName[policy.CanonicalName(name)]
}

// Lookup finds the tool for a call. One that a rule hides is found, so that its refusal can name the rule.
func (c *Catalog) Lookup(ctx context.Context, name string) (*tool.Tool, error) {
	builtin := c.byName[name]
	if builtin != nil && builtin.Unavailable == "" {
		return builtin, nil
	}
	if t, err := c.upstreams.Lookup(ctx, name); t != nil || err != nil {
		return t, err
	}
	switch builtin = c.Builtin(name); {
	case builtin == nil:
		return nil, fmt.Errorf("there is no tool %.100q%s", name, didYouMean(name, c.Tools(ctx)))
	case builtin.Unavailable != "":
		return nil, fmt.Errorf("%s is not served: %s", builtin.Name, builtin.Unavailable)
	}
	return builtin, nil
}

// Outages has a sentence for each server whose tools are missing.
func (c *Catalog) Outages() []string { return c.upstreams.Outages() }

// All returns every tool. Those that cannot be called have Unavailable set,
// and upstream tools that are left to ToolSearch have Deferred.
func (c *Catalog) All(ctx context.Context) []*tool.Tool {
	all := slices.Concat(c.builtins, c.upstreams.Tools(ctx))
	for i, t := range all {
		if t.Unavailable == "" && c.policy.Hides(t) {
			denied := *t
			denied.Unavailable = "denied by a rule"
			all[i] = &denied
		}
	}
	c.deferUpstreams(all)
	return all
}

// Tools returns the tools that can be called.
func (c *Catalog) Tools(ctx context.Context) []*tool.Tool {
	return slices.DeleteFunc(c.All(ctx), func(t *tool.Tool) bool { return t.Unavailable != "" })
}

// deferUpstreams leaves upstream definitions to ToolSearch once they pass the budget, and names their servers there.
func (c *Catalog) deferUpstreams(all []*tool.Tool) {
	served := func(name string) int {
		return slices.IndexFunc(all, func(t *tool.Tool) bool { return t.Name == name && t.Unavailable == "" })
	}
	deferrable := func(t *tool.Tool) bool { return t.Upstream != nil && !t.Upstream.AlwaysLoad && t.Unavailable == "" }
	size, count := 0, 0
	for _, t := range all {
		if deferrable(t) {
			size, count = size+len(t.Upstream.Definition), count+1
		}
	}
	search, setting := served("ToolSearch"), c.settings.ToolSearch
	if size == 0 || search < 0 || served("mcp") < 0 || setting.Mode == "never" || setting.Mode == "auto" && size <= setting.BudgetBytes && count <= setting.BudgetTools {
		return
	}
	var servers []string
	counts := map[string]int{}
	for i, t := range all {
		if deferrable(t) {
			deferred := *t
			deferred.Deferred = true
			all[i] = &deferred
			if counts[t.Upstream.Server]++; counts[t.Upstream.Server] == 1 {
				servers = append(servers, t.Upstream.Server)
			}
		}
	}
	for i, server := range servers {
		servers[i] = fmt.Sprintf("%s (%d)", server, counts[server])
	}
	named := *all[search]
	named.Description += " Servers whose tools are found only here: " + strings.Join(servers, ", ") + "."
	all[search] = &named
}

func didYouMean(name string, tools []*tool.Tool) string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	if meant := config.Nearest(name, names); meant != "" {
		return " (did you mean " + meant + "?)"
	}
	return ""
}
