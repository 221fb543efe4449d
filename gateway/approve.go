package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// maxRounds ends a call whose effects differ each time that it is approved.
	maxRounds = 4
	// readingTime is the least that a person needs to decline. A quicker no is taken as the client's own.
	readingTime = 700 * time.Millisecond
	// pollInterval is how often a call that waits on its client looks for an answer given elsewhere.
	pollInterval    = 300 * time.Millisecond
	maxPreviewBytes = 64 << 10
)

// approve seeks a yes to the prepared call. It returns nil when the call should be judged again.
func (j *job) approve(ctx context.Context) error {
	j.rounds++
	if j.rounds > maxRounds {
		return errors.New("the call did not run: what it would do changed each time it was approved")
	}
	if j.rounds == 1 {
		if answered, err := j.permissionRequest(ctx); answered || err != nil {
			return err
		}
		if answered, err := j.reviewByModel(ctx); answered {
			return err
		}
	}
	pending, err := j.openApproval(ctx)
	if err != nil {
		return fmt.Errorf("the call needs approval, which could not be recorded: %w", err)
	}
	if pending.Verdict == approval.Pending && pending.Approvers == nil {
		j.ask(ctx, pending)
	}
	for {
		if ctx.Err() != nil {
			return errors.New("the call was cancelled while it waited for approval")
		}
		answered, err := j.gateway.options.Approvals.Use(ctx, pending.ID)
		if err == nil {
			return j.accept(answered)
		}
		if !errors.Is(err, approval.ErrNotPending) {
			return err
		}
		if _, err := j.gateway.options.Approvals.Get(ctx, pending.ID); errors.Is(err, approval.ErrNotPending) {
			return nil // expired, or used by a twin of this call: ask anew
		}
		j.waiting = pending.ID
		if !j.parkOuterCall(ctx) {
			return errRefused
		}
		j.waiting = ""
	}
}

func (j *job) openApproval(ctx context.Context) (*approval.Approval, error) {
	request := approval.Request{
		Tool:      j.tool.Name,
		Workspace: j.call.Conversation.Account.Workspace,
		Dir:       j.request.Dir,
		Reason:    j.decision.Reason,
		Preview:   j.preview(),
		Approvers: approverGroups(j.decision),
		SavedIn:   j.rules.SavedIn,
	}
	if slices.ContainsFunc(j.request.Effects, func(e effect.Effect) bool { return e.Kind == effect.Unsandbox }) {
		request.Excluded = j.policy.SuggestExcluded(j.request)
	}
	if !j.decision.Personal || request.Excluded != nil {
		request.Rules = j.policy.Suggest(j.request)
		request.IsEdit = j.policy.AllEditsWouldAllow(j.request)
		request.Everywhere = j.policy.SavesForUser(j.request)
	}
	lifetime := time.Duration(j.rules.Config.ApprovalExpirySeconds) * time.Second
	pending, isNew, err := j.gateway.options.Approvals.Open(ctx, j.record.Account, j.fingerprint(), request, lifetime)
	if err != nil {
		return nil, err
	}
	j.record.Approval = pending.ID
	if isNew {
		j.notify(fmt.Sprintf("toolgate needs your permission to use %s (approval %s)", j.tool.Name, pending.ID))
		j.summonApprovers(pending)
	}
	return pending, nil
}

func (j *job) preview() string {
	var text string
	if j.plan.Preview != nil {
		text = j.plan.Preview()
	} else {
		indented, _ := json.MarshalIndent(j.call.Input, "", "  ") // the input is valid JSON
		text = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(indented))
	}
	shown, cut := termtext.Clip(text, maxPreviewBytes)
	if cut {
		shown += fmt.Sprintf("\n[%d more bytes are not shown]", len(text)-len(shown))
	}
	return shown
}

