package gateway

import (
	"cmp"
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
	"github.com/toolgate/toolgate/tool"
)

const (
	// maxRounds ends a call whose effects differ each time that it is approved.
	maxRounds = 4
	// maxPreviewBytes is the most that a person is asked to approve.
	maxPreviewBytes = 4 << 20
	maxSummaryWidth = 300
)

// approve seeks a yes to the prepared call. It returns nil when the call should be judged again.
func (j *job) approve(ctx context.Context) error {
	j.rounds++
	if j.rounds > maxRounds {
		return errors.New("the call did not run: what it would do changed each time it was approved")
	}
	if j.rounds == 1 && !j.wasDeclined {
		if answered, err := j.permissionRequest(ctx); answered || err != nil {
			return err
		}
		if answered, err := j.reviewByModel(ctx); answered {
			return err
		}
	}
	request := j.approvalRequest()
	if j.plan.Survey != nil {
		request.Preview += j.plan.Survey(ctx, j.policy.Profile())
	}
	if j.deferToCaller(request) {
		return nil
	}
	if len(request.Preview) > maxPreviewBytes {
		return fmt.Errorf("the call needs approval, and is more than the %d MB that a person can be shown; do it in parts", maxPreviewBytes>>20)
	}
	pending, err := j.openApproval(ctx, request)
	if err != nil {
		return fmt.Errorf("the call needs approval, which could not be recorded: %w", err)
	}
	wasOpen := pending.Verdict == approval.Pending
	if wasOpen && !j.ask(ctx, pending) {
		j.awaitWatcher(ctx, pending)
	}
	for {
		if ctx.Err() != nil {
			return errors.New("the call was cancelled while it waited for approval")
		}
		answered, err := j.gateway.options.Approvals.Use(ctx, pending.ID)
		if err == nil {
			return j.accept(ctx, answered, wasOpen)
		}
		if !errors.Is(err, approval.ErrNotPending) {
			return err
		}
		if _, err := j.gateway.options.Approvals.Get(ctx, pending.ID); errors.Is(err, approval.ErrNotPending) {
			return nil // expired, or used by a twin of this call: ask anew
		}
		j.waiting = pending.ID
		if !j.parkOuterCall(ctx) {
			j.gateway.bookOf(j.call.Conversation.Top()).sendAway(pending.ID)
			return errRefused
		}
		j.waiting = ""
	}
}

// approvalRequest is all that a person is shown of the call.
func (j *job) approvalRequest() approval.Request {
	conversation, mask := j.call.Conversation, j.gateway.options.Audit.Mask
	request := approval.Request{
		Tool:          j.tool.Name,
		Workspace:     conversation.Account.Workspace,
		Dir:           j.request.Dir,
		Conversation:  conversation.Top().ID,
		Client:        conversation.Top().Client,
		Summary:       termtext.Line(mask(j.record.Line()), maxSummaryWidth),
		MidRun:        j.met != nil,
		Reason:        j.decision.Reason,
		Preview:       j.preview(),
		LeavesSandbox: j.leavesSandbox(),
		Approvers:     approverGroups(j.decision),
		SavedIn:       j.rules.SavedIn,
	}
	if conversation.Parent != nil {
		request.Agent = conversation.Client
	}
	if j.tool.Upstream == nil {
		request.Description = termtext.Summary(rawjson.Text(j.call.Input, "description"), maxSummaryWidth)
	}
	if request.LeavesSandbox {
		request.Excluded = j.policy.SuggestExcluded(j.request)
	}
	if !j.decision.Personal || request.Excluded != nil {
		request.Rules = j.policy.Suggest(j.request)
		request.IsEdit = j.policy.AllEditsWouldAllow(j.request)
		request.Everywhere = j.policy.SavesForUser(j.request)
	}
	rules := strings.Join(slices.Concat(request.Rules, request.Excluded), "\n")
	request.RulesHoldSecret = mask(rules) != rules
	return request
}

