package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/policy"
)

// approver is an entry of the setting "approvers". It has a policy of its own,
// since a decision names one rule only, and that may be another.
type approver struct {
	config.Approver
	policy *policy.Policy
}

// compileApprovers also returns the settings with the approvers' rules among the ask rules.
func compileApprovers(settings config.Settings, places policy.Places) ([]approver, *config.Settings, error) {
	var approvers []approver
	for _, entry := range settings.Approvers {
		if entry.Group == "" || len(entry.Rules) == 0 {
			return nil, nil, errors.New(`each entry of approvers needs "rules" and a "group"`)
		}
		if hook, err := url.Parse(entry.Webhook); entry.Webhook != "" && (err != nil || hook.Host == "" || hook.Scheme != "https" && hook.Scheme != "http") {
			return nil, nil, fmt.Errorf("approvers: the webhook of the group %q is not an http or https URL", entry.Group)
		}
		own := config.Settings{Permissions: config.Permissions{Ask: entry.Ask()}}
		compiled, err := policy.Compile(&own, places)
		if err != nil {
			return nil, nil, err
		}
		approvers = append(approvers, approver{entry, compiled})
		settings.Permissions.Ask = slices.Concat(settings.Permissions.Ask, own.Permissions.Ask)
	}
	return approvers, &settings, nil
}

// approverGroups names the groups that whoever allows the prepared call must be in. It is nil if the caller may.
func (j *job) approverGroups() (groups []string) {
	for _, a := range j.rules.approvers {
		if a.policy.Asks(j.request) {
			groups = append(groups, a.Group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// heedApprovers keeps hooks and models from answering an ask that needs another person, and says so in its reason.
func (j *job) heedApprovers() {
	if groups := j.approverGroups(); groups != nil && j.decision.Verdict == policy.Ask {
		j.decision.Personal = true
		j.decision.Reason += " It needs " + approval.Request{Approvers: groups}.Approver() + "."
	}
}

// howToApprove tells the model who can let the waiting call through, and where.
func (j *job) howToApprove() string {
	const repeat = ", then repeat this exact call."
	needsOther, inTeam := j.approverGroups() != nil, j.call.Conversation.Account.Folder != ""
	place := cmp.Or(j.gateway.approvalURL(j.waiting), "toolgate's console (approval "+j.waiting+")")
	switch {
	case needsOther && !inTeam:
		return "Only a team's server (toolgate serve --team) has other people, so it cannot run here. Tell the user."
	case needsOther:
		return "The user cannot approve it. Tell them that it waits for that person at " + place + "; wait for their word" + repeat
	case inTeam:
		return "Ask the user to approve it at " + place + repeat
	}
	return fmt.Sprintf("Ask the user to run `toolgate approve %s%s` in a terminal%s", j.waiting, j.gateway.ApproveFlags, repeat)
}

func (g *Gateway) approvalURL(id string) string {
	if g.ConsoleURL == "" {
		return ""
	}
	return g.ConsoleURL + "/approvals/" + id
}

// summonApprovers tells the webhook of each entry that binds the call. The call does not wait for them.
func (j *job) summonApprovers(pending *approval.Approval) {
	var webhooks []string
	for _, a := range j.rules.approvers {
		if a.Webhook != "" && !slices.Contains(webhooks, a.Webhook) && a.policy.Asks(j.request) {
			webhooks = append(webhooks, a.Webhook)
		}
	}
	g := j.gateway
	for _, webhook := range webhooks {
		g.background.Go(func() {
			if err := pending.Summon(g.backgroundCtx, webhook, g.approvalURL(pending.ID)); err != nil {
				g.Log.Warn("an approvers' webhook was not told", "approval", pending.ID, "error", err)
			}
		})
	}
}
