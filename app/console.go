package app

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"time"

	"github.com/toolgate/toolgate/builtin/artifact"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
)

// FindSite returns a running console of a team's, or of a single user's: that of this workspace if there is one.
func FindSite(places config.Places, ofTeam bool) (best console.Site, found bool) {
	for _, site := range console.Sites(places.StateDir) {
		isTeams := site.Scope == console.TeamScope
		if isTeams == ofTeam && (!found || site.Workspace == places.Workspace) {
			best, found = site, true
		}
	}
	return best, found
}

// site describes the console of this server.
func (a *App) site() console.Site {
	address := *a.options.HTTP.address()
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	own := a.options.HTTP.scheme() + "://" + address.String()
	site := console.Site{URL: cmp.Or(a.options.PublicURL, own), Scope: a.instance, Workspace: a.places.Workspace}
	if a.options.isTeam() {
		site.Scope = console.TeamScope
	}
	return site
}

// mountConsole serves the console at /, and lets toolgate console find it.
func (a *App) mountConsole(routes *http.ServeMux, gate *auth.Gate) {
	site := a.site()
	if withdraw, err := console.Announce(a.places.StateDir, a.instance, site); err != nil {
		a.log.Warn("toolgate console will not find this server", "error", err)
	} else {
		a.onClose(withdraw)
	}
	projects := &consoleProjects{app: a, others: map[string]*App{}}
	options := console.Options{
		Store: a.store, Approvals: NewDesk(a.places, a.store, a.Audit), Audit: a.Audit, Undo: a.undo, Log: a.log,
		URL: site.URL, Scope: site.Scope, Admit: gate.Admit, RuleFamily: a.ruleFamily,
		Workspace: site.Workspace, UserState: projects.userState, Activity: a.activity,
	}
	a.accounts.mountLogin(routes, gate, &options)
	routes.Handle("/", console.New(options))
}

func (a *App) ruleFamily(name string) tool.RuleFamily {
	for _, builtin := range a.tools.all {
		if builtin.IsNamed(name) {
			return builtin.Rules
		}
	}
	return ""
}

// ServeConsole serves the console alone, over the state that stdio servers share. It starts no upstream until asked to.
// ready is called once people can come.
func (a *App) ServeConsole(ctx context.Context, ready func(*store.Store, console.Site) error) error {
	a.WatchSettings()
	routes := http.NewServeMux()
	a.mountConsole(routes, &auth.Gate{Loopback: true})
	if err := ready(a.store, a.site()); err != nil {
		return err
	}
	return a.server.Listen(ctx, a.options.HTTP.Listener, routes, time.Second)
}

func (a *App) artifactTool() *tool.Tool {
	return artifact.Tool(func(ctx context.Context, owner *tool.Account, path, title, page string) (string, error) {
		address, err := console.Artifacts{Store: a.store}.Publish(ctx, owner.Name, path, title, page)
		if url := a.consoleURL(); url != "" {
			return "Once in the console, the user can open " + url + address, err
		}
		return "The user can run `toolgate console" + a.options.StateFlag + "` and open it under Artifacts.", err
	})
}

// consoleURL is that of this server's console, or else of another that runs, or "".
func (a *App) consoleURL() string {
	if a.options.HTTP != nil {
		return a.site().URL
	}
	running, _ := FindSite(a.places, false)
	return running.URL
}
