package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool/effect"
)

// approverGroups names the groups that whoever allows a call must be in. It is nil if the caller may.
func approverGroups(decision policy.Decision) (groups []string) {
	for _, approver := range decision.Approvers() {
		groups = append(groups, approver.Group)
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

// withApprovers says in an ask's reason that it needs another person, if it does.
func withApprovers(decision policy.Decision) policy.Decision {
	if groups := approverGroups(decision); groups != nil && decision.Verdict == policy.Ask {
		decision.Reason += " It needs " + approval.Request{Approvers: groups}.Approver() + "."
	}
	return decision
}

// howToApprove tells the model who can let the waiting call through, and where.
func (j *job) howToApprove() string {
	repeat := ", then repeat this exact call."
	if j.met != nil && j.met.effect.Kind == effect.Push {
		repeat = ", then repeat just the push: the yes covers these commits."
	}
	needsOther, remote := approverGroups(j.decision) != nil, j.call.Conversation.Account.Remote()
	place := cmp.Or(j.gateway.approvalURL(j.waiting), "toolgate's console (approval "+j.waiting+")")
	switch {
	case needsOther && !remote:
		return "Only a team's server (toolgate serve --team) has other people, so it cannot run here. Tell the user."
	case needsOther:
		return "The user cannot approve it. Tell them that it waits for that person at " + place + "; wait for their word" + repeat
	case remote:
		return "Ask the user to approve it at " + place + repeat
	}
	return fmt.Sprintf("Ask the user to run `toolgate approve %s%s` in a terminal%s", j.waiting, j.gateway.options.ApproveFlags, repeat)
}

func (g *Gateway) approvalURL(id string) string {
	if g.options.ConsoleURL == "" {
		return ""
	}
	return g.options.ConsoleURL + "/approvals/" + id
}

// summonApprovers tells the webhook of each entry that binds the call. The call does not wait for them.
func (j *job) summonApprovers(pending *approval.Approval) {
	var webhooks []string
	for _, a := range j.decision.Approvers() {
		if a.Webhook != "" && !slices.Contains(webhooks, a.Webhook) {
			webhooks = append(webhooks, a.Webhook)
		}
	}
	g := j.gateway
	for _, webhook := range webhooks {
		g.background.Go(func() {
			if err := pending.Summon(g.backgroundCtx, webhook, g.approvalURL(pending.ID)); err != nil {
				g.options.Log.Warn("an approvers' webhook was not told", "approval", pending.ID, "error", err)
			}
		})
	}
}
