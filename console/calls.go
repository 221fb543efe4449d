package console

import (
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
)

const callsPerPage = 50

// The statuses that say more than a record's outcome.
const (
	statusWaiting = "waiting"
	// statusAsked is searched for to find every call that was sent away to wait for a person.
	statusAsked    = "asked"
	statusApproved = "approved"
	statusDeclined = "declined"
	statusExpired  = "expired"
	statusCutOff   = "cut off"
)

// call is a record, and what has become of it since.
type call struct {
	*audit.Record
	Status string
	// Answered is the answer that came after the call had been sent away.
	Answered *approval.Approval
}

// Key tells the call from the others on a page.
func (c call) Key() string { return c.ID + "-" + strconv.FormatInt(c.Time.UnixMicro(), 36) }

// Title is the tool, or what else the record is.
func (c call) Title() string {
	switch c.Tool {
	case audit.AnswerTool:
		return "Answer"
	case undoTool:
		return "Undo"
	case redoTool:
		return "Brought back"
	case takeBackTool:
		return "Took back"
	}
	return c.Tool
}

// withStatus says of each record what it is now.
func (c *console) withStatus(v *visit, records []*audit.Record) ([]call, error) {
	var asked []string
	for _, r := range records {
		if r.SentAway() {
			asked = append(asked, r.Approval)
		}
	}
	answers, err := c.Approvals.Answered(v.ctx, asked...)
	if err != nil {
		return nil, err
	}
	activity := c.Activity(v.Person)
	calls := make([]call, len(records))
	for i, r := range records {
		one := call{Record: r, Status: string(r.Outcome)}
		verdict := approval.Verdict(r.Answer)
		if r.SentAway() && answers[r.Approval] != nil {
			one.Answered = answers[r.Approval]
			verdict = one.Answered.Verdict
		}
		switch {
		case verdict == approval.Denied:
			one.Status = statusDeclined
		case one.Answered != nil, r.Tool == audit.AnswerTool:
			one.Status = statusApproved
		case r.SentAway():
			one.Status, err = c.unansweredStatus(v, r.Approval)
		case r.Outcome == audit.Running && activity.hasEnded(r):
			one.Status = statusCutOff
		}
		if err != nil {
			return nil, err
		}
		calls[i] = one
	}
	return calls, nil
}

func (c *console) unansweredStatus(v *visit, id string) (string, error) {
	_, err := c.Approvals.Get(v.ctx, id)
	if errors.Is(err, approval.ErrNotPending) {
		return statusExpired, nil
	}
	return statusWaiting, err
}

type callsPage struct {
	Query url.Values
	// Held are the calls that wait without having been sent away, and so have no record yet.
	Held  []*approval.Approval
	Calls []call
	// Older is the address of the next page, if there is one.
	Older string
}

// Outcomes are those that can be searched for.
func (callsPage) Outcomes() []string {
	return []string{statusWaiting, statusAsked, string(audit.Running), string(audit.OK), string(audit.Failed), string(audit.Refused), string(audit.Invalid), string(audit.Cancelled)}
}

// Decisions are those that can be searched for.
func (callsPage) Decisions() []string { return []string{"allow", "ask", "deny"} }

// Export is the query that exports all that the page's search finds.
func (p callsPage) Export(format string) template.URL {
	query := maps.Clone(p.Query)
	query.Del("before")
	query.Set("format", format)
	return template.URL("?" + query.Encode())
}

// HasMoreFilters reports whether any of those that are folded away is set.
func (p callsPage) HasMoreFilters() bool {
	return slices.ContainsFunc([]string{"from", "to", "conversation", "decision", "approver"}, func(name string) bool { return p.Query.Get(name) != "" })
}

