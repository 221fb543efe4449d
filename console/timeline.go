package console

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/undo"
)

// A timeline shows so much of so many changes. The rest is a click away.
const (
	inlineChanges = 15
	inlineFiles   = 3
	inlineLines   = 16
)

// history is one of the visitor's conversations, with a page of its calls and what it has changed.
type history struct {
	*conversation
	calls []call
	older string
	// all are the changes of its project, and own those that are its own, newest first.
	all, own []undo.Change
}

// loadHistory finds the conversation in the page's address.
func (c *console) loadHistory(v *visit) (h history, err error) {
	id, activity := v.req.PathValue("id"), c.Activity(v.Person)
	filter := audit.Filter{Account: v.owner(), Conversation: id}
	_, filter.Before, err = v.period()
	if err != nil {
		return h, err
	}
	h.calls, h.older, err = c.pageOfCalls(v, filter)
	if err != nil {
		return h, err
	}
	var records []*audit.Record
	for _, one := range slices.Backward(h.calls) {
		records = append(records, one.Record)
	}
	known := summarize(records, activity, v.ownWaiting())
	i := slices.IndexFunc(known, func(one *conversation) bool { return one.ID == id })
	if i < 0 {
		v.status = http.StatusNotFound
		return h, errors.New("you have no such conversation, or its calls are no longer in the audit log")
	}
	h.conversation = known[i]
	if !v.Team {
		v.Project = h.Project
	}
	return h, c.loadChanges(&h)
}

// loadChanges looks in the main work tree too, since a conversation that was last seen in a linked one began there.
func (c *console) loadChanges(h *history) (err error) {
	if h.Project == "" {
		return nil
	}
	projects := []string{h.Project}
	if repository, found := gitrepo.Find(h.Project); found {
		projects = append(projects, filepath.Dir(repository.CommonDir))
	}
	for _, project := range slices.Compact(projects) {
		h.all, err = c.Undo.List(project)
		h.own = slices.DeleteFunc(slices.Clone(h.all), func(change undo.Change) bool { return !change.BelongsTo(h.ID) })
		if err != nil || len(h.own) > 0 {
			break
		}
	}
	return err
}

// step is an entry of a timeline: a call, with what it met and changed, or else a change that no call made.
type step struct {
	Call  *call
	Met   []call
	Hosts []string
	// Note is what a person said with their answer.
	Note    string
	Changes []changeView
	// IsUndone is set once all that the call changed has been taken back.
	IsUndone bool
	time     time.Time
}

// Description is what the model said that the call was for.
func (s step) Description() string { return rawjson.Text(s.Call.Input, "description") }

// newStep counts the address that a fetch was given among the hosts that it reached.
func newStep(one call) *step {
	s := &step{Call: &one, time: one.Time}
	address, err := url.Parse(rawjson.Text(one.Input, "url"))
	if err == nil && address.Host != "" && one.Outcome == audit.OK {
		s.Hosts = []string{address.Host}
	}
	return s
}

// meet adds what the call came to as it ran. A connection that nobody was asked about is only listed.
func (s *step) meet(met call) {
	isReached := met.Hosts != nil && met.Outcome == audit.OK
	if isReached {
		s.Hosts = slices.Compact(slices.Sorted(slices.Values(append(s.Hosts, met.Hosts...))))
	}
	if !isReached || met.Answer != "" {
		s.Met = append(s.Met, met)
	}
}

type changeView struct {
	undo.Change
	// Diff is nil for a change that is too far down the page to be worked out.
	Diff *diffView
}

type timelinePage struct {
	*conversation
	Queue  queue
	Steps  []*step
	Grants []approval.Grant
	// Changes counts those that have not been undone.
	Changes int
	Older   string
}

func (c *console) showConversation(v *visit) error {
	h, err := c.loadHistory(v)
	if err != nil {
		return err
	}
	page := timelinePage{conversation: h.conversation, Steps: h.steps(v.field("before") == ""), Older: h.older}
	for _, change := range h.own {
		if !change.IsUndo() {
			page.Changes++
		}
	}
	page.Queue, err = c.queueOf(v, h.Waiting)
	if err != nil {
		return err
	}
	if !h.Ended {
		page.Grants, err = c.Approvals.Grants(v.ctx, v.owner(), h.ID)
		if err != nil {
			return err
		}
	}
	return v.show("conversation", h.Title(v.Team), page)
}

// steps are newest first.
func (h history) steps(isNewestPage bool) (steps []*step) {
	byCall, asked := map[string]*step{}, map[string]*step{}
	for _, one := range slices.Backward(h.calls) {
		if caller := asked[one.Approval]; caller != nil && one.Tool == audit.AnswerTool {
			caller.Note = rawjson.Text(one.Input, "note")
			continue
		}
		if outer := byCall[one.During]; outer != nil {
			outer.meet(one)
			asked[one.Approval] = outer
			continue
		}
		byCall[one.ID] = newStep(one)
		asked[one.Approval] = byCall[one.ID]
		steps = append(steps, byCall[one.ID])
	}
	diffs := 0
	for _, change := range h.own {
		owner := byCall[change.Call]
		if owner == nil && !h.spans(change.Time, isNewestPage) {
			continue
		}
		if owner == nil {
			owner = &step{time: change.Time}
			steps = append(steps, owner)
		}
		view := changeView{Change: change}
		if diffs < inlineChanges && !change.Running {
			diffs++
			// Its own page says why a change cannot be shown.
			if files, err := undo.Diff(h.all, []undo.Change{change}, nil); err == nil {
				view.Diff = new(viewOf(files, inlineFiles, inlineLines))
			}
		}
		owner.Changes = append(owner.Changes, view)
	}
	h.markUndone(byCall)
	slices.SortStableFunc(steps, func(a, b *step) int { return b.time.Compare(a.time) })
	return steps
}

func (h history) markUndone(byCall map[string]*step) {
	for _, change := range h.all {
		for _, id := range change.UndoneCalls {
			if undone := byCall[id]; undone != nil && change.IsUndo() {
				undone.IsUndone = len(undone.Changes) == 0
			}
		}
	}
}

// spans reports whether a time falls on this page of calls.
func (h history) spans(at time.Time, isNewestPage bool) bool {
	if len(h.calls) == 0 {
		return isNewestPage
	}
	isTooNew := !isNewestPage && at.After(h.calls[0].Time)
	isTooOld := h.older != "" && at.Before(h.calls[len(h.calls)-1].Time)
	return !isTooNew && !isTooOld
}

func (c *console) takeBackGrant(v *visit) error {
	id := v.req.PathValue("id")
	v.Back = "/conversations/" + url.PathEscape(id)
	grants, err := c.Approvals.Grants(v.ctx, v.owner(), id)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(grants, func(g approval.Grant) bool { return g.ID == v.field("grant") })
	if i < 0 {
		return c.finish(v, v.Back, notice{Text: "The conversation no longer has that grant."})
	}
	if err := c.Approvals.TakeBack(v.ctx, id, grants[i]); err != nil {
		return err
	}
	what := cmp.Or(grants[i].Rule, grants[i].Summary)
	if err := c.record(v, &audit.Record{ID: newRecordID(), Time: time.Now(), Conversation: id, Tool: takeBackTool}, what); err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{Text: "Taken back: " + what + ". Such a call asks again."})
}
