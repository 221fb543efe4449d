package gateway

import (
	"context"

	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Evaluation is what would become of a call, if no hook had a say.
type Evaluation struct {
	policy.Decision
	// Suggested are allow rules that would lift an ask.
	Suggested []string
}

// Check takes a call as far as the decision, by the steps that a real one takes. It runs and starts nothing.
func (g *Gateway) Check(ctx context.Context, call tool.Call) (Evaluation, error) {
	j := g.newJob(call, nil)
	j.explains = true
	err := j.loadRules()
	if err != nil {
		return Evaluation{}, err
	}
	j.tool, err = j.rules.Catalog.Known(call.Tool)
	if err != nil {
		return Evaluation{}, err
	}
	if !j.rules.Catalog.Chosen(j.tool) {
		return Evaluation{Decision: policy.Decision{Verdict: policy.Deny, Reason: j.tool.Name + " is left out by --tools.", Source: "--tools"}}, nil
	}
	if err := j.validate(); err != nil {
		return Evaluation{}, err
	}
	if err := j.prepare(ctx); err != nil {
		return Evaluation{}, err
	}
	j.heedWaitingHooks(j.occasion(ctx, hooks.PreToolUse, nil))
	j.decide()
	evaluation := Evaluation{Decision: j.decision}
	if j.decision.Verdict == policy.Ask {
		evaluation.Suggested = j.suggestedRules()
	}
	evaluation.Reason += j.trustAdvice()
	return evaluation, nil
}
