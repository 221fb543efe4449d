package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/upstream"
	"github.com/toolgate/toolgate/upstream/login"
)

// realm is one account's settings, compiled and kept current, and the servers that they name.
type realm struct {
	app     *app
	account atomic.Pointer[tool.Account]
	// The local realm has a reloader, and that of a team's user a member.
	reloader *config.Reloader
	member   *member
	hub      *upstream.Hub
	logins   *login.Keyring
	config   atomic.Pointer[config.Config]
	rules    atomic.Pointer[gateway.Rules]
}

func (a *app) newRealm(account *tool.Account) *realm {
	r := &realm{app: a, logins: &login.Keyring{Vault: login.Folder(a.statePath("logins"))}}
	r.account.Store(account)
	options := r.hubOptions(account)
	if a.team != nil {
		options.Notify = a.team.relayShared
		options.Roots = func(context.Context) ([]byte, error) { return nil, errors.New("a shared server has no one client") }
	}
	r.hub = upstream.New(options)
	return r
}

func (r *realm) hubOptions(account *tool.Account) upstream.Options {
	a := r.app
	return upstream.Options{
		StateDir: a.places.StateDir, Version: version(), Instance: a.instance, Log: a.log,
		Heal: a.purpose == lasting, Patient: a.purpose == listing, ForTeam: a.team != nil,
		Notify:  func(method string, params []byte) { a.door.Broadcast(account.Name, method, params) },
		Roots:   func(ctx context.Context) ([]byte, error) { return a.door.Roots(ctx, account) },
		Profile: r.serverProfile,
		Permit:  r.permit,
		Token:   r.logins.Token,
	}
}

func (r *realm) load(places config.Places, flags config.Flags) (err error) {
	r.reloader, err = config.NewReloader(places, flags, r.apply)
	return err
}

func (r *realm) watch() {
	r.reloader.Watch(func(err error) {
		r.app.log.Error("the settings were not reloaded; the last good ones hold", "error", err)
	})
	r.hub.Warm()
}

func (r *realm) close() {
	if r.reloader != nil {
		r.reloader.Close()
	}
	r.hub.Close()
}

// current returns the rules, after any reload that is under way.
func (r *realm) current() *gateway.Rules {
	if r.member != nil {
		rules, _ := r.member.current() // with an error they refuse everything
		return rules
	}
	r.reloader.Settle()
	if err := r.reloader.Broken(); err != nil {
		return r.rules.Load().WithNotice("The settings were not reloaded, so the last good ones hold: " + err.Error())
	}
	return r.rules.Load()
}

// apply compiles a configuration and, if that works, swaps it in.
func (r *realm) apply(cfg *config.Config, changed []string) error {
	a, old := r.app, r.rules.Load()
	if a.builtins == nil {
		r.config.Store(cfg)
		if a.builtins = a.catalog(); a.team != nil {
			a.builtins = forTeam(a.builtins, cfg.Team.UpstreamsOnly)
		}
	}
	if a.team != nil && r == a.local {
		if err := checkTeam(cfg); err != nil {
			return err
		}
		for i, server := range cfg.Servers {
			cfg.Servers[i].Secrets = team.AdminSecrets(cfg, server)
		}
		a.team.parsed.Store(new(policy.Parsed))
	}
	rules, err := gateway.Compile(cfg, r.policyPlaces(cfg), a.builtins, r.hub)
	if err != nil {
		return err
	}
	if old != nil && old.Config.Places == cfg.Places && a.team == nil {
		if err := r.announceChange(old, changed); err != nil {
			return err
		}
	}
	if account := *r.account.Load(); account.Workspace != cfg.Places.Workspace {
		account.Workspace = cfg.Places.Workspace
		r.account.Store(&account)
	}
	r.rules.Store(rules)
	if r == a.local {
		a.audit.Configure(audit.Limits{FileBytes: int64(cfg.Audit.MaxFileMB) << 20, Files: cfg.Audit.MaxFiles}, cfg.KnownValues())
	}
	r.hub.Configure(cfg.Servers, cfg.ChildEnv, toolNames(a.builtins))
	r.config.Store(cfg) // only now, since a team's users take their shared servers from the hub when they see it
	if old != nil && a.purpose == lasting {
		if r.member == nil {
			r.hub.Warm()
		}
		if listedDiffer(old, rules) {
			r.hub.Notify("notifications/tools/list_changed", nil)
		}
	}
	return nil
}

// listedDiffer reports whether the tool list may differ under the new rules.
func listedDiffer(old, next *gateway.Rules) bool {
	sameText := func(a, b config.Rule) bool { return a.Text == b.Text }
	return !slices.Equal(old.Config.Tools, next.Config.Tools) || old.Config.ToolSearch != next.Config.ToolSearch ||
		!slices.EqualFunc(old.Config.Permissions.Deny, next.Config.Permissions.Deny, sameText)
}

