package console

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	cardsPerPage = 50
	// linesPerCard is as much as is shown among other cards. A longer call is allowed on its own page, which has all of it.
	linesPerCard = 40
)

// queue is the oldest approvals that wait, and the number of those behind them.
type queue struct {
	Cards []card
	More  int
}

// card is an approval as one person sees it.
type card struct {
	*approval.Approval
	excerpt
	// Answerable is set if it is the person's to answer, and IsOwn if their agent asks.
	Answerable, IsOwn bool
	// Caution names the refused calls that its rules would cover.
	Caution string
}

// IsWhole reports whether the card shows all that would run.
func (c card) IsWhole() bool { return c.More == 0 && c.Omitted == 0 }

// Outcome says how the approval was answered.
func (c card) Outcome() string { return outcomeOf(c.Approval) }

func outcomeOf(a *approval.Approval) string {
	switch {
	case a.Verdict == approval.Denied && a.Note != "":
		return "Denied by " + a.AnsweredBy + ": " + termtext.Safe(a.Note)
	case a.Verdict == approval.Denied:
		return "Denied by " + a.AnsweredBy + "."
	case a.Verdict == approval.Once:
		return "Allowed once by " + a.AnsweredBy + "."
	case a.RulesHoldSecret:
		return fmt.Sprintf("Allowed by %s (%s).", a.AnsweredBy, a.Verdict)
	}
	return "Allowed by " + a.AnsweredBy + ": " + termtext.Safe(a.Grants(a.Verdict)) + "."
}

func (v *visit) owns(a *approval.Approval) bool { return !v.Team || a.Account == v.Person.Name }

func (v *visit) canAnswer(a *approval.Approval) bool {
	return a.AnswerableBy(v.Person) || v.owns(a) && a.Approvers == nil
}

func (v *visit) canSee(a *approval.Approval) bool { return v.owns(a) || v.canAnswer(a) }

func (c *console) loadWaiting(v *visit) error {
	return c.Approvals.Concerning(v.ctx, v.owner(), func(a *approval.Approval) {
		if v.canSee(a) {
			v.Waiting = append(v.Waiting, a)
		}
	})
}

func (c *console) queueOf(v *visit, waiting []*approval.Approval) (q queue, err error) {
	if len(waiting) == 0 {
		return q, nil
	}
	refusals, err := c.Approvals.Refusals(v.ctx, v.owner())
	shown := min(len(waiting), cardsPerPage)
	for _, a := range waiting[:shown] {
		q.Cards = append(q.Cards, card{a, startOf(c.previewLines(a), linesPerCard), v.canAnswer(a), v.owns(a), a.Caution(refusals)})
	}
	q.More = len(waiting) - shown
	return q, err
}

func (c *console) listApprovals(v *visit) error {
	waiting, err := c.queueOf(v, v.Waiting)
	if err != nil {
		return err
	}
	return v.show("approvals", "Approvals", waiting)
}

// findApproval returns the one in the page's address, waiting or answered.
func (c *console) findApproval(v *visit) (*approval.Approval, error) {
	id := v.req.PathValue("id")
	answered, err := c.Approvals.Answered(v.ctx, id)
	if err != nil {
		return nil, err
	}
	if a := answered[id]; a != nil && v.canSee(a) {
		return a, nil
	}
	if i := slices.IndexFunc(v.Waiting, func(a *approval.Approval) bool { return a.ID == id }); i >= 0 {
		return v.Waiting[i], nil
	}
	v.status = http.StatusNotFound
	return nil, errors.New("this call does not wait for you: it has expired, or is someone else's to answer")
}

// showApproval shows all of one call, or its answer. No other card is on the page, so a second click hits nothing.
func (c *console) showApproval(v *visit) error {
	a, err := c.findApproval(v)
	if err != nil {
		return err
	}
	if a.Verdict != approval.Pending {
		return v.show("answered", "Answered", card{Approval: a, IsOwn: v.owns(a)})
	}
	if err := c.Approvals.WholePreview(v.ctx, a); err != nil {
		return err
	}
	one, err := c.queueOf(v, []*approval.Approval{a})
	if err != nil {
		return err
	}
	one.Cards[0].excerpt = excerpt{Lines: c.previewLines(a)}
	return v.show("approval", "Approval", one.Cards[0])
}

