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
	// Named is Lookup that starts nothing: a tool of a server that has never been seen is taken at its name.
	Named(name string) *tool.Tool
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
		if !c.Chosen(t) {
			left := *t
			left.Unavailable = "left out by --tools"
			t = &left
		}
		c.builtins, c.byName[t.Name] = append(c.builtins, t), t
	}
	return c, nil
}

func chooses(name string, t *tool.Tool) bool {
	return name == "default" || strings.EqualFold(name, t.Family) || t.IsNamed(name)
}

// Chosen reports whether the "tools" setting leaves the tool in.
func (c *Catalog) Chosen(t *tool.Tool) bool {
	if t.Upstream != nil || c.settings.Tools == nil {
		return true
	}
	return slices.ContainsFunc(c.settings.Tools, func(name string) bool { return chooses(name, t) })
}

// Known finds a tool, available or not, and starts no server.
func (c *Catalog) Known(name string) (*tool.Tool, error) {
	if t := c.Builtin(name); t != nil {
		return t, nil
	}
	if t := c.upstreams.Named(name); t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("there is no tool %.100q; toolgate tools lists them", name)
}

// Builtin returns the built-in with this name or alias, available or not, or nil.
func (c *Catalog) Builtin(name string) *tool.Tool {
	if t := c.byName[name]; t != nil {
		return t
	}
	for _, t := range c.builtins {
		if t.IsNamed(name) {
			return t
		}
	}
	return nil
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
	builtin = c.Builtin(name)
	switch {
	case builtin == nil:
		return nil, fmt.Errorf("there is no tool %.100q%s", name, didYouMean(name, c.ModelTools(ctx)))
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

// ModelTools is Tools less those that are only for MCP Apps.
func (c *Catalog) ModelTools(ctx context.Context) []*tool.Tool {
	return slices.DeleteFunc(c.Tools(ctx), (*tool.Tool).AppOnly)
}

// deferUpstreams leaves upstream definitions to ToolSearch once they pass the budget, and names their servers there.
func (c *Catalog) deferUpstreams(all []*tool.Tool) {
	served := func(part tool.Discovery) int {
		return slices.IndexFunc(all, func(t *tool.Tool) bool { return t.Discovery == part && t.Unavailable == "" })
	}
	deferrable := func(t *tool.Tool) bool {
		return t.Upstream != nil && !t.Upstream.AlwaysLoad && !t.AppOnly() && t.Unavailable == ""
	}
	size, count := 0, 0
	for _, t := range all {
		if deferrable(t) {
			size, count = size+len(t.Upstream.Definition), count+1
		}
	}
	search, setting := served(tool.FindsTools), c.settings.ToolSearch
	reachable := search >= 0 && served(tool.CallsTools) >= 0
	fits := setting.Mode == "auto" && size <= setting.BudgetBytes && count <= setting.BudgetTools
	if size == 0 || !reachable || fits || setting.Mode == "never" {
		return
	}
	var servers []string
	counts := map[string]int{}
	for i, t := range all {
		if deferrable(t) {
			deferred := *t
			deferred.Deferred = true
			all[i] = &deferred
			counts[t.Upstream.Server]++
			if counts[t.Upstream.Server] == 1 {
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
