package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/limit"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
	"github.com/toolgate/toolgate/upstream/login"
)

const loadTimeout = 10 * time.Second

// member keeps the realm of a team's user current. It watches nothing: each use checks what the realm was built from.
type member struct {
	roster *roster
	realm  *realm
	name   string
	quota  limit.Quota
	// stale is set when the user's record has changed.
	stale    atomic.Bool
	requests atomic.Int32
	lastUsed atomic.Int64

	cloning sync.Mutex // held while repositories are cloned
	// clonedFor is the team's configuration under which cloning was last tried, and cloneNotice what came of it.
	clonedFor   atomic.Pointer[config.Config]
	cloneNotice atomic.Pointer[string]

	mu   sync.Mutex // serializes loads; guards the fields below
	seat config.Seat
	// base and stamp are the team's configuration and the workspace's files as they were last loaded.
	base  *config.Config
	stamp string
}

func (t *roster) newMember(name string) *realm {
	a := t.app
	r := &realm{app: a, logins: &login.Keyring{Vault: t.vault.Of(name)}}
	m := &member{roster: t, realm: r, name: name}
	r.member = m
	m.stale.Store(true)
	m.quota.Set(a.config().Team.Limits)
	r.account.Store(m.accountFor(&team.User{}))
	options := r.hubOptions(r.account.Load())
	options.StateDir, options.Leader, options.Heal = m.serverPath("state"), a.local.hub, false
	r.hub = upstream.New(options)
	return r
}

func (m *member) accountFor(user *team.User) *tool.Account {
	account := &tool.Account{
		Name: m.name, Groups: user.Groups, Admin: user.Admin, Folder: m.path(""), OutputDir: m.path("output"),
		MaxOutputBytes: int64(m.roster.app.config().Team.Limits.OutputMB) << 20,
	}
	if !m.roster.upstreamsOnly {
		account.Workspace = m.path("work")
	}
	return account
}

func (m *member) leave() {
	m.lastUsed.Store(time.Now().Unix())
	m.requests.Add(-1)
}

// isOutdated reports whether the user's record or the team's settings have changed. The workspace's files are left to each call.
func (m *member) isOutdated() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.stale.Load() || m.base != m.roster.app.config()
}

// current returns the user's rules. With an error, they are rules that refuse everything.
func (m *member) current() (*gateway.Rules, error) {
	a, r := m.roster.app, m.realm
	a.local.reloader.Settle()
	base, stamp := a.config(), config.RestrictionStamp(r.account.Load().Workspace)
	m.mu.Lock()
	defer m.mu.Unlock()
	if stale := m.stale.Swap(false); stale || base != m.base || stamp != m.stamp {
		if err := m.load(base, stale || base != m.base); err != nil {
			m.stale.Store(true)
			m.shut(base)
			if errors.Is(err, auth.ErrInvalidToken) {
				return r.rules.Load(), err
			}
			a.log.Error("a user's settings could not be loaded", "user", m.name, "error", err)
			return r.rules.Load(), errors.New("your settings could not be loaded; try again, or ask the admin to look at the server's log")
		}
		m.base, m.stamp = base, stamp
	}
	if notice := m.cloneNotice.Load(); notice != nil {
		return r.rules.Load().WithNotice(*notice), nil
	}
	return r.rules.Load(), nil
}

func (m *member) load(base *config.Config, withRecord bool) error {
	if withRecord {
		if err := m.loadRecord(base); err != nil {
			return err
		}
	}
	m.quota.Set(base.Team.Limits)
	var broken error
	if seat := m.seat; seat.Workspace != "" {
		if seat.Restrictions, broken = config.ReadRestrictions(seat.Workspace); broken == nil {
			if broken = m.realm.apply(base.For(seat), nil); broken == nil {
				m.seat = seat
				return nil
			}
		}
	}
	// Refusing everything would leave nobody able to mend the file.
	seat := m.seat
	if broken != nil {
		seat.Restrictions.Ask = append(slices.Clip(seat.Restrictions.Ask), config.Rule{Text: "*", Source: "the workspace's broken settings"})
	}
	cfg := base.For(seat)
	if broken != nil {
		cfg.Warnings = []string{"every call asks until this is mended: " + broken.Error()}
	}
	return m.realm.apply(cfg, nil)
}

