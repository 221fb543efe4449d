package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/spool"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/limit"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
	"github.com/toolgate/toolgate/upstream/login"
)

const (
	loadTimeout = 10 * time.Second
	// teamRulesName is where a team's user is told that "always" is kept.
	teamRulesName = "your own rules"
)

// teamUser is the [source] of one of a team's users. It watches nothing: each use checks what the rules were built from.
type teamUser struct {
	*User
	team  *teamAccounts
	name  string
	quota limit.Quota
	// stale is set when the user's record has changed.
	stale    atomic.Bool
	requests atomic.Int32
	lastUsed atomic.Int64

	cloning sync.Mutex // held while repositories are cloned
	// clonedFor is the team's configuration under which cloning was last tried, and cloneNotice what came of it.
	clonedFor   atomic.Pointer[config.Config]
	cloneNotice atomic.Pointer[string]

	mu sync.Mutex // serializes loads; guards the fields below
	// loaded is the user's own part of the settings, as of the last good load.
	loaded config.TeamUser
	// base and stamp are the team's configuration and the workspace's files as they were last loaded.
	base  *config.Config
	stamp string
}

func (t *teamAccounts) newUser(name string) *teamUser {
	u := &teamUser{team: t, name: name}
	u.User = &User{app: t.app, source: u, Logins: &login.Keyring{Vault: t.vault.Of(name)}}
	u.stale.Store(true)
	u.quota.Set(t.app.Config().Team.Limits)
	u.account.Store(u.accountFor(&team.User{}))
	options := u.hubOptions()
	options.StateDir, options.AutoRestart = u.privatePath("state"), false
	options.MultiUser, options.Parent = true, t.app.Owner.Servers
	u.Servers = upstream.New(options)
	return u
}

func (u *teamUser) accountFor(record *team.User) *tool.Account {
	maxOutput := int64(u.app.Config().Team.Limits.OutputMB) << 20
	account := &tool.Account{
		Name: u.name, Groups: record.Groups(), Admin: record.IsAdmin(), Boundary: u.boundary(),
		Output:    spool.Folder{Dir: u.path("output"), MaxBytes: maxOutput},
		HookFiles: spool.Folder{Dir: u.privatePath("hooks"), MaxBytes: maxOutput},
	}
	if !u.team.upstreamsOnly {
		account.Workspace = u.path("work")
	}
	return account
}

// boundary holds the user's folder, and the skills that the admin offers everyone.
func (u *teamUser) boundary() *fspath.Boundary {
	boundary := &fspath.Boundary{Own: u.path("")}
	for _, name := range []string{"skills", "commands"} {
		folder, err := fspath.Resolve(u.app.places.ConfigDir, "", name)
		if err == nil && u.app.places.ConfigDir != "" {
			boundary.Shared = append(boundary.Shared, folder.Real)
		}
	}
	// The user's own /tmp would cover whatever they are given in the real one.
	files := u.app.Config().Sandbox.Filesystem
	given := slices.Concat([]string{boundary.Own}, boundary.Shared, files.AllowRead, files.AllowWrite)
	if !slices.ContainsFunc(given, func(path string) bool { return fspath.Within("/tmp", path) }) {
		boundary.Temp = u.path("tmp")
	}
	return boundary
}

func (u *teamUser) endRequest() {
	u.lastUsed.Store(time.Now().Unix())
	u.requests.Add(-1)
}

// isOutdated reports whether the user's record or the team's settings have changed. The workspace's files are left to each call.
func (u *teamUser) isOutdated() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.stale.Load() || u.base != u.app.Config()
}

func (u *teamUser) refresh() (*gateway.Rules, error) {
	u.app.settings.reloader.AwaitReload()
	base, stamp := u.app.Config(), config.RestrictionStamp(u.Account().Workspace)
	u.mu.Lock()
	defer u.mu.Unlock()
	needsRecord := u.stale.Swap(false) || base != u.base
	if needsRecord || stamp != u.stamp {
		if err := u.load(base, needsRecord); err != nil {
			u.stale.Store(true)
			u.refuseAll(base)
			if errors.Is(err, auth.ErrInvalidToken) {
				return u.rules.Load(), err
			}
			u.app.log.Error("a user's settings could not be loaded", "user", u.name, "error", err)
			return u.rules.Load(), errors.New("your settings could not be loaded; try again, or ask the admin to look at the server's log")
		}
		u.base, u.stamp = base, stamp
	}
	if notice := u.cloneNotice.Load(); notice != nil {
		return u.rules.Load().WithNotice(*notice), nil
	}
	return u.rules.Load(), nil
}