func (r *realm) policyPlaces(cfg *config.Config) policy.Places {
	if r.member != nil {
		return r.member.policyPlaces(cfg)
	}
	binary, _ := os.Executable()
	places := policy.Places{
		Workspace: cfg.Places.Workspace, Home: cfg.Places.Home, StateDir: cfg.Places.StateDir, ConfigDir: cfg.Places.ConfigDir,
		OutputDir: r.account.Load().OutputDir, Binary: binary,
		Guarded: clients.Files(cfg.Places), Spills: clients.Spills(cfg.Places),
	}
	// Every command sources it, those outside the sandbox too.
	if envFile := cfg.OwnEnv["CLAUDE_ENV_FILE"]; filepath.IsAbs(envFile) {
		places.Guarded = append(places.Guarded, envFile)
	}
	if cfg.Places.ClaudeDir != "" {
		places.Readable = []string{filepath.Join(cfg.Places.ClaudeDir, "skills")}
	}
	return places
}

// announceChange runs the ConfigChange hooks of the old settings, which can veto any change but an administrator's.
func (r *realm) announceChange(old *gateway.Rules, changed []string) error {
	if !old.Hooks.Has(hooks.ConfigChange) {
		return nil
	}
	conversation := tool.NewConversation(r.account.Load())
	defer conversation.End()
	for _, path := range changed {
		source := changeSource(old.Config.Places, path)
		fields := rawjson.Object{}.AddText("source", source).AddText("file_path", path).Bytes()
		reaction := r.app.gateway.RaiseUnder(context.Background(), old, conversation, tool.Event{Name: hooks.ConfigChange, Subject: source, Fields: fields})
		if reaction.Blocked && source != "policy_settings" {
			return fmt.Errorf("a ConfigChange hook blocked the change to %s: %s", path, reaction.Reason)
		}
	}
	return nil
}

func changeSource(places config.Places, path string) string {
	switch {
	case fspath.Within(places.ManagedDir, path), fspath.Within(places.ClaudeManagedDir, path):
		return "policy_settings"
	case !fspath.Within(places.Workspace, path):
		return "user_settings"
	case strings.Contains(filepath.Base(path), ".local."), path == places.ServerFile(config.ScopeLocal):
		return "local_settings"
	default:
		return "project_settings"
	}
}

// request is a call of t at the top of the workspace, for judging what no conversation does.
func (r *realm) request(t *tool.Tool, effects ...effect.Effect) policy.Request {
	workspace := r.account.Load().Workspace
	return policy.Request{Tool: t, Input: []byte("{}"), Effects: effects, Root: workspace, Dir: workspace}
}

func (r *realm) shellProfile() *confine.Profile {
	return r.rules.Load().Policy.Guard(r.request(&tool.Tool{Spec: tool.Spec{Name: "Bash"}})).Profile()
}

// serverProfile is the shell's sandbox, for a server that asks for it. Such a server does not run without one.
func (r *realm) serverProfile() *confine.Profile {
	profile := *r.shellProfile()
	if profile.Required = profile.Enabled; r.member != nil {
		profile.Writable = append(slices.Clip(profile.Writable), r.member.serverPath("home"))
	}
	return &profile
}

// permit keeps a server that is denied as a whole from serving anything, and a local one from serving a denied file.
func (r *realm) permit(server *config.Server, uri string) error {
	rules := r.rules.Load().Policy
	if rules.HidesServer(server.Name) {
		return wire.Errorf(jsonrpc.CodeInvalidParams, "a rule denies the server %q", server.Name)
	}
	if uri == "" || server.Type != "stdio" {
		return nil
	}
	parsed, err := url.Parse(uri)
	if err != nil || parsed.Scheme != "file" {
		return nil
	}
	for _, name := range []string{parsed.Path, parsed.Host + parsed.Path, parsed.Opaque} {
		path, err := fspath.Resolve(server.Cwd, r.app.places.Home, name)
		if err != nil {
			continue
		}
		request := r.request(&tool.Tool{Spec: tool.Spec{Name: "ReadMcpResourceTool", ReadOnly: true}}, effect.Reads(path))
		if request.Mode = tool.ModeBypass; rules.Decide(request).Verdict != policy.Allow {
			return wire.Errorf(jsonrpc.CodeInvalidParams, "the rules do not let %s be read as a resource", path.Given)
		}
	}
	return nil
}

func toolNames(tools []*tool.Tool) []string {
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return names
}
