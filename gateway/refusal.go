package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// turnAway makes the result of a call that does not run.
func (j *job) turnAway(ctx context.Context, err error) *tool.Result {
	if !errors.Is(err, errRefused) {
		result := tool.Failure(err.Error())
		j.record.Outcome = audit.Invalid
		if j.plan != nil {
			j.record.Outcome = outcomeOf(ctx, result)
		}
		j.record.Error = causeOf(result)
		_, result.UnknownTool = errors.AsType[unknownTool](err)
		return result
	}
	j.record.Outcome = audit.Refused
	if j.waiting == "" && j.hasHooks(hooks.PermissionDenied) {
		outcome := j.runHooks(ctx, hooks.PermissionDenied, rawjson.Object{}.AddText("reason", j.decision.Reason))
		j.notes = append(j.notes, outcome.Context...)
	}
	return j.refusal()
}

// refusal says why the call does not run, and what would change that.
func (j *job) refusal() *tool.Result {
	var text string
	account := j.call.Conversation.Account
	byAnother := approverGroups(j.decision) != nil || account.Remote() && j.record.AnsweredBy != account.Name
	switch {
	case j.record.Answer == string(approval.Denied) && byAnother:
		text = "Refused: " + j.record.AnsweredBy + " declined this call. Do not repeat it; tell the user."
		if j.declinedWith != "" {
			text += " They said: " + j.declinedWith
		}
	case j.declinedWith != "":
		text = "Refused: the user declined this call. Do not repeat it. They said: " + j.declinedWith
	case j.record.Answer == string(approval.Denied):
		text = "Refused: the user declined this call. Do not repeat it; ask what they would like instead."
	case j.waiting == "":
		text = fmt.Sprintf("Refused (mode %s): %s", j.record.Mode, j.decision.Reason)
		if j.decision.Rule == "" && j.plan != nil && j.record.Mode == string(tool.ModeDontAsk) {
			text += j.ruleAdvice()
		}
	default:
		text = fmt.Sprintf("Approval needed (mode %s): %s\n%s%s", j.record.Mode, j.decision.Reason, j.howToApprove(), j.ruleAdvice())
	}
	result := tool.Failure(text + j.containedAdvice() + j.trustAdvice())
	result.Refused = true
	return result
}

// suggestedRules returns allow rules that would lift the call's ask, if any can.
func (j *job) suggestedRules() []string {
	if j.decision.Personal {
		return nil
	}
	return j.policy.Suggest(j.request)
}

func (j *job) ruleAdvice() string {
	rules := j.suggestedRules()
	if rules == nil {
		return ""
	}
	return "\nThis in permissions.allow would allow it: " + strings.Join(rules, ", ")
}

// trustAdvice says so if the project's waiting entries would have let the call through.
func (j *job) trustAdvice() string {
	ruleCouldHelp := j.plan != nil && j.decision.Verdict != policy.Allow && !j.decision.Personal
	if !ruleCouldHelp || len(j.rules.Config.Waiting) == 0 {
		return ""
	}
	trusted, err := j.rules.ifTrusted()
	if err != nil {
		return ""
	}
	request := j.request
	if mode := j.rules.Config.WaitingSettings.Permissions.DefaultMode; mode != "" && j.call.Conversation.Mode() == "" {
		request.Mode = tool.Mode(mode)
	}
	if trusted.Decide(request).Verdict != policy.Allow {
		return ""
	}
	return "\nThe project's settings allow this call, but they wait for the user to run `toolgate trust`."
}

// containedAdvice says why mode contained is asking about local work, if it is.
func (j *job) containedAdvice() string {
	if j.request.Mode != tool.ModeContained || j.waiting == "" {
		return ""
	}
	return strings.TrimRight("\n"+j.policy.ContainedCaveat(j.request.Sandbox), "\n")
}
