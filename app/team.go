package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/vault"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

// teamAccounts implements [accounts] for serve --team. It holds the state of each user who has called lately.
type teamAccounts struct {
	app       *App
	directory *team.Directory
	vault     *vault.Vault
	// provider is nil with no team.oidc.
	provider *team.Provider
	verifier *team.Verifier
	// root holds the users' folders. Like the provider and upstreamsOnly, it is fixed at the start.
	root          string
	upstreamsOnly bool
	// parsed is replaced with the settings.
	parsed atomic.Pointer[policy.Parsed]
	// outageLog keeps an outage from flooding the log.
	outageLog rate.Sometimes

	mu    sync.RWMutex // guards users
	users map[string]*teamUser
}

// newTeamAccounts takes the settings that need a restart to change.
func newTeamAccounts(a *App) (t *teamAccounts, err error) {
	settings := a.settings.first.Team
	t = &teamAccounts{
		app: a, directory: team.NewDirectory(a.store), upstreamsOnly: settings.UpstreamsOnly,
		users: map[string]*teamUser{}, outageLog: rate.Sometimes{Interval: time.Minute},
	}
	t.root, err = t.makeRoot(cmp.Or(settings.Workspaces, a.statePath("users")))
	if err != nil {
		return nil, err
	}
	key := os.Getenv("TOOLGATE_SECRET_KEY")
	if key == "" && !a.store.Shared() {
		key, _, err = auth.StoredSecret(a.places.StateDir, "secret.key")
		if err != nil {
			return nil, err
		}
	}
	t.vault, err = vault.New(a.store, key, t.credentialsChanged)
	if err != nil {
		return nil, err
	}
	t.provider, err = team.NewProvider(settings.OIDC, a.options.PublicURL, os.Getenv("TOOLGATE_OIDC_CLIENT_SECRET"))
	if err != nil {
		return nil, err
	}
	t.verifier = &team.Verifier{Directory: t.directory, Provider: t.provider, Changed: t.changed}
	return t, nil
}

func (t *teamAccounts) makeRoot(name string) (string, error) {
	if name == "" {
		return "", config.ErrNoStateDir
	}
	places := t.app.places
	root, err := fspath.Resolve(places.StateDir, places.Home, name)
	if err == nil {
		err = os.MkdirAll(root.Real, 0o700)
	}
	if err != nil {
		return "", fmt.Errorf("team.workspaces: %w", err)
	}
	for _, system := range fspath.SystemFolders() {
		if fspath.Within(system, root.Real) || fspath.Within(system, places.StateDir) {
			return "", errors.New("team.workspaces: neither it nor the state folder may be among the system's programs, which every user sees")
		}
	}
	return root.Real, nil
}

// start begins to follow the database.
func (t *teamAccounts) start() error {
	a := t.app
	if err := t.vault.CheckKey(a.lifetime); err != nil {
		return err
	}
	if err := t.directory.LimitClaims(a.lifetime, a.Config().Team.OIDC.Lapse()); err != nil {
		return err
	}
	t.publishGroups(a.Config())
	t.warnOfUsers()
	if why := sandbox.Level().Why; why != "" {
		a.log.Warn("no tool or user's server that starts a process is served", "why", why)
	}
	a.onClose(func() {
		var closing sync.WaitGroup
		for _, u := range t.all() {
			closing.Go(u.Servers.Close)
		}
		closing.Wait()
	})
	go t.cleanUp(a.lifetime)
	return t.verifier.Watch(a.lifetime, func(err error) { a.log.Error("the database does not answer, so requests are refused", "error", err) })
}

func (t *teamAccounts) user(name string) *User { return t.get(name).User }

// get returns a user's state, making it if it is not in memory.
func (t *teamAccounts) get(name string) *teamUser {
	u := t.cached(name)
	if u == nil {
		t.mu.Lock()
		if t.users[name] == nil {
			t.users[name] = t.newUser(name)
		}
		u = t.users[name]
		t.mu.Unlock()
	}
	u.lastUsed.Store(time.Now().Unix())
	if u.rules.Load() == nil {
		_, _ = u.refresh() // its next use meets the same error
	}
	return u
}

// cached returns nil for a user whose state is not in memory.
func (t *teamAccounts) cached(name string) *teamUser {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.users[name]
}

func (t *teamAccounts) all() []*teamUser {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.users))
}

// find returns nil for a user who is unknown or revoked.
func (t *teamAccounts) find(name string) *tool.Account {
	if _, err := t.directory.User(t.app.lifetime, name); err != nil {
		return nil
	}
	u := t.get(name)
	if _, err := u.refresh(); err != nil {
		return nil
	}
	return u.Account()
}

// admit holds a call to its user's limits, and has their workspace ready for it.
func (t *teamAccounts) admit(ctx context.Context, call *tool.Call) (done func(), err error) {
	u := t.get(call.Conversation.Account.Name)
	if call.FromHook {
		return func() {}, nil // the call that it serves holds a place
	}
	builtin := u.rules.Load().Catalog.Builtin(call.Tool)
	usesWorkspace := builtin != nil && builtin.NeedsWorkspace && builtin.Unavailable == ""
	if usesWorkspace {
		u.cloneOnce(ctx)
	}
	return u.quota.Begin(ctx)
}