func (j *job) openApproval(ctx context.Context, request approval.Request) (*approval.Approval, error) {
	conversation := j.call.Conversation.Top()
	book, err := j.gateway.openBook(ctx, conversation)
	if err != nil {
		return nil, err
	}
	call := approval.Call{Account: j.record.Account, Caller: callerOf(conversation), Fingerprint: j.fingerprint()}
	// A client that was started again carries on where its earlier conversation stopped.
	call.Inherits = func(other *approval.Approval) bool {
		return conversation.Started.After(other.Created) && !j.gateway.isLive(other.Conversation)
	}
	lifetime := time.Duration(j.rules.Config.ApprovalExpirySeconds) * time.Second
	pending, isNew, err := j.gateway.options.Approvals.Open(ctx, call, request, lifetime)
	if err != nil {
		return nil, err
	}
	j.record.Approval = pending.ID
	book.add(pending, j.subject())
	if isNew {
		j.notify(fmt.Sprintf("toolgate needs your permission to use %s (approval %s)", j.tool.Name, pending.ID))
		j.summonApprovers(pending)
	}
	return pending, nil
}

// callerOf is the name under which a conversation finds its approvals again.
func callerOf(conversation *tool.Conversation) string {
	switch {
	case conversation.OneShot:
		return ""
	case conversation.Account.Remote():
		return cmp.Or(conversation.Key, conversation.ID) // the repeat may reach another replica
	}
	return conversation.ID
}

func (j *job) preview() string {
	if j.plan.Preview != nil {
		return j.plan.Preview()
	}
	indented, _ := json.MarshalIndent(j.call.Input, "", "  ") // the input is valid JSON
	return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(string(indented))
}

// accept acts on a person's verdict. isFresh is set if it came while this call waited.
func (j *job) accept(ctx context.Context, answered *approval.Approval, isFresh bool) error {
	conversation := j.call.Conversation.Top() // a sub-agent has no rights of its own
	j.gateway.bookOf(conversation).deliver(answered)
	j.record.Answer, j.record.AnsweredBy = string(answered.Verdict), answered.AnsweredBy
	if answered.Verdict == approval.Denied {
		j.declinedWith = answered.Note
		return errRefused
	}
	j.approved = j.fingerprint()
	var grants []approval.Grant
	if answered.Conversation != conversation.ID {
		grants = answered.ConversationGrants() // the conversation that asked has had them since the answer
	}
	// Whoever took the answer may have saved it already. Saving it again puts it in force here without delay.
	// An older answer is not saved again, since the person may have removed its rule.
	if isFresh && answered.Saves(answered.Verdict) {
		err := answered.Save(func(addition config.Addition) error {
			return j.gateway.options.Settings.Save(conversation.Account, addition)
		})
		if err != nil {
			grants = approval.RuleGrants(answered.Rules, answered.AnsweredBy)
			j.notes = append(j.notes, fmt.Sprintf("The user chose \"always\", but the rule could not be saved, and holds for this conversation only: %v", err))
		}
	} else if answered.Saves(answered.Verdict) {
		j.gateway.options.Settings.Reload(conversation.Account)
	}
	if err := j.grant(ctx, grants); err != nil {
		return err
	}
	return j.loadRules()
}

// isApproved reports whether a person has said yes to exactly what is now prepared.
func (j *job) isApproved() bool {
	fingerprint := j.fingerprint()
	if fingerprint != j.approved && j.gateway.bookOf(j.call.Conversation.Top()).grantsCall(fingerprint) {
		j.approved, j.record.Answer = fingerprint, string(approval.Session)
	}
	return fingerprint == j.approved
}

// fingerprint binds an approval to the call, and to the change that the person is shown.
func (j *job) fingerprint() string {
	if j.plan.Change == nil {
		return j.callDigest()
	}
	return rawjson.Digest(j.callDigest(), j.plan.Change())
}

// callDigest stands for the tool, the input after hooks, the directory and the resolved effects.
// The approvers are part of it, so that no yes given without them counts.
func (j *job) callDigest() string {
	input := j.call.Input
	if j.plan.Identity != nil {
		input = j.plan.Identity
	}
	effects, approvers := string(tool.JSON(j.request.Effects)), strings.Join(approverGroups(j.decision), "\n")
	return rawjson.Digest(j.tool.HookName(), j.request.Root, j.request.Dir, rawjson.Canonical(input), effects, approvers)
}
