package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

const settleTimeout = time.Minute

// ErrNoModel is how [Options.Settle] says that mode auto should act as the default mode.
var ErrNoModel = errors.New("no model is set")

// settleByModel lets a model answer an ask in mode auto. A deny never gets this far,
// and a personal ask (an ask rule, a hook's, a protected path) stays the person's.
func (j *job) settleByModel(ctx context.Context) (answered bool, err error) {
	if j.request.Mode != tool.ModeAuto || j.decision.Personal || j.gateway.Settle == nil {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	allow, reason, err := j.gateway.Settle(ctx, j.call.Conversation, j.tool.Name, j.call.Input)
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
	j.approved, j.record.Answer, j.record.AnsweredBy = j.fingerprint(), "once", "mode auto"
	return true, j.loadRules()
}