func (u *teamUser) load(base *config.Config, withRecord bool) error {
	if withRecord {
		if err := u.loadRecord(base); err != nil {
			return err
		}
	}
	u.quota.Set(base.Team.Limits)
	if u.loaded.Workspace == "" {
		return u.apply(base.For(u.loaded))
	}
	broken := u.loadWorkspace(base)
	if broken == nil {
		return nil
	}
	// Refusing everything would leave nobody able to mend the file.
	person := u.loaded
	person.Restrictions.Ask = append(slices.Clip(person.Restrictions.Ask), config.Rule{Text: "*", Source: "the workspace's broken settings"})
	cfg := base.For(person)
	cfg.Warnings = []string{"every call asks until this is mended: " + broken.Error()}
	return u.apply(cfg)
}

// loadWorkspace applies the settings with the deny and ask rules that the workspace's files now hold.
func (u *teamUser) loadWorkspace(base *config.Config) (err error) {
	person := u.loaded
	person.Restrictions, err = config.ReadRestrictions(person.Workspace)
	if err != nil {
		return err
	}
	if err := u.apply(base.For(person)); err != nil {
		return err
	}
	u.loaded = person
	return nil
}

func (u *teamUser) apply(cfg *config.Config) error {
	rules, err := u.compile(cfg)
	if err == nil {
		u.adopt(rules)
	}
	return err
}

func (u *teamUser) loadRecord(base *config.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	user, err := u.team.directory.User(ctx, u.name)
	if err != nil {
		return err
	}
	if err := user.CheckAccess(); err != nil {
		return fmt.Errorf("%w: %w", auth.ErrInvalidToken, err)
	}
	account := u.accountFor(user)
	person := config.TeamUser{
		Name: u.name, Groups: user.Groups(), Workspace: account.Workspace,
		ServerHome: u.privatePath("home"), Env: u.environment(base), Restrictions: u.loaded.Restrictions,
	}
	person.Saved, err = u.team.directory.Rules(ctx, u.name)
	if err != nil {
		return err
	}
	person.Credentials, err = u.team.vault.Of(u.name).Named(ctx)
	if err != nil {
		return err
	}
	if err := u.makeFolders(); err != nil {
		return err
	}
	if !maps.Equal(person.Credentials, u.loaded.Credentials) {
		u.clonedFor.Store(nil)
	}
	u.loaded = person
	u.account.Store(account)
	u.Logins.Refresh()
	return nil
}

// refuseAll gives the user rules that refuse everything, for those who look at them without a refresh.
func (u *teamUser) refuseAll(base *config.Config) {
	cfg := base.For(config.TeamUser{})
	cfg.Servers, cfg.Hooks, cfg.Tools = nil, nil, nil
	cfg.Permissions = config.Permissions{DefaultMode: string(tool.ModeDontAsk), Deny: []config.Rule{{Text: "*", Source: "toolgate"}}}
	rules, _ := u.compile(cfg) // nothing in them can be wrong
	u.config.Store(cfg)
	u.rules.Store(rules)
}

// save stores what "always" grants. Nothing can be saved that would leave the sandbox.
func (u *teamUser) save(addition config.Addition) error {
	if addition.Key != "permissions.allow" {
		return fmt.Errorf("%s cannot be saved on a team's server", addition.Key)
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	defer u.reload()
	return u.team.directory.SaveRules(ctx, u.name, addition.Values)
}

func (u *teamUser) reload() { u.stale.Store(true) }

func (*teamUser) savedIn() string                       { return teamRulesName }
func (u *teamUser) serverHomes() []string               { return []string{u.privatePath("home")} }
func (*teamUser) sharesLogin(server config.Server) bool { return server.Shared }

func (u *teamUser) places(cfg *config.Config) policy.Places {
	a, account, limits := u.app, u.Account(), cfg.Team.Limits
	return policy.Places{
		Workspace: cfg.Places.Workspace, Home: u.path("home"), OutputDir: account.Output.Dir,
		Readable:    account.Boundary.Shared,
		Boundary:    account.Boundary,
		Withheld:    append([]string{a.places.StateDir, a.places.ConfigDir, u.team.root}, a.Config().Sources...),
		ServerState: a.places.StateDir,
		Parsed:      u.team.parsed.Load(),
		Isolation: &confine.Isolation{
			MayDial:      func(host string, to netip.AddrPort) bool { return u.team.network().MayDial(host, to) },
			Repositories: u.repositoryURLs,
			GitLogin:     u.gitLogin,
			Started:      u.quota.Watch,
			MaxProcesses: uint64(limits.Processes),
			MaxMemory:    uint64(limits.MemoryMB) << 20,
		},
	}
}
