package gateway

import (
	"context"

	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Check gives the rules' decision on a call, running and starting nothing. t stands for the tool called.
func (g *Gateway) Check(ctx context.Context, t *tool.Tool, call tool.Call) (decision policy.Decision, suggested []string, err error) {
	j := g.newJob(call, nil)
	j.tool = t
	if err := j.loadRules(); err != nil {
		return decision, nil, err
	}
	if err := j.validate(); err != nil {
		return decision, nil, err
	}
	if err := j.prepare(ctx); err != nil {
		return decision, nil, err
	}
	j.decision = j.rules.Policy.Explain(j.request)
	if j.heedWaitingHooks(j.occasion(ctx, hooks.PreToolUse, nil)); j.hooked.Verdict == policy.Ask && j.decision.Verdict == policy.Allow {
		j.decide()
	}
	if j.heedApprovers(); j.decision.Verdict == policy.Ask && !j.decision.Personal {
		suggested = j.rules.Policy.Suggest(j.request)
	}
	j.decision.Reason += j.trustAdvice()
	return j.decision, suggested, nil
}
