package gateway

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Call takes a call through the pipeline. Refusals and failures come back as results.
func (g *Gateway) Call(ctx context.Context, call tool.Call) *tool.Result {
	return g.CallTool(ctx, nil, call)
}

// CallTool is Call for a tool that is in no catalog, such as the one that stands for a client's request for a resource.
func (g *Gateway) CallTool(ctx context.Context, t *tool.Tool, call tool.Call) *tool.Result {
	if g.options.Admit != nil {
		done, err := g.options.Admit(ctx, &call)
		if err != nil {
			return tool.Failure(err.Error())
		}
		defer done()
	}
	if result := g.rejoin(ctx, &call); result != nil {
		return result
	}
	j := g.newJob(call, nil)
	j.tool = t
	return j.serve(ctx)
}

// serve is the life of a call.
func (j *job) serve(ctx context.Context) *tool.Result {
	ctx = j.beginSpan(ctx)
	if err := j.guarded(func() error { return j.admit(ctx) }); err != nil {
		return j.finish(ctx, j.turnAway(ctx, err))
	}
	if j.plan.Nests && j.parent == nil {
		return j.runParkable(ctx)
	}
	return j.finish(ctx, j.run(ctx))
}

// admit returns nil if the call may run: look up, validate, PreToolUse, prepare, decide, approve.
func (j *job) admit(ctx context.Context) error {
	if err := j.lookUp(ctx); err != nil {
		return err
	}
	if err := j.validate(); err != nil {
		return err
	}
	if err := j.preToolUse(ctx); err != nil {
		return err
	}
	return j.seekPermission(ctx)
}

// seekPermission is prepare, decide, approve. An answer takes time, in which files and rules can change.
// So after each one the call is prepared and judged again, and the answer counts only for the same effects.
func (j *job) seekPermission(ctx context.Context) error {
	for {
		if err := j.prepare(ctx); err != nil {
			return err
		}
		j.decide()
		j.learnSecrets()
		if err := j.heedAnswers(ctx); err != nil {
			return err
		}
		switch {
		case j.decision.Verdict == policy.Deny:
			return errRefused
		case j.decision.Verdict == policy.Allow, j.isApproved():
			if err := j.closeApprovals(ctx); err != nil {
				return err
			}
			return j.recordStart()
		}
		if err := j.approve(ctx); err != nil {
			return err
		}
	}
}

// run does the work of an admitted call: run, PostToolUse, mask, cap.
func (j *job) run(ctx context.Context) *tool.Result {
	guard := j.newGuard()
	j.call.Guard = guard
	stopCarrying := j.carryQuestions(ctx)
	started := time.Now()
	var result *tool.Result
	err := j.guarded(func() (err error) {
		result, err = j.plan.Run(ctx)
		return err
	})
	guard.returned.Store(true)
	stopCarrying()
	if err != nil {
		result = tool.Failure(err.Error())
	}
	j.record.Outcome = outcomeOf(ctx, result)
	if j.record.Outcome == audit.Failed {
		j.record.Error = causeOf(result)
	}
	return j.capped(j.masked(j.postToolUse(ctx, result, time.Since(started))))
}

// finish adds what hooks and the settings have to say, and completes the audit line.
func (j *job) finish(ctx context.Context, result *tool.Result) *tool.Result {
	j.addNotes(ctx, result)
	j.finishRecord(ctx)
	return result
}

func (j *job) finishRecord(ctx context.Context) {
	j.record.DurationMS = float64(time.Since(j.record.Time).Microseconds()) / 1000
	if err := j.gateway.options.Audit.Finish(&j.record); err != nil {
		j.gateway.options.Log.ErrorContext(ctx, "a call was not recorded", "tool", j.record.Tool, "error", err)
	}
	j.endSpan()
	if j.gateway.options.Observe != nil {
		j.gateway.options.Observe(&j.record)
	}
}

// recordStart writes the audit line before a call that can change anything runs.
func (j *job) recordStart() error {
	changesNothing := j.tool.ReadOnly && j.tool.Upstream == nil // an upstream's word for that is not taken
	if changesNothing && !j.gateway.options.Audit.Shared() {
		return nil
	}
	if err := j.gateway.options.Audit.Begin(&j.record); err != nil {
		return fmt.Errorf("the call did not run: %w", err)
	}
	return nil
}

// guarded turns a panic into an error, so that one call cannot end the server.
func (j *job) guarded(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			j.gateway.options.Log.Error("panic in a call", "tool", j.record.Tool, "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("%s failed with an internal error, which is a bug in toolgate: %v", j.record.Tool, cause)
		}
	}()
	return step()
}

func outcomeOf(ctx context.Context, result *tool.Result) audit.Outcome {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return audit.Cancelled
	case result.IsError:
		return audit.Failed
	default:
		return audit.OK
	}
}

// causeOf is the one line of a failed result that the audit log keeps.
func causeOf(result *tool.Result) string {
	line, _, _ := strings.Cut(strings.TrimSpace(result.String()), "\n")
	return line
}