func (c *console) listCalls(v *visit) error {
	filter, err := c.callFilter(v)
	if err != nil {
		return err
	}
	page := callsPage{Query: v.req.URL.Query()}
	page.Calls, page.Older, err = c.pageOfCalls(v, filter)
	if err != nil {
		return err
	}
	for _, a := range v.Waiting {
		isListed := slices.ContainsFunc(page.Calls, func(one call) bool { return one.Approval == a.ID })
		if !isListed && filter.Before.IsZero() && filter.Matches(heldRecord(a)) {
			page.Held = append(page.Held, a)
		}
	}
	return v.show("calls", "Calls", page)
}

// heldRecord is what a search sees of a call that has no record yet.
func heldRecord(a *approval.Approval) *audit.Record {
	return &audit.Record{
		Time: a.Created, Account: a.Account, Conversation: a.Conversation, Tool: a.Tool, Effect: a.Summary,
		Decision: "ask", Approval: a.ID, Outcome: audit.Refused,
	}
}

// pageOfCalls returns the latest that pass, newest first, and the address of the page with those before them.
func (c *console) pageOfCalls(v *visit, filter audit.Filter) (calls []call, older string, err error) {
	records, err := c.Audit.Query(v.ctx, filter, callsPerPage)
	if err != nil {
		return nil, "", err
	}
	if len(records) == callsPerPage {
		query := v.req.URL.Query()
		query.Set("before", records[0].Time.UTC().Format(time.RFC3339Nano))
		older = (&url.URL{Path: v.req.URL.Path, RawQuery: query.Encode()}).String()
	}
	slices.Reverse(records)
	calls, err = c.withStatus(v, records)
	return calls, older, err
}

func (c *console) callFilter(v *visit) (filter audit.Filter, err error) {
	filter = audit.Filter{
		Text: v.field("q"), Tool: v.field("tool"), Outcome: v.field("outcome"), Decision: v.field("decision"),
		Conversation: v.field("conversation"), AnsweredBy: v.field("approver"), Account: v.owner(),
	}
	if v.Person.Admin {
		filter.Account = v.field("user")
	}
	switch filter.Outcome {
	case string(audit.Refused):
		filter.Keep = func(r *audit.Record) bool { return !r.SentAway() }
	case statusAsked:
		filter.Outcome, filter.Keep = string(audit.Refused), (*audit.Record).SentAway
	case statusWaiting:
		waiting, err := c.Approvals.Pending(v.ctx, filter.Account)
		if err != nil {
			return filter, err
		}
		filter.Outcome = string(audit.Refused)
		filter.Keep = func(r *audit.Record) bool {
			return slices.ContainsFunc(waiting, func(a *approval.Approval) bool { return a.ID == r.Approval })
		}
	}
	filter.Since, filter.Before, err = v.period()
	if err != nil {
		return filter, err
	}
	return filter, filter.Check()
}

// period reads the first and last day of a search, in the browser's time zone, and the place that paging has come to.
func (v *visit) period() (since, before time.Time, err error) {
	minutesBehindUTC, _ := strconv.Atoi(v.field("zone")) // without it, days are UTC's
	zone := time.FixedZone("", -60*minutesBehindUTC)
	read := func(name, layout string) time.Time {
		at, parseErr := time.ParseInLocation(layout, v.field(name), zone)
		if parseErr != nil && v.field(name) != "" {
			err = fmt.Errorf("%s must be written like %s", name, time.Date(2027, 1, 31, 12, 0, 0, 0, time.UTC).Format(layout))
		}
		return at
	}
	since, last, before := read("from", time.DateOnly), read("to", time.DateOnly), read("before", time.RFC3339Nano)
	if before.IsZero() && !last.IsZero() {
		before = last.AddDate(0, 0, 1)
	}
	return since, before, err
}

// Verdict says in a few words how a person answered, or is "".
func (c call) Verdict() string {
	verdict, by := approval.Verdict(c.Answer), c.AnsweredBy
	if c.Answered != nil {
		verdict, by = c.Answered.Verdict, c.Answered.AnsweredBy
	}
	switch {
	case by == "":
		return ""
	case verdict == approval.Denied:
		return "denied by " + by
	}
	return "allowed by " + by
}
