package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/gateway/conversation"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/vault"
	"github.com/toolgate/toolgate/tool"
)

// roster is what serve --team adds to the app: the users, and a realm for each who is around.
// The local realm then holds the admin's settings and the shared servers, and makes no calls.
type roster struct {
	app       *app
	directory *team.Directory
	vault     *vault.Vault
	// provider is nil with no team.oidc.
	provider *team.Provider
	doorman  *team.Doorman
	// root holds the users' folders. Like the provider and upstreamsOnly, it is fixed at the start.
	root          string
	upstreamsOnly bool
	// port is the one listened on.
	port atomic.Int64
	// startup ends when the server listens, or has given up.
	startup    context.Context
	endStartup context.CancelFunc
	// parsed is replaced with the settings.
	parsed atomic.Pointer[policy.Parsed]
	// complaints keeps an outage from flooding the log.
	complaints rate.Sometimes

	mu     sync.RWMutex // guards realms
	realms map[string]*realm
}

func newRoster(a *app) *roster {
	t := &roster{app: a, realms: map[string]*realm{}, complaints: rate.Sometimes{Interval: time.Minute}}
	t.startup, t.endStartup = context.WithCancel(context.Background())
	return t
}

// serving waits for the start, and reports whether it worked. What runs with no request must ask first.
func (t *roster) serving() bool {
	<-t.startup.Done()
	return t.port.Load() != 0
}

// start takes the settings that need a restart to change, and begins to follow the database.
func (t *roster) start() (err error) {
	tightHeap.Store(true)
	a, settings := t.app, t.app.config().Team
	t.directory, t.upstreamsOnly = team.NewDirectory(a.store), settings.UpstreamsOnly
	if t.root, err = t.makeRoot(cmp.Or(settings.Workspaces, a.statePath("users"))); err != nil {
		return err
	}
	key := os.Getenv("TOOLGATE_SECRET_KEY")
	if key == "" && !a.store.Shared() {
		if key, _, err = auth.StoredSecret(a.places.StateDir, "secret.key"); err != nil {
			return err
		}
	}
	if t.vault, err = vault.New(a.store, key); err != nil {
		return err
	}
	t.vault.Changed = func(ctx context.Context, name string) error {
		defer t.changed(name, false)
		return t.directory.Touch(ctx, name)
	}
	if t.provider, err = team.NewProvider(settings.OIDC, a.options.publicURL, os.Getenv("TOOLGATE_OIDC_CLIENT_SECRET")); err != nil {
		return err
	}
	if why := sandbox.Level().Why; why != "" {
		a.log.Warn("no tool or user's server that starts a process is served", "why", why)
	}
	ctx, stop := context.WithCancel(context.Background())
	a.onClose(func() {
		stop()
		var closing sync.WaitGroup
		for _, r := range t.all() {
			closing.Go(r.close)
		}
		closing.Wait()
	})
	go t.tidy(ctx)
	t.doorman = &team.Doorman{Directory: t.directory, Provider: t.provider, Changed: t.changed}
	return t.doorman.Watch(ctx, func(err error) { a.log.Error("the database does not answer, so requests are refused", "error", err) })
}

func (t *roster) makeRoot(name string) (string, error) {
	if name == "" {
		return "", config.ErrNoStateDir
	}
	root, err := fspath.Resolve(t.app.places.StateDir, t.app.places.Home, name)
	if err == nil {
		err = os.MkdirAll(root.Real, 0o700)
	}
	if err == nil && slices.ContainsFunc(fspath.SystemFolders(), func(dir string) bool {
		return fspath.Within(dir, root.Real) || fspath.Within(dir, t.app.places.StateDir)
	}) {
		err = errors.New("neither it nor the state folder may be among the system's programs, which every user sees")
	}
	if err != nil {
		return "", fmt.Errorf("team.workspaces: %w", err)
	}
	return root.Real, nil
}

// realm returns a user's realm, making it if they have not been around.
func (t *roster) realm(name string) *realm {
	t.mu.RLock()
	r := t.realms[name]
	t.mu.RUnlock()
	if r == nil {
		t.mu.Lock()
		if r = t.realms[name]; r == nil {
			r = t.newMember(name)
			t.realms[name] = r
		}
		t.mu.Unlock()
	}
	r.member.lastUsed.Store(time.Now().Unix())
	if r.rules.Load() == nil {
		_, _ = r.member.current() // its next use meets the same error
	}
	return r
}

// account returns a user as they now stand. It fails for one who is unknown or revoked.
func (t *roster) account(ctx context.Context, name string) (*tool.Account, error) {
	if _, err := t.directory.User(ctx, name); err != nil {
		return nil, err
	}
	r := t.realm(name)
	_, err := r.member.current()
	return r.account.Load(), err
}

func (t *roster) all() []*realm {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return slices.Collect(maps.Values(t.realms))
}

