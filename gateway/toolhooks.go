package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

func (j *job) hasHooks(event string) bool {
	return !j.call.FromHook && j.rules.Hooks.Has(event)
}

func (j *job) preToolUse(ctx context.Context) error {
	if j.call.FromHook || j.rules.Hooks.Empty() && j.rules.waitingHooks.Empty() {
		return nil
	}
	if !j.rules.Hooks.Empty() {
		j.gateway.sessions.Of(j.call.Conversation).transcribeCall(j.call.ID, j.tool.HookName(), j.call.Input)
	}
	occasion := j.occasion(ctx, hooks.PreToolUse, nil)
	if err := j.heed(j.rules.Hooks.Run(ctx, occasion)); err != nil {
		return err
	}
	j.heedWaitingHooks(occasion)
	return nil
}

// heedWaitingHooks asks about a call that an untrusted hook was meant to guard.
func (j *job) heedWaitingHooks(occasion *hooks.Trigger) {
	if waiting := j.rules.waitingHooks.Matching(occasion); len(waiting) > 0 {
		j.hooked = hooks.Outcome{
			Verdict: policy.Ask, Hook: waiting[0].Name(), Source: waiting[0].Source,
			Reason: "A PreToolUse hook of this project would check this call, but it waits for `toolgate trust`.",
		}
	}
}

// heed takes in what hooks said before the call ran.
func (j *job) heed(outcome hooks.Outcome) error {
	j.hooked = outcome
	j.notes = append(j.notes, outcome.Context...)
	if outcome.Verdict == policy.Deny {
		j.setDecision(hookDecision(outcome))
		return errRefused
	}
	if outcome.Input == nil {
		return nil
	}
	j.call.Input = outcome.Input
	if err := j.validate(); err != nil {
		return fmt.Errorf("a hook rewrote the call: %w", err)
	}
	return nil
}

// permissionRequest lets hooks answer in the person's place, unless only a person may.
func (j *job) permissionRequest(ctx context.Context) (answered bool, err error) {
	if !j.hasHooks(hooks.PermissionRequest) {
		return false, nil
	}
	outcome := j.runHooks(ctx, hooks.PermissionRequest, rawjson.Object{}.Add("permission_suggestions", suggestions(j.policy.Suggest(j.request))))
	allows := outcome.Verdict == policy.Allow && !j.decision.Personal && j.met == nil
	if !allows && outcome.Verdict != policy.Deny {
		j.notes = append(j.notes, outcome.Context...)
		return false, nil
	}
	if outcome.Verdict == policy.Allow {
		if err := j.grant(ctx, approval.RuleGrants(outcome.Grants, policy.SourceHook)); err != nil {
			return true, err
		}
	}
	return true, j.heed(outcome)
}

func suggestions(rules []string) []byte {
	var updates [][]byte
	for _, rule := range rules {
		name, content, _ := strings.Cut(strings.TrimSuffix(rule, ")"), "(")
		added := rawjson.Object{}.AddText("toolName", name).AddText("ruleContent", content).Bytes()
		update := rawjson.Object{}.AddText("type", "addRules").Add("rules", rawjson.Array([][]byte{added}))
		updates = append(updates, update.AddText("behavior", "allow").AddText("destination", "localSettings").Bytes())
	}
	return rawjson.Array(updates)
}

func (j *job) postToolUse(ctx context.Context, result *tool.Result, took time.Duration) *tool.Result {
	event := hooks.PostToolUse
	if result.IsError {
		event = hooks.PostToolUseFailure
	}
	if !j.hasHooks(event) {
		return result
	}
	fields := rawjson.Object{}.Add("duration_ms", strconv.AppendInt(nil, took.Milliseconds(), 10))
	if result.IsError {
		fields = fields.AddText("error", result.String()).Add("is_interrupt", strconv.AppendBool(nil, ctx.Err() != nil))
	} else {
		fields = fields.Add("tool_response", toolResponse(result))
	}
	// The call has had its effect, so its hooks run even if the client has gone.
	outcome := j.runHooks(context.WithoutCancel(ctx), event, fields)
	j.notes = append(j.notes, outcome.Messages()...)
	j.hooked.Stop = outcome.Stop
	if outcome.Output != nil {
		return rewritten(result, outcome.Output)
	}
	return result
}