func (t *teamAccounts) unavailable(builtin *tool.Tool) string {
	switch {
	case t.upstreamsOnly && builtin.Discovery == 0:
		return "team.upstreamsOnly is set"
	case builtin.LocalOnly != "":
		return builtin.LocalOnly
	case builtin.StartsProcess && sandbox.Level().Why != "":
		return "a team's server starts no process outside a whole sandbox, and here " + sandbox.Level().Why
	}
	return ""
}

func (t *teamAccounts) vet(old *gateway.Rules, next *config.Config, _ []string) error {
	if err := checkTeam(next, t.app.tools.names); err != nil {
		return err
	}
	for i, server := range next.Servers {
		next.Servers[i].Secrets = team.AdminSecrets(next, server)
	}
	t.parsed.Store(new(policy.Parsed))
	if old != nil && !slices.Equal(namedGroups(old.Config), namedGroups(next)) {
		t.publishGroups(next)
	}
	return nil
}

// checkTeam finds the mistakes in the team's settings that would otherwise show only when a user comes.
func checkTeam(cfg *config.Config, builtins *policy.Builtins) error {
	_, err := team.Repositories(cfg.Team.Repositories)
	people := []config.TeamUser{{Groups: slices.Collect(maps.Keys(cfg.Team.Groups))}}
	for name := range cfg.Team.Users {
		people = append(people, config.TeamUser{Name: name})
	}
	for _, person := range people {
		if err == nil {
			_, err = policy.Compile(&cfg.For(person).Settings, policy.Places{Home: string(filepath.Separator), Builtins: builtins})
		}
	}
	return err
}

func (t *teamAccounts) ownerServers(options *upstream.Options) {
	options.MultiUser = true
	options.Notify = t.relayShared
	options.Roots = func(context.Context) ([]byte, error) { return nil, errors.New("a shared server has no one client") }
}

// relayShared gives every user the news of the shared servers. Their logs could be about anyone, and go to nobody.
func (t *teamAccounts) relayShared(method string, params []byte) {
	if method != "notifications/resources/updated" && !strings.HasSuffix(method, "/list_changed") {
		return
	}
	for _, u := range t.all() {
		if method == "notifications/prompts/list_changed" {
			u.Servers.Reindex()
		}
		t.app.server.Broadcast(u.name, method, params)
	}
}

func (*teamAccounts) hasDatabase() bool { return true }

func (t *teamAccounts) isOwnAddress(to netip.AddrPort) bool { return t.network().IsOwn(to) }

func (t *teamAccounts) network() team.Network {
	a := t.app
	return team.Network{PrivateHosts: a.Config().Team.PrivateHosts, Port: a.options.HTTP.address().Port, PublicURL: a.options.PublicURL}
}

func (t *teamAccounts) repositories() []team.Repository {
	repositories, _ := team.Repositories(t.app.Config().Team.Repositories) // checked when the settings were loaded
	return repositories
}

// changed has a user's settings loaded again. A revocation also ends all that they have running, which a stolen token may have started.
func (t *teamAccounts) changed(name string, revoked bool) {
	u := t.cached(name)
	if u == nil {
		return
	}
	u.stale.Store(true)
	if revoked {
		go t.endAccess(u)
	} else {
		go u.Rules() // tells their clients of a new tool list
	}
}

func (t *teamAccounts) endAccess(u *teamUser) {
	t.evict(u)
	if err := t.directory.EndLateApprovals(t.app.lifetime, u.name); err != nil {
		t.app.log.Warn("a revoked user's approvals may still be listed until they expire", "user", u.name, "error", err)
	}
}

// evict ends all that a user has running, and drops their state.
func (t *teamAccounts) evict(u *teamUser) {
	t.mu.Lock()
	if t.users[u.name] == u {
		delete(t.users, u.name)
	}
	t.mu.Unlock()
	u.quota.EndAll("The sandbox was ended with the user's access.")
	t.app.server.RemoveAccount(u.name)
	u.Servers.Close()
}

// cleanUp drops the state of users who have left, and old output and audit records.
func (t *teamAccounts) cleanUp(ctx context.Context) {
	for pause.For(ctx, 10*time.Minute) == nil {
		for _, u := range t.all() {
			idle := time.Since(time.Unix(u.lastUsed.Load(), 0))
			if u.requests.Load() == 0 && idle > conversation.IdleLimit {
				t.evict(u)
				u.Account().Output.Trim()
				u.Account().HookFiles.Trim()
			}
		}
		if days := t.app.Config().Team.AuditDays; days > 0 {
			if err := t.app.Audit.Prune(ctx, time.Duration(days)*24*time.Hour); err != nil {
				t.app.log.Warn("old audit records were not deleted", "error", err)
			}
		}
	}
}
