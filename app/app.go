// Package app builds the running program from the settings, and reloads it when they change.
// It is the only place that wires the other packages together.
package app

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/spool"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

// Purpose says how a command uses the app.
type Purpose int

const (
	// OneShot makes one call or decision. It watches nothing and restarts nothing.
	OneShot Purpose = iota
	// Checking is OneShot, but only decides, and so runs nothing.
	Checking
	// Listing is OneShot, but waits for every upstream server.
	Listing
	// Guarding reloads the settings, and has no use for upstream servers or schedules.
	Guarding
	// Lasting reloads the settings, heals upstream servers and runs schedules.
	Lasting
)

// Options are what the command line decides.
type Options struct {
	Purpose Purpose
	Places  config.Places
	Flags   config.Flags
	Version string
	Log     *slog.Logger
	// Database is the URL of a PostgreSQL database, or "" for SQLite in the state folder.
	Database string
	// PublicURL is where people reach the server, if not at its own address.
	PublicURL string
	// StateFlag is what another toolgate command needs after it to find the same state.
	StateFlag string
	// HTTP is nil unless the app serves HTTP.
	HTTP *HTTPOptions
}

// App is the assembled program. Making one starts no process and, outside a team, opens no database.
type App struct {
	Audit   *audit.Log
	Gateway *gateway.Gateway
	// Owner is the user who runs toolgate. On a team's server that is the admin, who holds
	// the team's settings and its shared servers, and makes no calls.
	Owner *User

	options Options
	places  config.Places
	log     *slog.Logger
	// instance tells this process from every other.
	instance string
	// lifetime ends when the app is closed.
	lifetime context.Context

	store     *store.Store
	approvals *approval.Store
	undo      *undo.Store
	traces    *trace.Exporter
	metrics   *server.Metrics
	server    *server.Server
	settings  *localSettings
	accounts  accounts
	tools     *builtins
	agents    *agents

	reporting sync.Once

	mu      sync.Mutex // guards closers
	closers []func()
}

// Open loads the settings and assembles the program. Close must follow.
//
// Each part is made once, in the order below. Parts reach those made later through the app's methods, which nothing calls before start.
func Open(options Options) (_ *App, err error) {
	if options.isTeam() {
		options.Places.Workspace = "" // no project's files bear on a team
	}
	a := &App{options: options, places: options.Places, log: options.Log, instance: rand.Text()}
	a.settings, err = loadLocalSettings(a)
	if err != nil {
		return nil, err
	}
	a.store, a.Audit = Storage(options.Database, a.places)
	a.approvals = approval.NewStore(a.store)
	a.undo = undo.New(a.statePath("undo"), func() undo.Limits { return undo.LimitsOf(a.Config().Undo) })
	a.traces = trace.FromEnv(os.Getenv, a.log)
	a.accounts, err = a.newAccounts()
	if err != nil {
		return nil, err
	}
	a.Gateway = a.newGateway()
	a.server = server.New(server.Options{Gateway: a.Gateway, Version: options.Version, Log: a.log, Relay: a.relay, AdoptRoot: a.adoptRoot})
	a.Owner = a.newOwner()
	a.agents = newAgents(a)
	a.tools = a.newBuiltins()
	if err := a.start(); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

func (o *Options) isTeam() bool { return o.HTTP != nil && o.HTTP.Team }

// Storage returns the database and the audit log. It opens neither.
func Storage(database string, places config.Places) (*store.Store, *audit.Log) {
	if database == "" {
		return store.New(places.StateDir), audit.New(places.StateDir)
	}
	shared := store.NewShared(database)
	return shared, audit.NewShared(shared)
}

func (a *App) newGateway() *gateway.Gateway {
	options := gateway.Options{
		Settings: a, Audit: a.Audit, Approvals: a.approvals, Log: a.log, Traces: a.traces,
		ApproveFlags: a.options.StateFlag,
		Enforcement:  sandbox.Enforcement,
		Admit:        a.accounts.admit,
		Judge:        a.hookJudge,
		Review:       a.reviewCall,
		Began:        a.startReporting,
		Restored:     a.undo.News,
	}
	if a.options.HTTP != nil {
		a.metrics = server.NewMetrics()
		options.Observe, options.ConsoleURL = a.metrics.Observe, a.site().URL
	}
	return gateway.New(options)
}

// start puts the settings in force, and begins what runs without a request.
func (a *App) start() error {
	var stop context.CancelFunc
	a.lifetime, stop = context.WithCancel(context.Background())
	defer a.onClose(stop)
	if err := a.settings.apply(a.Config(), nil); err != nil {
		return err
	}
	if err := a.accounts.start(); err != nil {
		return err
	}
	if a.options.Purpose >= Guarding {
		a.WatchSettings()
	}
	if a.options.Purpose == Lasting {
		a.Owner.Servers.Warm()
		a.watchSchedules()
		go a.keepTrimming()
	}
	return nil
}

// keepTrimming trims the saved output of all projects soon after the start, and then every hour.
func (a *App) keepTrimming() {
	for wait := time.Minute; pause.For(a.lifetime, wait) == nil; wait = time.Hour {
		for _, name := range []string{outputFolder, hookFolder} {
			spool.Folder{Dir: a.statePath(name), MaxBytes: maxOutputOfAllProjects}.Trim()
		}
	}
}

// onClose has Close run a function, before those given earlier.
func (a *App) onClose(closer func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closers = append(a.closers, closer)
}

// Close ends all that the app started. Conversations should have ended before.
func (a *App) Close() {
	a.Gateway.Close()
	a.mu.Lock()
	closers := a.closers
	a.closers = nil
	a.mu.Unlock()
	for _, closer := range slices.Backward(closers) {
		closer()
	}
	a.settings.reloader.Close()
	a.Owner.Servers.Close()
	a.Audit.Close()
	if a.traces != nil {
		a.traces.Flush()
	}
	if err := a.store.Close(); err != nil {
		a.log.Warn("closing the database", "error", err)
	}
}

// Config is the owner's settings as they now are.
func (a *App) Config() *config.Config { return a.Owner.Config() }

// Places are the workspace and the owner's folders, as they were at the start.
func (a *App) Places() config.Places { return a.places }

// Builtins lists the built-in tools, available or not.
func (a *App) Builtins() []*tool.Tool { return a.tools.all }

// Findings are what is ignored, waiting or mistaken in the owner's settings.
func (a *App) Findings() []string {
	rules := a.Owner.Rules()
	return slices.Concat(rules.Config.Ignored, rules.Notices)
}

// statePath is a place in the state folder, or "" if there is none.
func (a *App) statePath(names ...string) string {
	if a.places.StateDir == "" {
		return ""
	}
	return filepath.Join(a.places.StateDir, filepath.Join(names...))
}