func toolResponse(result *tool.Result) json.RawMessage {
	switch {
	case result.Response != nil:
		return result.Response()
	case rawjson.Get(result.Raw, "content") != nil:
		return rawjson.Get(result.Raw, "content")
	default:
		return rawjson.String(result.String())
	}
}

// rewritten renders a hook's replacement output, which comes in the shape of tool_response. Nothing of the old result stays.
func rewritten(old *tool.Result, output []byte) *tool.Result {
	result := &tool.Result{IsError: old.IsError}
	switch content := rawjson.Get(output, "content"); {
	case output[0] == '"':
		result.Add(rawjson.Text(output))
	case output[0] == '[' && old.Raw != nil:
		result.Raw = rawjson.Object{}.Add("content", output).Bytes()
	case len(content) > 0 && content[0] == '[':
		result.Raw = output
	case rawjson.Get(output, "stdout") != nil:
		result.Add(strings.TrimSpace(rawjson.Text(output, "stdout") + "\n" + rawjson.Text(output, "stderr")))
	default:
		result.Add(firstText(output, "file.content", "content", "result", "message"))
	}
	return result
}

func firstText(object []byte, paths ...string) string {
	for _, path := range paths {
		if value := rawjson.Get(object, strings.Split(path, ".")...); len(value) > 0 && value[0] == '"' {
			return rawjson.Text(value)
		}
	}
	return "Output: " + string(object)
}

func (j *job) runHooks(ctx context.Context, event string, fields rawjson.Object) hooks.Outcome {
	return j.rules.Hooks.Run(ctx, j.occasion(ctx, event, fields))
}

// occasion describes the call to hooks.
func (j *job) occasion(ctx context.Context, event string, fields rawjson.Object) *hooks.Trigger {
	subjects := []string{j.tool.HookName()}
	if up := j.tool.Upstream; up != nil {
		subjects = append(subjects, j.tool.Name, up.Server+"__"+up.Name, up.Server)
	}
	occasion := j.gateway.occasion(j.rules, j.call.Conversation, event, subjects, func() []byte {
		return fields.AddText("tool_name", j.tool.HookName()).Add("tool_input", j.inputForHooks()).AddText("tool_use_id", j.call.ID).Bytes()
	})
	occasion.Request = sync.OnceValues(func() (policy.Request, error) {
		if j.plan != nil {
			return j.request, nil
		}
		err := j.prepare(ctx)
		return j.request, err
	})
	return occasion
}

// inputForHooks makes a file's path absolute, so that a hook need not know the directory.
func (j *job) inputForHooks() []byte {
	input := j.call.Input
	for _, key := range []string{"file_path", "notebook_path"} {
		if path, err := j.call.Path(rawjson.Text(input, key)); err == nil && j.tool.Upstream == nil {
			input = rawjson.Set(input, key, rawjson.String(path.Given))
		}
	}
	return input
}

// notify raises a Notification without holding up the call.
func (j *job) notify(message string) {
	if j.hasHooks(hooks.Notification) {
		fields := rawjson.Object{}.AddText("message", message).AddText("title", "toolgate").AddText("notification_type", "permission_prompt")
		event := tool.Event{Name: hooks.Notification, Subject: "permission_prompt", Fields: fields.Bytes()}
		j.gateway.background.Go(func() { j.gateway.Raise(j.gateway.backgroundCtx, j.call.Conversation, event) })
	}
}

func hookDecision(outcome hooks.Outcome) policy.Decision {
	return policy.Decision{Verdict: outcome.Verdict, Reason: outcome.Reason, Rule: audit.HookRulePrefix + outcome.Hook, Source: outcome.Source, Personal: true}
}
