package app

import (
	"context"
	"net/url"
	"os"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/upstream"
	"github.com/toolgate/toolgate/upstream/login"
)

// User is what the app holds for one account: its settings, compiled and kept current, and the servers that they name.
type User struct {
	Servers *upstream.Hub
	Logins  *login.Keyring

	app     *App
	source  source
	account atomic.Pointer[tool.Account]
	config  atomic.Pointer[config.Config]
	rules   atomic.Pointer[gateway.Rules]
}

// source is where a user's settings come from: this machine's files ([localSettings]), or a team's ([teamUser]).
type source interface {
	// refresh brings the user's rules up to date. With an error, the rules refuse everything.
	refresh() (*gateway.Rules, error)
	// save adds to the user's settings, for good.
	save(addition config.Addition) error
	// reload takes in changes without waiting to hear of them.
	reload()
	// savedIn names the place to a person, unless it is the project.
	savedIn() string
	// places are those of the user's policy.
	places(cfg *config.Config) policy.Places
	// serverHomes are the folders, besides the workspace, in which the user's sandboxed servers may write.
	serverHomes() []string
	// instructions tell the model where it is, if that is not plain.
	instructions() string
	// sharesLogin reports whether the user reaches a server with someone else's login.
	sharesLogin(server config.Server) bool
	// keys lists those that servers and repositories want from the user, and setKey stores one.
	keys(ctx context.Context) ([]console.Credential, error)
	setKey(ctx context.Context, name, value string) error
}

// Account is who the user is, as of the last load.
func (u *User) Account() *tool.Account { return u.account.Load() }

// Config is the user's settings, as of the last load.
func (u *User) Config() *config.Config { return u.config.Load() }

// Rules returns the user's rules, after any reload that is due.
func (u *User) Rules() *gateway.Rules {
	rules, _ := u.source.refresh() // with an error they refuse everything
	return rules
}

// hubOptions are those that every user's upstream servers have.
func (u *User) hubOptions() upstream.Options {
	a := u.app
	return upstream.Options{
		StateDir: a.places.StateDir, Version: a.options.Version, Instance: a.instance, Log: a.log,
		AutoRestart: a.options.Purpose == Lasting,
		WaitForAll:  a.options.Purpose == Listing,
		Notify:      func(method string, params []byte) { a.server.Broadcast(u.Account().Name, method, params) },
		Roots:       func(ctx context.Context) ([]byte, error) { return a.server.Roots(ctx, u.Account()) },
		Profile:     u.serverProfile,
		Permit:      u.permit,
		Token:       u.Logins.Token,
		StepUp:      u.Logins.StepUp,
	}
}

func (u *User) compile(cfg *config.Config) (*gateway.Rules, error) {
	places := u.source.places(cfg)
	places.Builtins = u.app.tools.names
	places.Binary, _ = os.Executable() // with none, there is none to guard
	places.Guarded = append(slices.Clip(places.Guarded), gateway.HookScripts(cfg, places, hookFiles(places.Boundary, cfg.Places))...)
	rules, err := gateway.Compile(cfg, places, u.app.tools.all, u.Servers)
	if err != nil {
		return nil, err
	}
	rules.SavedIn = u.source.savedIn()
	return rules, nil
}

// adopt puts compiled settings in force.
func (u *User) adopt(rules *gateway.Rules) {
	old, cfg := u.rules.Swap(rules), rules.Config
	u.Servers.Configure(cfg.Servers, cfg.ChildEnv, toolNames(u.app.tools.all))
	u.config.Store(cfg) // only now, since a team's users take their shared servers from the hub when they see it
	if old != nil && u.app.options.Purpose == Lasting && listedDiffer(old, rules) {
		u.Servers.Notify("notifications/tools/list_changed", nil)
	}
}

// listedDiffer reports whether the tool list may differ under the new rules.
func listedDiffer(old, next *gateway.Rules) bool {
	sameText := func(a, b config.Rule) bool { return a.Text == b.Text }
	sameTools := slices.Equal(old.Config.Tools, next.Config.Tools) && old.Config.ToolSearch == next.Config.ToolSearch
	return !sameTools || !slices.EqualFunc(old.Config.Permissions.Deny, next.Config.Permissions.Deny, sameText)
}

// serverProfile is the shell's sandbox, for a server that asks for it. Such a server does not run without one.
func (u *User) serverProfile() *confine.Profile {
	profile := *u.rules.Load().Policy.Profile()
	profile.Required = profile.Enabled
	profile.PrivateTemp = "" // what a server leaves there could hold the admin's secrets
	profile.Writable = slices.Concat(profile.Writable, u.source.serverHomes())
	return &profile
}

// permit keeps a server that is denied as a whole from serving anything, and a local one from serving a denied file.
func (u *User) permit(server *config.Server, uri string) error {
	rules := u.rules.Load().Policy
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
		path, err := fspath.Resolve(server.Cwd, u.app.places.Home, name)
		if err != nil {
			continue
		}
		if rules.DecideEffect(policy.Request{Mode: tool.ModeBypass}, effect.Reads(path)).Verdict != policy.Allow {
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
