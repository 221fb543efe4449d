package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/builtin/file"
	"github.com/toolgate/toolgate/builtin/shell"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

// purpose says how a command uses the app.
type purpose int

const (
	// oneShot makes one call or decision. It watches nothing and restarts nothing.
	oneShot purpose = iota
	// listing is oneShot, but waits for every server.
	listing
	// lasting reloads settings and heals servers.
	lasting
)

// app is the assembled program. Making one starts no process and opens no database.
type app struct {
	options  *options
	purpose  purpose
	places   config.Places
	log      *slog.Logger
	instance string

	store     *store.Store
	audit     *audit.Log
	approvals *approval.Store
	gateway   *gateway.Gateway
	keeper    *runKeeper
	// door is the MCP server. It listens only under serve.
	door *server.Server
	// local is the realm of the user who runs toolgate.
	local *realm
	// team is nil but under serve --team.
	team *roster

	// These are set as the catalog is built.
	builtins []*tool.Tool
	files    *file.Files
	shell    *shell.Shell
	agents   *agents

	mu      sync.Mutex // guards closers
	closers []func()
}

// open loads the settings and assembles the program. Close must follow.
func (o *options) open(use purpose) (*app, error) {
	places, err := o.places()
	if err != nil {
		return nil, err
	}
	a := &app{options: o, purpose: use, places: places, log: o.logger(), instance: rand.Text()}
	a.store, a.audit = o.storage(places)
	if o.team {
		// No project's files bear on a team, and the admin has no workspace.
		places.Workspace, a.places.Workspace = "", ""
		a.team = newRoster(a)
	}
	a.approvals, a.keeper = approval.NewStore(a.store), &runKeeper{app: a}
	a.gateway = gateway.New(gateway.Options{
		Keeper: a.keeper, Audit: a.audit, Approvals: a.approvals, Log: a.log, ApproveFlags: o.stateFlag(places),
		Traces:    trace.FromEnv(os.Getenv, a.log),
		Sandboxed: func() bool { return sandbox.Level().Why == "" },
	})
	a.door = server.New(server.Options{Gateway: a.gateway, Version: version(), Log: a.log, Relay: a.relay, AdoptRoot: a.adoptRoot})
	a.local = a.newRealm(&tool.Account{Name: userName(), Workspace: places.Workspace, OutputDir: a.statePath("output")})
	if err = a.local.load(places, o.settingsFlags()); err == nil && o.team {
		a.gateway.Admit, err = a.team.admit, a.team.start()
	}
	if err != nil {
		a.Close()
		return nil, err
	}
	if use == lasting {
		a.local.watch()
		ctx, stop := context.WithCancel(context.Background())
		a.onClose(stop)
		go keepPruning(ctx, a.statePath("output"))
	}
	return a, nil
}

// onClose has Close run a function, before those given earlier.
func (a *app) onClose(closer func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closers = append(a.closers, closer)
}

// Close ends all that the app started. Conversations should have ended before.
func (a *app) Close() {
	if a.team != nil {
		a.team.endStartup()
	}
	a.gateway.Close()
	a.mu.Lock()
	closers := a.closers
	a.closers = nil
	a.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	a.local.close()
	a.audit.Close()
	if a.gateway.Traces != nil {
		a.gateway.Traces.Flush()
	}
	if err := a.store.Close(); err != nil {
		a.log.Warn("closing the database", "error", err)
	}
}

// config is the local user's settings as they now are. While the catalog is being built, they are those being loaded.
func (a *app) config() *config.Config { return a.local.config.Load() }

// findings are what is ignored, waiting or mistaken in the local user's settings.
func (a *app) findings() []string {
	rules := a.local.current()
	return slices.Concat(rules.Config.Ignored, rules.Notices)
}

// account is the local user.
func (a *app) account() *tool.Account { return a.local.account.Load() }

// statePath is a place in the state folder, or "" if there is none.
func (a *app) statePath(name string) string {
	if a.places.StateDir == "" {
		return ""
	}
	return filepath.Join(a.places.StateDir, name)
}

// realm returns the settings and servers of an account.
func (a *app) realm(account *tool.Account) *realm {
	if a.team == nil {
		return a.local
	}
	return a.team.realm(account.Name)
}

// Rules implements [gateway.Keeper].
func (a *app) Rules(account *tool.Account) (*gateway.Rules, error) {
	r := a.realm(account)
	if r.member != nil {
		return r.member.current()
	}
	return r.current(), nil
}

// Save implements [gateway.Keeper].
func (a *app) Save(account *tool.Account, key string, values []string) error {
	r := a.realm(account)
	if r.member != nil {
		return r.member.save(key, values)
	}
	if err := config.SaveLocal(r.config.Load().Places, key, values); err != nil {
		return err
	}
	return r.reloader.Reload()
}

// adoptRoot makes a client's root the workspace, where there was none.
func (a *app) adoptRoot(dir string) (*tool.Account, error) {
	if isNoProject(dir, a.places.Home) {
		return a.account(), nil
	}
	workspace, err := realDir("", a.places.Home, dir)
	if err == nil {
		err = a.local.reloader.SetWorkspace(workspace)
	}
	return a.account(), err
}

// ready says why calls cannot be served.
func (a *app) ready(context.Context) error {
	return a.audit.Ready()
}

func userName() string {
	if name := os.Getenv("USER"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "local"
}
