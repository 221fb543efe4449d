package console

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/gitrepo"
)

const (
	// recentCalls is how far back in the audit log one page looks for conversations.
	recentCalls = 1000
	// reportLag is how long a process may take to report a new conversation.
	reportLag = 3 * time.Second
	// quietAfter is when a conversation of which nothing more is known counts as an earlier one, and lostAfter when it does with a call still running.
	quietAfter = 30 * time.Minute
	lostAfter  = 2 * time.Hour
)

// Activity is what running processes say of a person's conversations.
type Activity struct {
	Conversations []LiveConversation
	// IsComplete is set if any other conversation has ended. It is not where other machines may hold some.
	IsComplete bool
}

// LiveConversation is one that has not ended.
type LiveConversation struct {
	ID        string `json:"id"`
	Client    string `json:"client,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	// Root is the workspace, or the worktree that it has entered.
	Root    string    `json:"root,omitempty"`
	Started time.Time `json:"started"`
	// Problem says why its process could not reload the settings.
	Problem string `json:"-"`
}

func (a Activity) find(id string) *LiveConversation {
	if i := slices.IndexFunc(a.Conversations, func(c LiveConversation) bool { return c.ID == id }); i >= 0 {
		return &a.Conversations[i]
	}
	return nil
}

// hasEnded reports whether a call's conversation is known to be over. A record with no client is from a version that reports nothing.
func (a Activity) hasEnded(r *audit.Record) bool {
	return a.IsComplete && r.Client != "" && a.find(r.TopConversation()) == nil && time.Since(r.Time) > reportLag
}

// conversation is one agent, as the list shows it.
type conversation struct {
	ID, Client    string
	Project, Root string
	Problem       string
	// Latest is its last call, if one is known, and Running those that have not finished.
	Latest  *call
	Running []call
	Waiting []*approval.Approval
	// Active is when it last did anything.
	Active        time.Time
	isLive, Ended bool
}

// Title names its client and project. A team's user has only one project.
func (c *conversation) Title(inTeam bool) string {
	if c.Project == "" || inTeam {
		return clientName(c.Client)
	}
	return clientName(c.Client) + " in " + filepath.Base(c.Project)
}

// State is a word for what it is doing.
func (c *conversation) State() string {
	switch {
	case len(c.Waiting) > 0:
		return statusWaiting
	case c.Ended:
		return "ended"
	case len(c.Running) > 0:
		return string(audit.Running)
	}
	return "idle"
}

func (c *conversation) isCurrent() bool {
	quiet := time.Since(c.Active)
	mayGoOn := !c.Ended && (quiet < quietAfter || len(c.Running) > 0 && quiet < lostAfter)
	return c.isLive || len(c.Waiting) > 0 || mayGoOn
}

// Branch is the one that it is on. For an earlier conversation that is not known.
func (c *conversation) Branch() string {
	if c.Root == "" || !c.isCurrent() {
		return ""
	}
	repository, found := gitrepo.Find(c.Root)
	if !found {
		return ""
	}
	return repository.Branch()
}

// summarize gathers what the records, which come oldest first, the processes and the approvals say of each conversation. The newest comes first.
func summarize(records []*audit.Record, activity Activity, waiting []*approval.Approval) []*conversation {
	var all []*conversation
	byID := map[string]*conversation{}
	note := func(id, client, project string, at time.Time) *conversation {
		if byID[id] == nil {
			byID[id] = &conversation{ID: id, Project: project, Root: project}
			all = append(all, byID[id])
		}
		c := byID[id]
		c.Client = cmp.Or(c.Client, client)
		if at.After(c.Active) {
			c.Active = at
		}
		return c
	}
	for _, r := range records {
		if r.Conversation == "" || r.During != "" || slices.Contains([]string{audit.AnswerTool, undoTool, redoTool, takeBackTool}, r.Tool) {
			continue
		}
		c := note(r.TopConversation(), r.Client, r.Workspace, r.Time)
		c.Latest, c.Ended = &call{Record: r}, activity.hasEnded(r)
		if r.Parent == "" {
			c.Root = r.Workspace
		}
		if r.Outcome == audit.Running {
			c.Running = append(c.Running, *c.Latest)
		}
	}
	for _, a := range waiting {
		if a.Conversation != "" {
			c := note(a.Conversation, a.Client, a.Workspace, a.Created)
			c.Waiting = append(c.Waiting, a)
		}
	}
	for _, live := range activity.Conversations {
		c := note(live.ID, live.Client, live.Workspace, live.Started)
		c.Project, c.Root, c.Problem, c.isLive = live.Workspace, live.Root, live.Problem, true
	}
	slices.SortStableFunc(all, func(a, b *conversation) int { return b.Active.Compare(a.Active) })
	return all
}

type conversationsPage struct {
	Current, Earlier []*conversation
	// Others counts the approvals that are in none of the conversations.
	Others int
	Older  string
}

func (v *visit) ownWaiting() []*approval.Approval {
	return slices.DeleteFunc(slices.Clone(v.Waiting), func(a *approval.Approval) bool { return !v.owns(a) })
}

func (c *console) listConversations(v *visit) error {
	const maxEarlier = 30
	_, before, err := v.period()
	if err != nil {
		return err
	}
	records, err := c.Audit.Query(v.ctx, audit.Filter{Account: v.owner(), Before: before}, recentCalls)
	if err != nil {
		return err
	}
	page := conversationsPage{Others: len(v.Waiting)}
	for _, one := range summarize(records, c.Activity(v.Person), v.ownWaiting()) {
		page.Others -= len(one.Waiting)
		if !one.isCurrent() {
			page.Earlier = append(page.Earlier, one)
		} else if before.IsZero() {
			page.Current = append(page.Current, one)
		}
	}
	// They keep their places however they take turns, so that none moves under the pointer.
	slices.SortFunc(page.Current, func(a, b *conversation) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Client, b.Client), cmp.Compare(a.ID, b.ID))
	})
	switch {
	case len(page.Earlier) > maxEarlier:
		page.Earlier = page.Earlier[:maxEarlier]
		page.Older = page.Earlier[maxEarlier-1].Active.UTC().Format(time.RFC3339Nano)
	case len(records) == recentCalls:
		page.Older = records[0].Time.UTC().Format(time.RFC3339Nano)
	}
	return v.show("conversations", "Conversations", page)
}
