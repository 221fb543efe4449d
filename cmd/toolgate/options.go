package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

// options are the flags that commands share.
type options struct {
	dir, stateDir   string
	verbose         bool
	skipPermissions bool
	flags           config.Flags
	// database and publicURL are "" unless a flag or a variable gives them.
	database, publicURL string
	// http is set by a command that serves HTTP.
	http *app.HTTPOptions
}

func (o *options) addPlaceFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVarP(&o.dir, "directory", "C", "", "the workspace (default $CLAUDE_PROJECT_DIR, else the current directory)")
	flags.StringVar(&o.stateDir, "state-dir", "", "where state is kept (default $XDG_STATE_HOME/toolgate)")
	flags.StringVar(&o.database, "database", "", "a postgres:// `URL` at which replicas share their state (default $TOOLGATE_DATABASE)")
	flags.StringVar(&o.publicURL, "public-url", "", "the `URL` at which people reach the server (default $TOOLGATE_PUBLIC_URL)")
	flags.BoolVar(&o.verbose, "verbose", false, "log more on stderr")
	root.SetGlobalNormalizationFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.Replace(name, "allowed-tools", "allowedTools", 1))
	})
}

// complete fills in from variables what flags left out, and checks it. They are no flag defaults, which --help would print.
func (o *options) complete(*cobra.Command, []string) error {
	o.database = cmp.Or(o.database, os.Getenv("TOOLGATE_DATABASE"))
	if o.database != "" && !strings.HasPrefix(o.database, "postgres://") && !strings.HasPrefix(o.database, "postgresql://") {
		return errors.New("--database must start with postgres://; leave it out to use SQLite in the state folder")
	}
	o.publicURL = strings.TrimSuffix(cmp.Or(o.publicURL, os.Getenv("TOOLGATE_PUBLIC_URL")), "/")
	if o.publicURL == "" {
		return nil
	}
	if !isOrigin(o.publicURL) {
		return fmt.Errorf("--public-url %q must be a scheme and a host with no path, such as https://tools.example.com", o.publicURL)
	}
	o.publicURL = strings.ToLower(o.publicURL)
	return nil
}

func isOrigin(text string) bool {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" {
		return false
	}
	isWeb := address.Scheme == "http" || address.Scheme == "https"
	return isWeb && strings.EqualFold(text, address.Scheme+"://"+address.Host)
}

// open assembles the program. Its Close must follow.
func (o *options) open(purpose app.Purpose) (*app.App, error) {
	places, err := o.places()
	if err != nil {
		return nil, err
	}
	return o.openIn(places, purpose)
}

func (o *options) openIn(places config.Places, purpose app.Purpose) (*app.App, error) {
	return app.Open(app.Options{
		Purpose: purpose, Places: places, Flags: o.settingsFlags(), Version: version(), Log: o.logger(),
		Database: o.database, PublicURL: o.publicURL, StateFlag: o.stateFlag(places), HTTP: o.http,
	})
}

// storage returns the database and the audit log. It opens neither.
func (o *options) storage(places config.Places) (*store.Store, *audit.Log) {
	return app.Storage(o.database, places)
}

// addSettingsFlags gives a command the flags that bear on the rules.
func (o *options) addSettingsFlags(cmd *cobra.Command) *cobra.Command {
	flags, f := cmd.Flags(), &o.flags
	flags.Var(listOf(&f.Settings), "settings", "a settings `file` or JSON object, laid over the others")
	flags.Var(listOf(&f.MCPConfigs), "mcp-config", "a `file` or JSON object with more MCP servers")
	flags.BoolVar(&f.StrictMCPConfig, "strict-mcp-config", false, "use only the servers of --mcp-config")
	flags.StringVar(&f.Mode, "permission-mode", "", "one of "+strings.Join(config.Modes(), ", "))
	flags.BoolVar(&o.skipPermissions, "dangerously-skip-permissions", false, "the same as --permission-mode bypassPermissions")
	flags.Var(listOf(&f.AddDirs), "add-dir", "another working `directory`")
	flags.Var(listOf(&f.Tools), "tools", "the built-ins or families that exist, as a `list`; \"\" for none")
	flags.Var(listOf(&f.Allowed), "allowedTools", "allow `rules` to add")
	flags.Var(listOf(&f.Disallowed), "disallowedTools", "deny `rules` to add")
	flags.Var(listOf(&f.PrivateHosts), "allow-private-host", "a `host` on a private address that WebFetch may reach")
	flags.BoolVar(&f.NoSandbox, "no-sandbox", false, "run commands with no sandbox")
	flags.BoolVar(&f.TrustProject, "trust-project", false, "trust the project's files for this run")
	return cmd
}

// settingsFlags returns the flags as config takes them.
func (o *options) settingsFlags() config.Flags {
	flags := o.flags
	if o.skipPermissions {
		flags.Mode = string(tool.ModeBypass)
	}
	return flags
}

// places finds the workspace and the user's folders, all as real paths.
func (o *options) places() (config.Places, error) {
	places := config.FindPlaces("", o.stateDir)
	cwd, err := os.Getwd()
	if err != nil {
		cwd = string(filepath.Separator) // it has been deleted
	}
	if places.StateDir != "" {
		state, err := fspath.Resolve(cwd, places.Home, places.StateDir)
		if err != nil {
			return places, fmt.Errorf("--state-dir: %w", err)
		}
		places.StateDir = state.Real
	}
	named := cmp.Or(o.dir, os.Getenv("CLAUDE_PROJECT_DIR"))
	if named == "" && app.IsNoProject(cwd, places.Home) {
		named, _, _ = strings.Cut(os.Getenv("WORKSPACE_FOLDER_PATHS"), ",")
		if named == "" {
			return places, nil
		}
	}
	places.Workspace, err = app.RealDir(cwd, places.Home, cmp.Or(named, cwd))
	return places, err
}

func (o *options) logger() *slog.Logger {
	level := slog.LevelInfo
	if o.verbose {
		level = slog.LevelDebug
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

// stateFlag is what another command needs after it to find the same state, for a message that tells a person to run one.
func (o *options) stateFlag(places config.Places) string {
	if o.stateDir == "" && os.Getenv("TOOLGATE_STATE_DIR") == "" {
		return ""
	}
	return " --state-dir " + shellQuote(places.StateDir)
}
