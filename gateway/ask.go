package gateway

import (
	"context"
	"fmt"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	// readingTime is the least that a person needs to decline. A quicker no is taken as the client's own.
	readingTime = 700 * time.Millisecond
	// pollInterval is how often a call that waits looks for an answer given elsewhere.
	pollInterval = 200 * time.Millisecond
)

// ask puts the approval to the person, if the caller can reach one, and records the answer.
// Anything short of a clear answer leaves the approval pending. It returns false if nobody can have seen the question.
func (j *job) ask(ctx context.Context, pending *approval.Approval) (shown bool) {
	call := &j.call
	isLate := j.met != nil && j.met.returnedCall != nil
	if isLate {
		call = j.met.returnedCall
	}
	formsAreOff := call.Client != nil && !j.rules.Config.Elicitation
	switch {
	case call.Asker == nil || formsAreOff || pending.Approvers != nil:
		return false
	case isLate:
		return j.askThroughLaterCall(ctx, pending)
	}
	return j.askThrough(ctx, call, pending)
}

// askThrough puts the approval to the person by way of an open call.
func (j *job) askThrough(ctx context.Context, call *tool.Call, pending *approval.Approval) (shown bool) {
	approvals := j.gateway.options.Approvals
	refusals, _ := approvals.Refusals(ctx, pending.Account) // if the database fails, so will the answer
	asking, stop := context.WithCancel(ctx)
	defer stop()
	// A client that answers by repeating the call is not waiting for this one, which must not go on without it.
	if call.Client == nil || !call.Client.Repeats() {
		go func() {
			defer stop()
			for pause.For(asking, pollInterval) == nil {
				if j.isAnswered(asking, pending.ID) {
					return
				}
			}
		}()
	}
	asked := time.Now()
	answer, err := call.Asker.Ask(asking, Question(pending, refusals))
	tookTime := time.Since(asked) >= readingTime
	declinedUnread := answer.Declined && call.Client != nil && !tookTime
	if err != nil || declinedUnread {
		return tookTime
	}
	// If it expired or was answered elsewhere meanwhile, that stands.
	_ = approvals.Answer(ctx, pending.ID, AnswerOf(answer), j.record.Account)
	return true
}

// leftToClient stands in the audit log for the answer to a question that the caller put itself.
const leftToClient = "client"

// deferToCaller hands the question to a caller that asks before it lets the work be done. Another person's approval cannot be had that way.
func (j *job) deferToCaller(request approval.Request) bool {
	if j.call.Defer == nil || j.met != nil || request.Approvers != nil || !j.rules.Config.Elicitation {
		return false
	}
	const maxShown = 2000
	shown, _ := termtext.Clip(request.Preview, maxShown)
	j.call.Defer(termtext.Safe(request.Reason + "\n\n" + shown))
	j.approved, j.record.Answer = j.fingerprint(), leftToClient
	return true
}

func (j *job) isAnswered(ctx context.Context, id string) bool {
	current, err := j.gateway.options.Approvals.Get(ctx, id)
	return err == nil && current.Verdict != approval.Pending
}

// awaitWatcher holds the call while someone who could answer has the console or a terminal open, as long as its client will wait.
func (j *job) awaitWatcher(ctx context.Context, pending *approval.Approval) {
	approvals := j.gateway.options.Approvals
	ctx, cancel := context.WithDeadline(ctx, j.waitUntil(pending))
	defer cancel()
	for isFirst := true; ; isFirst = false {
		watched, _ := approvals.IsWatched(ctx, pending) // with an error, nobody is known to watch
		current, err := approvals.Get(ctx, pending.ID)
		if !watched || err != nil || current.Verdict != approval.Pending {
			return
		}
		// An upstream counts its own progress.
		if isFirst && j.call.Progress != nil && j.tool.Upstream == nil {
			j.call.Progress("Waiting for a person to answer approval " + pending.ID)
		}
		if pause.For(ctx, pollInterval) != nil {
			return
		}
	}
}

// waitUntil is a little before the approval expires, or sooner if the client would give up.
func (j *job) waitUntil(pending *approval.Approval) time.Time {
	until := time.Now().Add(time.Until(pending.Expires) * 9 / 10)
	if deadline := j.call.Deadline; !deadline.IsZero() && deadline.Before(until) && j.met == nil {
		return deadline
	}
	if j.call.Client == nil {
		return until
	}
	outer := j
	for outer.parent != nil {
		outer = outer.parent
	}
	began, patience := outer.record.Time, j.call.Client.Patience()
	if outer.met != nil {
		began = outer.met.callBegan
	}
	if time.Since(began) > patience+patience/4 {
		began = time.Now() // it is still there, so it has more patience than was known
	}
	if limit := began.Add(patience); limit.Before(until) {
		return limit
	}
	return until
}

// Question is how an approval is put to a person, who has declined the calls in refusals. Its one field, "decision", takes a verdict.
func Question(pending *approval.Approval, refusals []*approval.Approval) tool.Question {
	message := pending.Describe() + "\n"
	choices := []string{string(approval.Once), string(approval.Session), string(approval.Always)}
	if pending.IsEdit {
		choices = append(choices, string(approval.Edits))
	}
	for _, choice := range choices {
		message += fmt.Sprintf("\n%s: %s", choice, pending.Grants(approval.Verdict(choice)))
	}
	if caution := pending.Caution(refusals); caution != "" {
		message += "\n\n" + caution
	}
	return tool.Question{
		Message: termtext.Safe(message),
		Fields:  []tool.Field{{Name: "decision", Title: "Allow this call?", Choices: choices, Required: true}},
	}
}

// AnswerOf reads a person's answer to a [Question].
func AnswerOf(answer tool.Answer) approval.Answer {
	if answer.Declined {
		return approval.Answer{Verdict: approval.Denied, Note: answer.Note}
	}
	return approval.Answer{Verdict: approval.Verdict(answer.Values["decision"][0])}
}
