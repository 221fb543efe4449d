// Package rights keeps a stored prompt, which runs later and perhaps in another process, within what its creator could do.
package rights

import (
	"cmp"
	"errors"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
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

// Has reports whether the conversation had a tool.
func (b Bound) Has(t *tool.Tool) bool {
	if t.Upstream != nil {
		return slices.Contains(b.Servers, t.Upstream.Server)
	}
	return slices.Contains(b.Builtins, t.Name)
}

// Narrow returns a copy of cfg that allows only what b allows too.
func (b Bound) Narrow(cfg *config.Config) (*config.Config, error) {
	// A hook can allow as well as block, so neither more of them nor fewer is safe.
	if decidingHooks(cfg) != b.Hooks {
		return nil, errOtherHooks
	}
	narrow := *cfg
	narrow.Permissions, narrow.Sandbox = narrowPermissions(cfg.Permissions, b.Permissions), narrowSandbox(cfg.Sandbox, b.Sandbox)
	// These tools go by the process's own settings in part, so a run lacks them where those are wider.
	withhold := func(name string) {
		narrow.Permissions.Deny = append(narrow.Permissions.Deny, config.Rule{Text: name, Source: "the limits of the job's creator"})
	}
	if len(narrow.Permissions.Deny) > len(cfg.Permissions.Deny) || !isSubset(serverNames(cfg), b.Servers) {
		withhold("ListMcpResourcesTool")
		withhold("ReadMcpResourceTool")
	}
	if !isSubset(cfg.WebFetch.AllowPrivateHosts, b.PrivateHosts) {
		withhold("WebFetch")
	}
	return &narrow, nil
}

func narrowPermissions(now, then config.Permissions) config.Permissions {
	narrow := now
	switch {
	case then.DefaultMode == string(tool.ModeBypass):
	case now.DefaultMode == string(tool.ModeBypass):
		narrow.Allow, narrow.AdditionalDirectories = then.Allow, then.AdditionalDirectories
	default:
		narrow.Allow = slices.DeleteFunc(slices.Clone(now.Allow), func(rule config.Rule) bool { return !hasRule(then.Allow, rule) })
		narrow.AdditionalDirectories = common(now.AdditionalDirectories, then.AdditionalDirectories)
	}
	narrow.DefaultMode = string(lesserMode(tool.Mode(now.DefaultMode), tool.Mode(then.DefaultMode)))
	narrow.Ask, narrow.Deny = bothRules(now.Ask, then.Ask), bothRules(now.Deny, then.Deny)
	narrow.DisableBypassPermissionsMode = cmp.Or(now.DisableBypassPermissionsMode, then.DisableBypassPermissionsMode)
	narrow.BlockReadsOutsideWorkingDirectories = now.BlockReadsOutsideWorkingDirectories || then.BlockReadsOutsideWorkingDirectories
	narrow.BlockWritesOutsideWorkingDirectories = now.BlockWritesOutsideWorkingDirectories || then.BlockWritesOutsideWorkingDirectories
	narrow.DenyInsteadOfPrompting = now.DenyInsteadOfPrompting || then.DenyInsteadOfPrompting
	return narrow
}

// lesserMode allows nothing that either mode does not.
func lesserMode(a, b tool.Mode) tool.Mode {
	switch {
	case a == b, b == tool.ModeBypass:
		return a
	case a == tool.ModeBypass:
		return b
	case a == tool.ModePlan, b == tool.ModePlan:
		return tool.ModePlan
	case a == tool.ModeDontAsk, b == tool.ModeDontAsk:
		return tool.ModeDontAsk
	}
	return tool.ModeDefault
}

func sameRule(a, b config.Rule) bool { return a.Text == b.Text && a.Base == b.Base }

func hasRule(rules []config.Rule, rule config.Rule) bool {
	return slices.ContainsFunc(rules, func(other config.Rule) bool { return sameRule(rule, other) })
}

// bothRules gives the earlier rules a source of their own, since a !pattern makes exceptions within its source.
func bothRules(now, then []config.Rule) []config.Rule {
	both := slices.Clone(now)
	if slices.EqualFunc(now, then, sameRule) {
		return both
	}
	for _, rule := range then {
		rule.Source += ", when the job was stored"
		both = append(both, rule)
	}
	return both
}

func narrowSandbox(now, then config.Sandbox) config.Sandbox {
	narrow := now
	switch {
	case !then.Enabled:
	case !now.Enabled:
		narrow = then
	default:
		narrow.FailIfUnavailable = now.FailIfUnavailable || then.FailIfUnavailable
		narrow.AllowUnsandboxedCommands = now.AllowUnsandboxedCommands && then.AllowUnsandboxedCommands
		narrow.ExcludedCommands = common(now.ExcludedCommands, then.ExcludedCommands)
		files, network := &narrow.Filesystem, &narrow.Network
		files.AllowRead, files.AllowWrite = common(files.AllowRead, then.Filesystem.AllowRead), common(files.AllowWrite, then.Filesystem.AllowWrite)
		files.DenyRead, files.DenyWrite = slices.Concat(files.DenyRead, then.Filesystem.DenyRead), slices.Concat(files.DenyWrite, then.Filesystem.DenyWrite)
		network.AllowUnixSockets = common(network.AllowUnixSockets, then.Network.AllowUnixSockets)
		network.AllowAllUnixSockets = network.AllowAllUnixSockets && then.Network.AllowAllUnixSockets
		network.DeniedDomains = slices.Concat(network.DeniedDomains, then.Network.DeniedDomains)
		narrow.Credentials.EnvVars = slices.Concat(now.Credentials.EnvVars, then.Credentials.EnvVars)
		network.StrictAllowlist = network.StrictAllowlist || then.Network.StrictAllowlist
		network.AllowManagedDomainsOnly = network.AllowManagedDomainsOnly || then.Network.AllowManagedDomainsOnly
		if !now.HasAllowlist() {
			network.AllowedDomains = then.Network.AllowedDomains
		} else if then.HasAllowlist() {
			network.AllowedDomains = common(network.AllowedDomains, then.Network.AllowedDomains)
			if !narrow.HasAllowlist() {
				network.DeniedDomains = []string{"*"}
			}
		}
	}
	narrow.AutoAllowBashIfSandboxed = now.AutoAllowBashIfSandboxed && then.AutoAllowBashIfSandboxed && now.Enabled && then.Enabled
	return narrow
}

func common(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(item string) bool { return !slices.Contains(b, item) })
}

func isSubset(part, whole []string) bool { return len(common(part, whole)) == len(part) }
