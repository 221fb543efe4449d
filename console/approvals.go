package console

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// The page is fetched again and again, so it takes no more cards once it has so many, or so much of previews.
const (
	cardsPerPage        = 50
	previewBytesPerPage = 256 << 10
)

// queue is the oldest approvals that wait, and the number of those behind them.
type queue struct {
	Cards []card
	More  int
	size  int
}

func (q *queue) add(c card) {
	if len(q.Cards) == cardsPerPage || q.size >= previewBytesPerPage {
		q.More++
		return
	}
	q.Cards, q.size = append(q.Cards, c), q.size+len(c.Preview)
}

// card is an approval as one person sees it.
type card struct {
	*approval.Approval
	Answerable bool
	editsFile  bool
}

// previewLine is a line of a command or diff, and the class that colours it.
type previewLine struct{ Class, Text string }

// Lines is the preview, with a diff's file named from the workspace.
func (c card) Lines() (lines []previewLine) {
	preview, inDiff := c.Preview, false
	if c.editsFile {
		for _, header := range []string{"--- ", "\n+++ "} {
			before, after, found := strings.Cut(preview, header+c.Workspace+"/")
			if found && !strings.Contains(before, "\n") {
				preview = before + header + after
			}
		}
	}
	for text := range strings.SplitSeq(termtext.Safe(strings.TrimRight(preview, "\n")), "\n") {
		line := previewLine{Text: text}
		switch {
		case strings.HasPrefix(text, "@@ "):
			line.Class, inDiff = "hunk", true
		case inDiff && strings.HasPrefix(text, "+"):
			line.Class = "added"
		case inDiff && strings.HasPrefix(text, "-"):
			line.Class = "removed"
		}
		lines = append(lines, line)
	}
	return lines
}

func (c *console) listApprovals(v *visit) error {
	var waiting queue
	only := v.req.PathValue("id")
	err := c.Approvals.Concerning(v.ctx, v.owner(), func(a *approval.Approval) {
		isOwn := !v.Team || a.Account == v.Person.Name
		answerable := a.AnswerableBy(v.Person) || isOwn && a.Approvers == nil
		wanted := only == "" || only == a.ID
		if wanted && (isOwn || answerable) {
			waiting.add(card{Approval: a, Answerable: answerable, editsFile: c.RuleFamily(a.Tool) == tool.EditRules})
		}
	})
	if err != nil {
		return err
	}
	if only != "" && waiting.Cards == nil {
		v.status = http.StatusNotFound
		return errors.New("this call does not wait for you: it has been answered, has expired, or is someone else's to answer")
	}
	return v.show("approvals", "Approvals", waiting)
}

func (c *console) answer(v *visit) (err error) {
	id, verdict := v.req.PathValue("id"), approval.Verdict(v.field("verdict"))
	switch {
	case !slices.Contains([]approval.Verdict{approval.Once, approval.Session, approval.Edits, approval.Always, approval.Denied}, verdict):
		return errors.New("the answer must be once, session, edits, always or denied")
	case v.Team:
		err = c.Approvals.AnswerAs(v.ctx, id, approval.Answer{Verdict: verdict}, v.Person)
	default:
		err = c.Approvals.Answer(v.ctx, id, approval.Answer{Verdict: verdict}, v.Person.Name)
	}
	if err != nil {
		v.status = http.StatusConflict
		return err
	}
	return v.redirect(home)
}