// credentialsWanted names what each user can put in their locker: for servers' entries, and for repositories.
func (t *roster) credentialsWanted() (names []string) {
	cfg := t.app.config()
	for _, server := range cfg.Servers {
		names = append(names, server.Credentials()...)
	}
	for _, repository := range t.repositories() {
		names = append(names, repository.Credential())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *roster) network() team.Network {
	return team.Network{PrivateHosts: t.app.config().Team.PrivateHosts, Port: int(t.port.Load()), PublicURL: t.app.options.publicURL}
}

func (t *roster) repositories() []team.Repository {
	repositories, _ := team.Repositories(t.app.config().Team.Repositories) // checked when the settings were loaded
	return repositories
}

// enter is the gate's check of a request. Its context ends with the token.
func (t *roster) enter(ctx context.Context, token string) (*auth.Visit, error) {
	pass, err := t.doorman.Verify(ctx, token)
	if err != nil {
		if !errors.Is(err, auth.ErrInvalidToken) && ctx.Err() == nil {
			t.complaints.Do(func() { t.app.log.Error("tokens cannot be checked", "error", err) })
		}
		return nil, err
	}
	m := t.realm(pass.User).member
	if m.isOutdated() {
		if _, err := m.current(); err != nil {
			return nil, err
		}
	}
	if err := m.quota.Pace(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", auth.ErrBusy, err)
	}
	m.requests.Add(1)
	return &auth.Visit{Account: m.realm.account.Load(), Valid: pass.Valid, Leave: m.leave}, nil
}

// admit holds a call to its user's limits, and has their workspace ready for it.
func (t *roster) admit(ctx context.Context, call *tool.Call) (done func(), err error) {
	m := t.realm(call.Conversation.Account.Name).member
	if call.FromHook {
		return func() {}, nil // the call that it serves holds a place
	}
	if builtin := m.realm.rules.Load().Catalog.Builtin(call.Tool); builtin != nil && builtin.NeedsWorkspace && builtin.Unavailable == "" {
		m.cloneOnce(ctx)
	}
	return m.quota.Begin(ctx)
}

// changed has a user's realm loaded again. A revocation also ends all that they have running, as it may be a thief's.
func (t *roster) changed(name string, revoked bool) {
	t.mu.RLock()
	r := t.realms[name]
	t.mu.RUnlock()
	if r == nil {
		return
	}
	r.member.stale.Store(true)
	if revoked {
		go t.dismiss(r)
	} else {
		go r.current() // tells their clients of a new tool list
	}
}

func (t *roster) dismiss(r *realm) {
	t.mu.Lock()
	if t.realms[r.member.name] == r {
		delete(t.realms, r.member.name)
	}
	t.mu.Unlock()
	r.member.quota.EndAll("The sandbox was ended with the user's access.")
	t.app.door.Dismiss(r.member.name)
	r.close()
}

// relayShared gives every user the news of the shared servers. Their logs could be about anyone, and go to nobody.
func (t *roster) relayShared(method string, params []byte) {
	if method != "notifications/resources/updated" && !strings.HasSuffix(method, "/list_changed") {
		return
	}
	for _, r := range t.all() {
		if method == "notifications/prompts/list_changed" {
			r.hub.Reindex()
		}
		t.app.door.Broadcast(r.member.name, method, params)
	}
}

// tidy drops the realms of users who have left, and old output and audit records.
func (t *roster) tidy(ctx context.Context) {
	for ticks := time.Tick(10 * time.Minute); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		for _, r := range t.all() {
			if r.member.requests.Load() == 0 && time.Since(time.Unix(r.member.lastUsed.Load(), 0)) > conversation.IdleLimit {
				t.dismiss(r)
				pruneOutput(r.account.Load().OutputDir)
			}
		}
		if days := t.app.config().Team.AuditDays; days > 0 {
			if err := t.app.audit.Prune(ctx, time.Duration(days)*24*time.Hour); err != nil {
				t.app.log.Warn("old audit records were not deleted", "error", err)
			}
		}
	}
}

// forTeam marks the built-ins that a team's server cannot offer.
func forTeam(builtins []*tool.Tool, upstreamsOnly bool) []*tool.Tool {
	startsProcess := []string{"Bash", "Monitor", "LSP", "REPL", "EnterWorktree", "ExitWorktree"}
	for i, t := range builtins {
		left := *t
		switch {
		case upstreamsOnly && !slices.Contains([]string{"ToolSearch", "mcp", "ListMcpResourcesTool", "ReadMcpResourceTool"}, t.Name):
			left.Unavailable = "team.upstreamsOnly is set"
		case t.Name == "PowerShell":
			left.Unavailable = "its parser would run outside a team's sandbox; start pwsh from Bash"
		case slices.Contains(startsProcess, t.Name) && sandbox.Level().Why != "":
			left.Unavailable = "a team's server starts no process outside a whole sandbox, and here " + sandbox.Level().Why
		default:
			continue
		}
		builtins[i] = &left
	}
	return builtins
}
