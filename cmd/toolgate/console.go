package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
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
			database, log := o.storage(places)
			defer database.Close()
			defer log.Close()
			if user != "" {
				return o.printTeamLink(cmd.Context(), places, database, commandLineAdmin(database, log), user)
			}
			if site, found := app.FindSite(places, false); found {
				site.Workspace = places.Workspace
				return printLink(cmd.Context(), database, site, app.UserName())
			}
			if _, found := app.FindSite(places, true); found {
				return errors.New("this state belongs to a team's server; say who the link is for with --user")
			}
			return o.serveConsole(cmd.Context(), places, port)
		},
	}
	cmd.Flags().StringVar(&user, "user", "", "make the link for this `user` of a team's server")
	cmd.Flags().Uint16Var(&port, "port", 0, "the loopback `port` on which to serve the console (default: a free one)")
	return o.addSettingsFlags(cmd)
}

func (o *options) printTeamLink(ctx context.Context, places config.Places, database *store.Store, admin team.Admin, name string) error {
	user, err := admin.Directory.Find(ctx, name)
	if err != nil {
		return err
	}
	if err := user.CheckAccess(); err != nil {
		return fmt.Errorf("%w; toolgate token create --let-in-again gives them access", err)
	}
	running, _ := app.FindSite(places, true)
	site := console.Site{URL: cmp.Or(o.publicURL, running.URL), Scope: console.TeamScope}
	if site.URL == "" {
		return errors.New("no team's server runs with this state folder; say where it is with --public-url")
	}
	return admin.Record("create-link", team.Details{User: user.Name}, func() error { return printLink(ctx, database, site, user.Name) })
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

func (o *options) serveConsole(ctx context.Context, places config.Places, port uint16) error {
	ctx, stop := untilSignalled(ctx)
	defer stop()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: int(port)})
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	defer listener.Close()
	o.http, o.publicURL = &app.HTTPOptions{Listener: listener}, ""
	a, err := o.open(app.OneShot)
	if err != nil {
		// If it is the project's settings that are broken, the console can say so, and serve the other projects.
		elsewhere := places
		elsewhere.Workspace = ""
		a, err = o.openIn(elsewhere, app.OneShot)
	}
	if err != nil {
		return err
	}
	defer a.Close()
	return a.ServeConsole(ctx, func(database *store.Store, site console.Site) error {
		site.Workspace = places.Workspace
		if err := printLink(ctx, database, site, app.UserName()); err != nil {
			return err
		}
		tell("serving the console until Ctrl-C")
		return nil
	})
}
