package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"

	"github.com/toolgate/toolgate/clients"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/spool"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
	"github.com/toolgate/toolgate/upstream/login"
)

// The folders of the state in which each project has one of its own, and their limits.
const (
	outputFolder           = "output"
	hookFolder             = "hooks"
	maxOutputOfProject     = 512 << 20
	maxOutputOfAllProjects = 2 << 30
)

// localSettings is the owner's [source]: the settings files of this machine and of the workspace.
type localSettings struct {
	app      *App
	reloader *config.Reloader
	// first is what the files held at the start.
	first *config.Config
}

func loadLocalSettings(a *App) (*localSettings, error) {
	first, err := config.Load(a.places, a.options.Flags)
	if err != nil {
		return nil, err
	}
	s := &localSettings{app: a, first: first}
	s.reloader = config.NewReloader(first, a.options.Flags, s.apply)
	return s, nil
}

func (a *App) newOwner() *User {
	owner := &User{app: a, source: a.settings, Logins: &login.Keyring{Vault: login.Folder(a.statePath("logins"))}}
	owner.account.Store(a.localAccount(a.places.Workspace))
	owner.config.Store(a.settings.first)
	options := owner.hubOptions()
	a.accounts.ownerServers(&options)
	owner.Servers = upstream.New(options)
	return owner
}

// localAccount is the owner at work in a project.
func (a *App) localAccount(workspace string) *tool.Account {
	project := projectKey(workspace)
	return &tool.Account{
		Name:      UserName(),
		Workspace: workspace,
		Output:    spool.Folder{Dir: a.statePath(outputFolder, project), MaxBytes: maxOutputOfProject},
		HookFiles: spool.Folder{Dir: a.statePath(hookFolder, project), MaxBytes: maxOutputOfProject},
	}
}

// projectKey names a project's folders in the state folder.
func projectKey(workspace string) string { return rawjson.Digest(UserName(), workspace)[:12] }

// UserName is the name of the account of whoever runs toolgate.
func UserName() string {
	if name := os.Getenv("USER"); name != "" {
		return name
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "local"
}

// WatchSettings reloads the owner's settings whenever they change.
func (a *App) WatchSettings() {
	a.settings.reloader.Watch(func(err error) {
		a.log.Error("the settings were not reloaded; the last good ones hold", "error", err)
	})
}

// apply compiles a configuration and, if that works and nothing objects, puts it in force.
func (s *localSettings) apply(cfg *config.Config, changed []string) error {
	a, owner := s.app, s.app.Owner
	rules, err := owner.compile(cfg)
	if err != nil {
		return err
	}
	old := owner.rules.Load()
	if err := a.accounts.vet(old, cfg, changed); err != nil {
		return err
	}
	if owner.Account().Workspace != cfg.Places.Workspace {
		owner.account.Store(a.localAccount(cfg.Places.Workspace))
	}
	a.Audit.Configure(audit.Limits{FileBytes: int64(cfg.Audit.MaxFileMB) << 20, Files: cfg.Audit.MaxFiles}, cfg.KnownValues())
	owner.adopt(rules)
	if old != nil && a.options.Purpose == Lasting {
		owner.Servers.Warm()
	}
	return nil
}

func (s *localSettings) refresh() (*gateway.Rules, error) {
	s.reloader.AwaitReload()
	rules := s.app.Owner.rules.Load()
	if err := s.reloader.Broken(); err != nil {
		return rules.WithNotice("The settings were not reloaded, so the last good ones hold: " + err.Error()), nil
	}
	return rules, nil
}

func (s *localSettings) save(addition config.Addition) error {
	if err := config.Save(s.app.Config().Places, addition); err != nil {
		return err
	}
	return s.reloader.Reload()
}

func (s *localSettings) reload() { _ = s.reloader.Reload() } // refresh tells of a failure

func (s *localSettings) places(cfg *config.Config) policy.Places {
	places := policy.Places{
		Workspace: cfg.Places.Workspace, Home: cfg.Places.Home, StateDir: cfg.Places.StateDir, ConfigDir: cfg.Places.ConfigDir,
		OutputDir:  s.app.localAccount(cfg.Places.Workspace).Output.Dir,
		TempClaims: sharedtmp.Claims(s.app.statePath("tmp", projectKey(cfg.Places.Workspace))),
		Caches:     s.app.statePath("build-caches", projectKey(cfg.Places.Workspace)),
		Guarded:    clients.Files(cfg.Places),
		Spills:     clients.ResultFolders(cfg.Places),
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

func (*localSettings) savedIn() string                { return "" }
func (*localSettings) serverHomes() []string          { return nil }
func (*localSettings) instructions() string           { return "" }
func (*localSettings) sharesLogin(config.Server) bool { return false }

// The local user's keys are in their environment.
func (*localSettings) keys(context.Context) ([]console.Credential, error) { return nil, nil }

func (*localSettings) setKey(context.Context, string, string) error {
	return errors.New("only a team's server stores keys")
}

// adoptRoot makes a client's root the workspace, where there was none.
func (a *App) adoptRoot(dir string) (*tool.Account, error) {
	if IsNoProject(dir, a.places.Home) {
		return a.Owner.Account(), nil
	}
	workspace, err := RealDir("", a.places.Home, dir)
	if err == nil {
		err = a.settings.reloader.SetWorkspace(workspace)
	}
	return a.Owner.Account(), err
}

// IsNoProject knows the folders in which clients start a server when they have no project in mind.
func IsNoProject(dir, home string) bool {
	here, err := os.Stat(dir)
	there, homeErr := os.Stat(home)
	isHome := err == nil && homeErr == nil && os.SameFile(here, there)
	return isHome || filepath.Dir(dir) == dir
}

// RealDir returns the real path of a workspace that was named from cwd.
func RealDir(cwd, home, name string) (string, error) {
	path, err := fspath.Resolve(cwd, home, name)
	if err != nil {
		return "", fmt.Errorf("the workspace: %w", err)
	}
	if info, err := os.Stat(path.Real); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder; name one with -C", path.Given)
	}
	return path.Real, nil
}
