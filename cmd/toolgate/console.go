package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/builtin/artifact"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/tool"
)

func consoleCommand(o *options) *cobra.Command {
	var user string
	var port uint16
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print a one-time link to the web console",
		Long: "Print a link that opens the web console once, within ten minutes.\n" +
			"If no HTTP server is running, serve the console on loopback until Ctrl-C.",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			places, err := o.places()
			if err != nil {
				return err
			}
			database, _ := o.storage(places)
			defer database.Close()
			if user != "" {
				return o.linkTeammate(cmd.Context(), places, database, user)
			}
			if site, found := findSite(places, false); found {
				return printLink(cmd.Context(), database, site, userName())
			}
			if _, found := findSite(places, true); found {
				return errors.New("this state belongs to a team's server; say who the link is for with --user")
			}
			return o.serveConsole(cmd.Context(), port)
		},
	}
	cmd.Flags().StringVar(&user, "user", "", "make the link for this `user` of a team's server")
	cmd.Flags().Uint16Var(&port, "port", 0, "the loopback `port` on which to serve the console (default: a free one)")
	return o.addSettingsFlags(cmd)
}

// findSite returns a running console of a team's, or of a single user's: that of this workspace if there is one.
func findSite(places config.Places, ofTeam bool) (best console.Site, found bool) {
	for _, site := range console.Sites(places.StateDir) {
		if (site.Scope == console.TeamScope) == ofTeam && (!found || site.Workspace == places.Workspace) {
			best, found = site, true
		}
	}
	return best, found
}

func (o *options) linkTeammate(ctx context.Context, places config.Places, database *store.Store, name string) error {
	switch user, err := team.NewDirectory(database).User(ctx, name); {
	case err != nil:
		return err
	case user.Disabled:
		return fmt.Errorf("%s's access is revoked; toolgate token create lets them in again", name)
	}
	running, _ := findSite(places, true)
	site := console.Site{URL: cmp.Or(o.publicURL, running.URL), Scope: console.TeamScope}
	if site.URL == "" {
		return errors.New("no team's server runs with this state folder; say where it is with --public-url")
	}
	return printLink(ctx, database, site, name)
}

// printLink starts no browser: other processes could read the link among its arguments.
func printLink(ctx context.Context, database *store.Store, site console.Site, user string) error {
	link, err := console.NewLink(ctx, database, site, user)
	if err == nil {
		fmt.Fprintf(os.Stderr, "toolgate: this link lets %s into the console, once, within %.0f minutes\n", user, console.LinkLifetime.Minutes())
		fmt.Println(link)
	}
	return err
}

// serveConsole serves the console alone, over the state that stdio servers share. It starts no upstream until asked to.
func (o *options) serveConsole(ctx context.Context, port uint16) error {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	a, err := o.open(oneShot)
	if err != nil {
		return err
	}
	defer a.Close()
	a.local.reloader.Watch(func(err error) { a.log.Error("the settings were not reloaded", "error", err) })
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer listener.Close()
	site := a.siteAt("http", listener.Addr())
	handler := a.console(site, &auth.Gate{Loopback: true})
	if err := printLink(ctx, a.store, site, userName()); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "toolgate: serving the console until Ctrl-C")
	return a.door.Listen(ctx, listener, handler, time.Second)
}

// siteAt describes the console on a listener's address.
func (a *app) siteAt(scheme string, listening net.Addr) console.Site {
	address := *listening.(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	site := console.Site{URL: scheme + "://" + address.String(), Scope: a.instance, Workspace: a.places.Workspace}
	if a.team != nil {
		site.Scope = console.TeamScope
	}
	return site
}

// mountConsole serves the console at / of an HTTP server.
func (a *app) mountConsole(routes *http.ServeMux, gate *auth.Gate, site console.Site) {
	site.URL = cmp.Or(a.options.publicURL, site.URL)
	a.gateway.ConsoleURL = site.URL
	routes.Handle("/", a.console(site, gate))
}

func (a *app) console(site console.Site, gate *auth.Gate) http.Handler {
	if withdraw, err := console.Announce(a.places.StateDir, a.instance, site); err != nil {
		a.log.Warn("toolgate console will not find this server", "error", err)
	} else {
		a.onClose(withdraw)
	}
	options := console.Options{
		Store: a.store, Approvals: a.approvals, Audit: a.audit, Log: a.log,
		URL: site.URL, Scope: site.Scope, Admit: gate.Admit, Realm: a.consoleRealm,
	}
	if a.team != nil {
		options.Directory, options.Provider = a.team.directory, a.team.provider
		options.Changed = func(user string) { a.team.changed(user, false) }
	}
	return console.New(options)
}

func (a *app) artifactTools() []*tool.Tool {
	return []*tool.Tool{artifact.Tool(func(ctx context.Context, owner *tool.Account, path, title, page string) (string, error) {
		address, err := console.Artifacts{Store: a.store}.Publish(ctx, owner.Name, path, title, page)
		running, _ := findSite(a.places, false)
		if url := cmp.Or(a.gateway.ConsoleURL, running.URL); url != "" {
			return "Once in the console, the user can open " + url + address, err
		}
		return "The user can run `toolgate console" + a.gateway.ApproveFlags + "` and open it under Artifacts.", err
	})}
}
