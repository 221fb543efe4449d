package app

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream/login"
)

// consoleProjects gives the console each person's state, for a single user in any of their projects.
type consoleProjects struct {
	app    *App
	prober login.Prober

	mu sync.Mutex // guards others
	// others holds a program for each other project, by its workspace and flags. None starts a server until it is checked.
	others map[string]*App
}

func (p *consoleProjects) userState(_ context.Context, person *tool.Account, project string) (console.UserState, error) {
	a := p.app
	agents := slices.DeleteFunc(a.otherReports(), func(r report) bool { return r.Workspace != project })
	hasOwnFlags := a.options.Purpose == Lasting || !reflect.ValueOf(a.options.Flags).IsZero()
	isOwn := project == a.Owner.Account().Workspace && (hasOwnFlags || len(agents) == 0)
	if !a.options.isTeam() && !isOwn {
		var flags config.Flags
		if len(agents) > 0 {
			flags = agents[len(agents)-1].Flags
		}
		var err error
		a, err = p.open(project, flags)
		if err != nil {
			return nil, err
		}
	}
	_, err := a.Rules(person) // brings it up to date
	return consoleUser{a.userOf(person), &p.prober, agents}, err
}

func (p *consoleProjects) open(workspace string, flags config.Flags) (*App, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := rawjson.Digest(workspace, string(tool.JSON(flags)))
	if other := p.others[key]; other != nil {
		_ = other.settings.reloader.Reload() // the page shows what is broken
		return other, nil
	}
	options := p.app.options
	options.Purpose, options.HTTP, options.Flags, options.Places.Workspace = OneShot, nil, flags, workspace
	other, err := Open(options)
	if err != nil {
		return nil, fmt.Errorf("the settings cannot be loaded: %w", err)
	}
	p.app.onClose(other.Close)
	p.others[key] = other
	return other, nil
}

// NewDesk returns where answers from the console or a terminal are taken. It reads no settings, so it works while they are broken.
func NewDesk(places config.Places, database *store.Store, log *audit.Log) approval.Desk {
	save := func(ctx context.Context, answered *approval.Approval) error {
		if answered.SavedIn == teamRulesName {
			return team.NewDirectory(database).SaveRules(ctx, answered.Account, answered.Rules)
		}
		project := places
		project.Workspace = answered.Workspace
		return answered.Save(func(addition config.Addition) error { return config.Save(project, addition) })
	}
	return approval.Desk{Store: approval.NewStore(database), Audit: log, Save: save}
}
