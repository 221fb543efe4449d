package app

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/internal/announce"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

const (
	reportVersion = 1
	reportsFolder = "processes"
	// reportDelay spares a single call the writing of a report.
	reportDelay    = 200 * time.Millisecond
	reportInterval = time.Second
)

// report is what a single user's process tells the console of itself.
type report struct {
	Version   int          `json:"version"`
	Instance  string       `json:"instance"`
	Workspace string       `json:"workspace"`
	Flags     config.Flags `json:"flags"`
	// Problem says why the settings could not be reloaded.
	Problem       string                     `json:"problem,omitempty"`
	Servers       []upstream.ServerHealth    `json:"servers,omitempty"`
	Conversations []console.LiveConversation `json:"conversations,omitempty"`
}

// startReporting keeps the process's report current, apart from any call, from its first conversation on.
func (a *App) startReporting() {
	if a.options.isTeam() {
		return
	}
	a.reporting.Do(func() {
		ctx, stop := context.WithCancel(a.lifetime)
		var running sync.WaitGroup
		running.Go(func() {
			if err := a.keepReporting(ctx); err != nil {
				a.log.Debug("the console will not see this process", "error", err)
			}
		})
		a.onClose(func() {
			stop()
			running.Wait()
		})
	})
}

func (a *App) keepReporting(ctx context.Context) error {
	if pause.For(ctx, reportDelay) != nil {
		return nil
	}
	post, err := announce.Open(a.statePath(reportsFolder), a.instance)
	if err != nil {
		return err
	}
	defer post.Withdraw()
	var written []byte
	for ctx.Err() == nil {
		if server := post.Receive(); server != "" {
			go func() { _, _ = a.Owner.Servers.Statuses(ctx, true, server) }() // the next report has the outcome
		}
		current := tool.JSON(a.ownReport())
		if !bytes.Equal(current, written) && post.Write(current) == nil {
			written = current
		}
		_ = pause.For(ctx, reportInterval) // the loop's condition sees why it ended
	}
	return nil
}

func (a *App) ownReport() report {
	own := report{
		Version: reportVersion, Instance: a.instance, Workspace: a.Owner.Account().Workspace, Flags: withAbsolutePaths(a.options.Flags),
		Servers: a.Owner.Servers.Healths(), Conversations: a.liveConversations(""),
	}
	if err := a.settings.reloader.Broken(); err != nil {
		own.Problem = err.Error()
	}
	return own
}

// liveConversations lists an account's in this process. An account of "" means everyone.
func (a *App) liveConversations(account string) (live []console.LiveConversation) {
	for _, c := range a.Gateway.Conversations() {
		if account == "" || account == c.Account.Name {
			live = append(live, console.LiveConversation{ID: c.ID, Client: c.Client, Workspace: c.Account.Workspace, Root: c.Root(), Started: c.Started})
		}
	}
	return live
}

// withAbsolutePaths makes flags mean the same in another process.
func withAbsolutePaths(flags config.Flags) config.Flags {
	for _, names := range []*[]string{&flags.Settings, &flags.MCPConfigs} {
		*names = slices.Clone(*names)
		for i, name := range *names {
			path, err := filepath.Abs(name)
			if err == nil && !strings.ContainsAny(name, "{~") {
				(*names)[i] = path
			}
		}
	}
	return flags
}

// otherReports are those of the user's other processes that have a conversation, the one that began last at the end.
func (a *App) otherReports() []report {
	if a.options.isTeam() {
		return nil
	}
	reports := slices.DeleteFunc(announce.List[report](a.statePath(reportsFolder)), func(r report) bool {
		return r.Version != reportVersion || r.Instance == a.instance || r.Conversations == nil
	})
	slices.SortFunc(reports, func(a, b report) int { return a.Conversations[0].Started.Compare(b.Conversations[0].Started) })
	return reports
}

// activity implements [console.Options.Activity].
func (a *App) activity(person *tool.Account) console.Activity {
	activity := console.Activity{IsComplete: !a.store.Shared()}
	if a.options.isTeam() {
		activity.Conversations = a.liveConversations(person.Name)
		return activity
	}
	for _, r := range append(a.otherReports(), a.ownReport()) {
		for _, conversation := range r.Conversations {
			conversation.Problem = r.Problem
			activity.Conversations = append(activity.Conversations, conversation)
		}
	}
	return activity
}