func (m *member) loadRecord(base *config.Config) error {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	user, err := m.roster.directory.User(ctx, m.name)
	if err != nil {
		return err
	}
	if user.Disabled {
		return fmt.Errorf("%s's access is revoked: %w", m.name, auth.ErrInvalidToken)
	}
	account := m.accountFor(user)
	seat := config.Seat{
		Name: m.name, Groups: user.Groups, Workspace: account.Workspace, Folder: account.Folder,
		ServerHome: m.serverPath("home"), Env: m.environment(base), Restrictions: m.seat.Restrictions,
	}
	if seat.Saved, err = m.roster.directory.Rules(ctx, m.name); err != nil {
		return err
	}
	if seat.Credentials, err = m.roster.vault.Of(m.name).Named(ctx); err != nil {
		return err
	}
	if err := m.makeFolders(); err != nil {
		return err
	}
	if !maps.Equal(seat.Credentials, m.seat.Credentials) {
		m.clonedFor.Store(nil)
	}
	m.seat = seat
	m.realm.account.Store(account)
	m.realm.logins.Refresh()
	return nil
}

// shut gives the realm rules that refuse everything, for those who look at them without asking current.
func (m *member) shut(base *config.Config) {
	cfg := base.For(config.Seat{Folder: m.path("")})
	cfg.Servers, cfg.Hooks, cfg.Tools = nil, nil, nil
	cfg.Permissions = config.Permissions{DefaultMode: string(tool.ModeDontAsk), Deny: []config.Rule{{Text: "*", Source: "toolgate"}}}
	rules, _ := gateway.Compile(cfg, m.policyPlaces(cfg), m.roster.app.builtins, m.realm.hub) // nothing in them can be wrong
	m.realm.config.Store(cfg)
	m.realm.rules.Store(rules)
}

// save stores what "always" grants. Nothing can be saved that would leave the sandbox.
func (m *member) save(key string, values []string) error {
	if key != "permissions.allow" {
		return fmt.Errorf("%s cannot be saved on a team's server", key)
	}
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	defer m.stale.Store(true)
	return m.roster.directory.SaveRules(ctx, m.name, values)
}

func (m *member) policyPlaces(cfg *config.Config) policy.Places {
	a, limits := m.roster.app, cfg.Team.Limits
	binary, _ := os.Executable()
	places := policy.Places{
		Workspace: cfg.Places.Workspace, Home: m.path("home"), OutputDir: m.path("output"), Binary: binary, Boundary: fspath.Boundary(m.path("")),
		Withheld: append([]string{a.places.StateDir, a.places.ConfigDir, m.roster.root}, a.config().Sources...),
		Parsed:   m.roster.parsed.Load(),
		Isolation: &confine.Isolation{
			MayDial:  func(host string, to netip.AddrPort) bool { return m.roster.network().MayDial(host, to) },
			Services: http.HandlerFunc(m.relayGit), Started: m.quota.Watch,
			MaxProcesses: uint64(limits.Processes), MaxMemory: uint64(limits.MemoryMB) << 20,
		},
	}
	if a.places.ConfigDir != "" {
		places.Readable = []string{filepath.Join(a.places.ConfigDir, "skills"), filepath.Join(a.places.ConfigDir, "commands")}
	}
	return places
}

// checkTeam finds the mistakes in the team's settings that would otherwise show only when a user comes.
func checkTeam(cfg *config.Config) error {
	_, err := team.Repositories(cfg.Team.Repositories)
	seats := []config.Seat{{Groups: slices.Collect(maps.Keys(cfg.Team.Groups))}}
	for name := range cfg.Team.Users {
		seats = append(seats, config.Seat{Name: name})
	}
	for _, seat := range seats {
		if err == nil {
			_, err = policy.Compile(&cfg.For(seat).Settings, policy.Places{Home: string(filepath.Separator)})
		}
	}
	return err
}
