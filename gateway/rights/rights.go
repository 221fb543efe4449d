// Package rights keeps a stored prompt, which runs later and perhaps in another process, within what its creator could do.
package rights

import (
	"errors"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

var errOtherHooks = errors.New("the PreToolUse and PermissionRequest hooks here are not those that the job was stored under; store it again to run it under these")

// Bound is the most that a conversation could do, in a form that can be stored.
type Bound struct {
	// Permissions has the conversation's mode as its default.
	Permissions  config.Permissions `json:"permissions"`
	Sandbox      config.Sandbox     `json:"sandbox"`
	Builtins     []string           `json:"builtins"`
	Servers      []string           `json:"servers"`
	PrivateHosts []string           `json:"privateHosts"`
	// Hooks is a digest of those that decide calls. They are not kept, since they are code and can hold secrets.
	Hooks string `json:"hooks"`
}

// Under returns the bound of a conversation that has these settings, mode and tools.
func Under(cfg *config.Config, mode tool.Mode, tools []*tool.Tool) Bound {
	b := Bound{
		Permissions: cfg.Permissions, Sandbox: cfg.Sandbox, Servers: serverNames(cfg),
		PrivateHosts: cfg.WebFetch.AllowPrivateHosts, Hooks: decidingHooks(cfg),
	}
	b.Permissions.DefaultMode = string(mode)
	for _, approver := range cfg.Approvers {
		b.Permissions.Ask = slices.Concat(b.Permissions.Ask, approver.Ask())
	}
	for _, t := range tools {
		if t.Upstream == nil {
			b.Builtins = append(b.Builtins, t.Name)
		}
	}
	return b
}

func serverNames(cfg *config.Config) (names []string) {
	for _, server := range cfg.Servers {
		if server.Problem == "" {
			names = append(names, server.Name)
		}
	}
	return names
}

func decidingHooks(cfg *config.Config) string {
	var parts []string
	for _, event := range []string{hooks.PreToolUse, hooks.PermissionRequest} {
		for _, group := range cfg.Hooks[event] {
			parts = append(parts, event, group.Matcher, string(tool.JSON(group.Hooks)))
		}
	}
	return rawjson.Digest(parts...)
}

// Layer returns the layer that judges each call as the bound's settings would, and confines it as their sandbox would.
// A setting that is added to the permissions or the sandbox is thus stored and enforced with no change here.
func (b Bound) Layer(base *policy.Policy) (policy.Layer, error) {
	return base.Within(&config.Settings{Permissions: b.Permissions, Sandbox: b.Sandbox})
}

// CheckHooks fails unless cfg has the hooks that the bound had. A hook can allow as well as block, so neither more nor fewer are safe.
func (b Bound) CheckHooks(cfg *config.Config) error {
	if decidingHooks(cfg) != b.Hooks {
		return errOtherHooks
	}
	return nil
}

// Lacks reports whether a run under cfg must do without a tool.
func (b Bound) Lacks(t *tool.Tool, cfg *config.Config) bool {
	if t.Upstream != nil {
		return !slices.Contains(b.Servers, t.Upstream.Server)
	}
	// These tools go by the process's own settings in part, so a run lacks them where those are wider.
	moreResources := !isSubset(serverNames(cfg), b.Servers) || !hasAll(cfg.Permissions.Deny, b.Permissions.Deny)
	switch {
	case t.Discovery == tool.ReadsResources && moreResources:
		return true
	case t.Rules == tool.WebFetchRules && !isSubset(cfg.WebFetch.AllowPrivateHosts, b.PrivateHosts):
		return true
	}
	return !slices.Contains(b.Builtins, t.Name)
}

func hasAll(rules, wanted []config.Rule) bool {
	for _, want := range wanted {
		if !slices.ContainsFunc(rules, func(rule config.Rule) bool { return rule.Text == want.Text && rule.Base == want.Base }) {
			return false
		}
	}
	return true
}

func isSubset(part, whole []string) bool {
	return !slices.ContainsFunc(part, func(item string) bool { return !slices.Contains(whole, item) })
}
