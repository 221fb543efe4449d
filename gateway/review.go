package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/toolgate/toolgate/policy"
)

const (
	reviewTimeout = time.Minute
	// answeredByModel stands in the audit log where a person's name would.
	answeredByModel = "mode auto"
)

// ErrNoModel is how [Options.Review] says that mode auto should act as the default mode.
var ErrNoModel = errors.New("no model is set")

// reviewByModel lets a model answer an ask in mode auto. A deny never gets this far,
// and a personal ask (an ask rule, a hook's, a protected path) stays the person's.
func (j *job) reviewByModel(ctx context.Context) (answered bool, err error) {
	// The model is shown a call, and would not see what that has met.
	if !j.decision.ModelMayAnswer || j.met != nil || j.gateway.options.Review == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	allow, reason, err := j.gateway.options.Review(ctx, j.call.Conversation, j.tool.Name, j.call.Input)
	switch {
	case errors.Is(err, ErrNoModel):
		return false, nil
	case err != nil:
		j.decision.Reason += " Mode auto leaves it to a person: " + err.Error()
		return false, nil
	case !allow:
		j.setDecision(policy.Decision{Verdict: policy.Deny, Reason: "The model that judges calls refused it: " + reason, Rule: "mode auto", Personal: true})
		return true, errRefused
	}
	j.approved, j.record.Answer, j.record.AnsweredBy = j.fingerprint(), "once", answeredByModel
	return true, j.loadRules()
}