// ask puts the approval to the person, if the caller can reach one, and records the answer.
// Anything short of a clear answer leaves the approval pending.
func (j *job) ask(ctx context.Context, pending *approval.Approval) {
	formsAreOff := j.call.Client != nil && !j.rules.Config.Elicitation
	if j.call.Asker == nil || formsAreOff {
		return
	}
	asking, stop := context.WithCancel(ctx)
	defer stop()
	// A client that answers by repeating the call is not waiting for this one, which must not go on without it.
	if j.call.Client == nil || !j.call.Client.Repeats() {
		go j.stopWhenAnswered(asking, pending.ID, stop)
	}
	asked := time.Now()
	answer, err := j.call.Asker.Ask(asking, Question(pending))
	declinedUnread := answer.Declined && j.call.Client != nil && time.Since(asked) < readingTime
	if err != nil || declinedUnread {
		return
	}
	// If it expired or was answered elsewhere meanwhile, that stands.
	_ = j.gateway.options.Approvals.Answer(ctx, pending.ID, AnswerOf(answer), j.record.Account)
}

func (j *job) stopWhenAnswered(ctx context.Context, id string, stop func()) {
	for ticks := time.Tick(pollInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if current, err := j.gateway.options.Approvals.Get(ctx, id); err == nil && current.Verdict != approval.Pending {
				stop()
			}
		}
	}
}

// Question is how an approval is put to a person. Its one field, "decision", takes a verdict.
func Question(pending *approval.Approval) tool.Question {
	message := pending.Describe() + "\n"
	choices := []string{string(approval.Once), string(approval.Session), string(approval.Always)}
	if pending.IsEdit {
		choices = append(choices, string(approval.Edits))
	}
	for _, choice := range choices {
		message += fmt.Sprintf("\n%s: %s", choice, pending.Grants(approval.Verdict(choice)))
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

// accept acts on a person's verdict.
func (j *job) accept(answered *approval.Approval) error {
	j.record.Answer, j.record.AnsweredBy = string(answered.Verdict), answered.AnsweredBy
	if answered.Verdict == approval.Denied {
		j.declinedWith = answered.Note
		return errRefused
	}
	j.approved = j.fingerprint()
	conversation := j.call.Conversation.Top() // a sub-agent has no rights of its own
	switch {
	case answered.Verdict == approval.Once:
	case answered.Verdict == approval.Edits && answered.IsEdit:
		conversation.Grant(policy.AllEdits)
	case answered.Verdict == approval.Always && (answered.Rules != nil || answered.Excluded != nil):
		if err := answered.Save(func(addition config.Addition) error {
			return j.gateway.options.Settings.Save(conversation.Account, addition)
		}); err != nil {
			conversation.Grant(answered.Rules...)
			j.notes = append(j.notes, fmt.Sprintf("The user chose \"always\", but the rule could not be saved, and holds for this conversation only: %v", err))
		}
	default:
		conversation.Grant(answered.Rules...)
		j.gateway.sessions.Of(conversation).remember(j.approved)
	}
	return j.loadRules()
}

// isApproved reports whether a person has said yes to exactly what is now prepared.
func (j *job) isApproved() bool {
	fingerprint := j.fingerprint()
	if fingerprint != j.approved && j.gateway.sessions.Of(j.call.Conversation.Top()).remembers(fingerprint) {
		j.approved, j.record.Answer = fingerprint, string(approval.Session)
	}
	return fingerprint == j.approved
}

// fingerprint binds an approval to the tool, the input after hooks, the directory and the resolved effects.
// The approvers are part of it, so that no yes given without them counts.
func (j *job) fingerprint() string {
	input := j.call.Input
	if j.plan.Identity != nil {
		input = j.plan.Identity
	}
	effects, approvers := string(tool.JSON(j.request.Effects)), strings.Join(approverGroups(j.decision), "\n")
	return rawjson.Digest(j.tool.HookName(), j.request.Root, j.request.Dir, rawjson.Canonical(input), effects, approvers)
}
