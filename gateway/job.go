package gateway

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxNameBytes = 256
	// maxNesting bounds calls made by calls made by calls.
	maxNesting = 16
)

// errRefused means that job.decision says why the call does not run.
var errRefused = errors.New("refused")

var errNoWorkspace = errors.New("there is no workspace: toolgate was started in / or the home folder, and the client named no root. " +
	"Start it as `toolgate serve -C /path/to/project`, or set CLAUDE_PROJECT_DIR")

// job is a call on its way through the pipeline.
type job struct {
	gateway *Gateway
	// parent is the running call that made this one, if any.
	parent *job
	call   tool.Call
	record audit.Record
	span   *trace.Span

	// met is set for an effect that a running call has met.
	met *metEffect
	// explains asks for the decision on each part of the call.
	explains bool

	rules *Rules
	// policy is that of the rules with the conversation's layers, and grants are the allow rules that came with those.
	policy   *policy.Policy
	grants   []string
	tool     *tool.Tool
	plan     *tool.Plan
	request  policy.Request
	decision policy.Decision

	// hooked is what the PreToolUse and PermissionRequest hooks said.
	hooked hooks.Outcome
	// approved is the fingerprint that a person said yes to, and waiting the id of an approval still open.
	approved, waiting string
	// wasDeclined is set if a person has refused this call earlier in the conversation.
	wasDeclined bool
	// rounds counts the times that approval was sought.
	rounds int
	// declinedWith is what a person said as they declined the call.
	declinedWith string
	// notes are added to the result.
	notes []string
	// parking is set while the call runs apart from its request.
	parking *parking
	inner   invoker
}

func (g *Gateway) newJob(call tool.Call, parent *job) *job {
	if call.ID == "" {
		call.ID = "call_" + strconv.FormatUint(rand.Uint64(), 36)
	}
	if len(call.Input) == 0 || string(call.Input) == "null" {
		call.Input = []byte("{}")
	}
	conversation := call.Conversation
	j := &job{gateway: g, parent: parent, call: call, record: audit.Record{
		Time:         time.Now(),
		ID:           call.ID,
		Account:      conversation.Account.Name,
		Conversation: conversation.ID,
		Client:       conversation.Top().Client,
		Workspace:    conversation.Root(),
		Dir:          call.Dir(),
	}}
	if conversation.Parent != nil {
		j.record.Parent = conversation.Top().ID
	}
	j.record.Tool, _ = termtext.Clip(call.Tool, maxNameBytes)
	j.inner = invoker{gateway: g, template: call, parent: j}
	j.call.Invoker, j.call.Events = &j.inner, &j.inner
	return j
}

func (j *job) loadRules() (err error) {
	conversation := j.call.Conversation
	j.rules, err = j.gateway.options.Settings.Rules(conversation.Account)
	if err != nil {
		return err
	}
	j.rules = j.gateway.withOwnHooks(j.rules, conversation)
	var layers []policy.Layer
	layers, j.grants = j.gateway.layersOf(conversation, j.call.FromHook)
	j.policy = j.rules.Policy.With(layers...)
	j.call.Env = j.rules.Config.ChildEnv
	j.record.Mode = string(j.rules.Mode(conversation))
	return nil
}

func (j *job) lookUp(ctx context.Context) (err error) {
	if err := j.loadRules(); err != nil {
		return err
	}
	depth := 0
	for outer := j.parent; outer != nil; outer = outer.parent {
		depth++
	}
	if depth > maxNesting {
		return fmt.Errorf("calls are nested more than %d deep", maxNesting)
	}
	if !j.call.FromHook {
		j.gateway.Begin(j.call.Conversation, "startup")
	}
	if j.tool == nil {
		j.tool, err = j.rules.Catalog.Lookup(ctx, j.record.Tool)
	}
	if _, down := errors.AsType[*tool.UnavailableError](err); down {
		return err
	}
	if err != nil {
		return unknownTool{err}
	}
	j.record.Tool = j.tool.Name
	if j.policy.Withholds(j.tool) {
		return fmt.Errorf("this agent does not have the tool %s", j.tool.Name)
	}
	return nil
}

// unknownTool marks an error of the look-up, which MCP reports apart from a tool's own.
type unknownTool struct{ error }

func (j *job) validate() error {
	input := j.call.Input
	if !j.call.Checked {
		if err := rawjson.Check(input); err != nil {
			return fmt.Errorf("invalid input: %w", err)
		}
	}
	if !rawjson.IsObject(input) {
		return errors.New("invalid input: it must be a JSON object")
	}
	j.record.Input = input
	if key, found := rawjson.Repeated(input); found {
		return fmt.Errorf("invalid input: %.80q appears twice", key)
	}
	if j.tool.NeedsWorkspace && j.call.Conversation.Root() == "" {
		return errNoWorkspace
	}
	if j.tool.Schema != nil {
		if err := j.tool.Schema.Validate(input); err != nil {
			return fmt.Errorf("invalid input for %s: %w", j.tool.Name, err)
		}
	}
	return nil
}

func (j *job) prepare(ctx context.Context) (err error) {
	j.plan, err = j.tool.Prepare(ctx, &j.call)
	if err != nil {
		return err
	}
	conversation := j.call.Conversation
	j.request = policy.Request{
		Tool:    j.tool,
		Input:   j.call.Input,
		Effects: j.plan.Effects,
		Mode:    j.rules.Mode(conversation),
		Root:    conversation.Root(),
		Dir:     j.call.Dir(),
		Temp:    conversation.Temp(),
		Grants:  j.allGrants(),
	}
	j.request.RefusesAsks = j.rules.refusesAsks(conversation)
	if j.tool.StartsProcess || j.request.Mode == tool.ModeContained {
		j.request.Sandbox = j.gateway.options.Enforcement()
	}
	return nil
}

// decide judges the prepared call by the rules, the conversation's layers and what hooks have said: the strictest wins.
func (j *job) decide() {
	if j.met != nil {
		j.setDecision(withApprovers(j.met.decide(j)))
		return
	}
	j.request.HookAllowed = j.hooked.Verdict == policy.Allow || j.call.Typed
	layered := j.policy
	if j.hooked.Verdict == policy.Ask {
		layered = layered.With(policy.Ruling(hookDecision(j.hooked)))
	}
	decide := layered.Decide
	if j.explains {
		decide = layered.Explain
	}
	j.setDecision(withApprovers(decide(j.request)))
}

func (j *job) setDecision(decision policy.Decision) {
	j.decision = decision
	if j.record.Answer != "" && decision.Verdict == policy.Allow {
		return // the record keeps the ask that a person answered, not the rule that came of it
	}
	j.record.Decision, j.record.Rule, j.record.Source = string(decision.Verdict), decision.Rule, decision.Source
	j.record.Reason = ""
	if decision.Verdict != policy.Allow {
		j.record.Reason, _ = termtext.Clip(decision.Reason, 1000)
	}
}