func (c *console) answer(v *visit) error {
	id := v.req.PathValue("id")
	answer := approval.Answer{Verdict: approval.Verdict(v.field("verdict")), Note: v.field("note")}
	if answer.Verdict != approval.Once && answer.Verdict != approval.Denied && !answer.Verdict.IsLasting() {
		return errors.New("the answer must be once, session, edits, always or denied")
	}
	err := c.checkCaution(v, answer.Verdict)
	switch {
	case err != nil:
	case v.Team:
		err = c.Approvals.AnswerAs(v.ctx, id, answer, v.Person)
	default:
		err = c.Approvals.Answer(v.ctx, id, answer, v.Person.Name)
	}
	if errors.Is(err, approval.ErrNotPending) {
		err = c.compareWithEarlier(v, answer.Verdict)
	}
	if err != nil {
		v.status = http.StatusConflict
		return err
	}
	if v.Team && answer.Verdict == approval.Always {
		c.Changed(v.Person.Name)
	}
	return v.redirect("/approvals/" + id)
}

// checkCaution refuses a rule from a page that did not say which refused calls it covers.
func (c *console) checkCaution(v *visit, verdict approval.Verdict) error {
	i := slices.IndexFunc(v.Waiting, func(a *approval.Approval) bool { return a.ID == v.req.PathValue("id") })
	if i < 0 || !verdict.IsLasting() {
		return nil
	}
	refusals, err := c.Approvals.Refusals(v.ctx, v.owner())
	if err != nil {
		return err
	}
	if caution := v.Waiting[i].Caution(refusals); caution != "" && v.field("cautioned") == "" {
		return fmt.Errorf("%s Nothing was allowed: answer again if you mean that", caution)
	}
	return nil
}

// compareWithEarlier returns nil if the approval already has the answer that was meant.
func (c *console) compareWithEarlier(v *visit, meant approval.Verdict) error {
	a, err := c.findApproval(v)
	switch {
	case err != nil:
		return err
	case a.Verdict == meant:
		return nil
	case a.Verdict == approval.Pending:
		return approval.ErrNotPending
	}
	return fmt.Errorf("this call already had an answer, which stands. %s", outcomeOf(a))
}

// pulse is what every open page is told, again and again.
type pulse struct {
	// Waiting has a line for each approval, by id, and Ended one for each that the page shows and that no longer waits.
	Waiting map[string]string `json:"waiting"`
	Ended   map[string]string `json:"ended"`
}

// watch notes that the person has a page open, so that calls wait for them.
func (c *console) watch(v *visit) error {
	watcher := &tool.Account{Name: v.owner(), Groups: v.Person.Groups}
	if err := c.Approvals.Watch(v.ctx, watcherID(v), watcher); err != nil {
		return err
	}
	news := pulse{map[string]string{}, map[string]string{}}
	for _, a := range v.Waiting {
		news.Waiting[a.ID] = fmt.Sprintf("%s: %s %s", clientName(a.Client), a.Tool, a.Summary)
	}
	gone := slices.DeleteFunc(v.req.Form["shown"], func(id string) bool { return news.Waiting[id] != "" })
	answered, err := c.Approvals.Answered(v.ctx, gone...)
	if err != nil {
		return err
	}
	for _, id := range gone {
		news.Ended[id] = "It no longer waits, and had no answer."
		if a := answered[id]; a != nil && v.canSee(a) {
			news.Ended[id] = outcomeOf(a)
		}
	}
	v.w.Header().Set("Content-Type", "application/json")
	_, _ = v.w.Write(tool.JSON(news)) // it fails only if the browser has gone
	return nil
}

func watcherID(v *visit) string { return rawjson.Digest("watcher", sessionSecret(v)) }
