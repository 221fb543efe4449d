package console

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/undo"
)

// The tools of the audit lines for what a person does to a conversation.
const (
	undoTool     = "console:undo"
	redoTool     = "console:bring-back"
	takeBackTool = "console:take-back"
)

// A page of its own shows so much of a diff.
const (
	diffFiles = 200
	diffLines = 5000
)

type diffPage struct {
	*conversation
	Changes []undo.Change
	Diff    diffView
	// Rewinds is set if the changes are one and all that came after it, and Redoes if they are a restore.
	Rewinds, Redoes bool
	// IsPartial is set if all of the conversation was asked for, and its earliest changes are no longer kept.
	IsPartial bool
	// Obstacle says why they cannot be taken back. Replaced and Skipped are the files that doing so all the same would overwrite, and leave.
	Obstacle          string
	Replaced, Skipped []string
}

// Version stands for all that the page has said would happen.
func (p diffPage) Version() string {
	parts := slices.Concat(p.Replaced, []string{""}, p.Skipped)
	for _, change := range p.Changes {
		parts = append(parts, change.ID, strconv.Itoa(change.Steps))
	}
	return rawjson.Digest(parts...)
}

// chooseChanges reads which the page is about: one, one and all later ones, or else all.
func (c *console) chooseChanges(v *visit, h history) (page diffPage, err error) {
	v.Back = "/conversations/" + url.PathEscape(h.ID)
	choice := undo.Choice{To: v.field("rewind"), Partial: true}
	if id := v.field("change"); id != "" {
		choice.IDs = []string{id}
	}
	if choice.IsZero() {
		choice.Conversation = h.ID
	}
	page = diffPage{conversation: h.conversation, Rewinds: choice.To != ""}
	page.Changes, err = c.Undo.Choose(h.own, choice)
	if err != nil {
		v.status = http.StatusConflict
		return page, fmt.Errorf("%w: it may have been undone already, or be too old to be kept", err)
	}
	choice.Partial = false
	_, err = c.Undo.Choose(h.own, choice)
	page.IsPartial = err != nil
	page.Redoes = page.Changes[0].IsUndo()
	diffs, err := undo.Diff(h.all, page.Changes, nil)
	page.Diff = viewOf(diffs, diffFiles, diffLines)
	return page, err
}

func (c *console) showDiff(v *visit) error {
	h, err := c.loadHistory(v)
	if err != nil {
		return err
	}
	page, err := c.chooseChanges(v, h)
	if err != nil {
		return err
	}
	return v.show("diff", "Changes by "+h.Title(v.Team), page)
}

// planUndo tries the restore on a model of the files.
func (c *console) planUndo(v *visit) (diffPage, error) {
	h, err := c.loadHistory(v)
	if err != nil {
		return diffPage{}, err
	}
	page, err := c.chooseChanges(v, h)
	if err != nil {
		return page, err
	}
	plan, err := undo.NewPlan(page.Changes, undo.Options{Force: true})
	if err != nil {
		page.Obstacle = err.Error()
		return page, nil
	}
	page.notePlan(plan)
	return page, nil
}

func (p *diffPage) notePlan(plan *undo.Plan) {
	named := func(paths []string) (names []string) {
		for _, path := range paths {
			names = append(names, strings.TrimPrefix(path, p.Changes[0].Workspace+string(filepath.Separator)))
		}
		slices.Sort(names)
		return slices.Compact(names)
	}
	p.Replaced, p.Skipped = named(plan.Replaced), named(plan.Skipped)
}

func (c *console) previewUndo(v *visit) error {
	page, err := c.planUndo(v)
	switch {
	case err != nil:
		return err
	case page.Redoes:
		return v.show("undo", "Bring back", page)
	case page.Rewinds:
		return v.show("undo", "Rewind", page)
	}
	return v.show("undo", "Undo", page)
}

var errOutdatedPreview = errors.New("more has changed since that preview, so nothing was restored; look at it again")

// undo restores what the preview showed, or nothing.
func (c *console) undo(v *visit) error {
	page, err := c.planUndo(v)
	if err != nil {
		return err
	}
	asPreviewed := func(plan *undo.Plan) error {
		page.notePlan(plan)
		if page.Version() != v.field("version") {
			return errOutdatedPreview
		}
		return nil
	}
	workspace := page.Changes[0].Workspace
	record := &audit.Record{ID: newRecordID(), Time: time.Now(), Conversation: page.ID, Client: page.Client, Workspace: workspace, Tool: undoTool}
	origin := undo.Origin{Workspace: workspace, Tool: "console", Call: record.ID}
	restored, err := c.Undo.Restore(origin, page.Changes, undo.Options{Force: true, Check: asPreviewed})
	if err != nil {
		v.status = http.StatusConflict
		return err
	}
	var undone []string
	for _, change := range restored.Changes {
		undone = append(undone, change.Describe())
	}
	if page.Redoes {
		record.Tool, undone = redoTool, []string{"the changes that had been undone"}
	}
	if err := errors.Join(c.record(v, record, strings.Join(undone, "; ")), c.Undo.Announce(restored)); err != nil {
		return err
	}
	if page.Redoes {
		return c.finish(v, v.Back, notice{Text: "The changes are back."})
	}
	text := "Took back " + count(len(undone), "change") + "."
	if !page.Ended {
		text += " The agent is told when it next uses a file or runs a command."
	}
	return c.finish(v, v.Back, notice{Text: text})
}

func newRecordID() string { return "console_" + strings.ToLower(rand.Text()[:12]) }

// record writes the audit line for something that the visitor has done.
func (c *console) record(v *visit, record *audit.Record, what string) error {
	record.Account, record.Outcome = v.Person.Name, audit.OK
	record.Input = rawjson.Object{}.AddText("call", what).Bytes()
	if err := c.Audit.Finish(record); err != nil {
		return fmt.Errorf("it is done, but is not in the audit log: %w", err)
	}
	return nil
}
