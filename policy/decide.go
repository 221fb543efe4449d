package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// judge holds what is worked out once for a request.
type judge struct {
	*ruleset
	*view
	Request
	anchors anchors
	// granted is the view's allow rules with the conversation's added.
	granted scope
	// blanket says why the whole call is allowed, short of rules and guards that restrict it.
	blanket Decision
	// last is the command matched most recently, which its other effects follow.
	last *subject
	// walked counts the entries that the call's recursive commands have had looked at, and chains the steps of rules with operators.
	walked, chained int
	// editing holds the commands that change a file, once that has been needed.
	editing map[*effect.Command]bool
	// knownLimits holds the call's limits, once they have been needed.
	knownLimits *confine.Limits
	// namedControls holds what git's config names in each working directory, once that has been needed.
	namedControls map[string][]string
}

func (p *ruleset) judge(req Request) judge {
	req.Mode = cmp.Or(req.Mode, tool.Mode(p.permissions.DefaultMode), tool.ModeDefault)
	if req.Mode == tool.ModeBypass && p.permissions.DisableBypassPermissionsMode == "disable" {
		req.Mode = tool.ModeDefault
	}
	if req.Mode == tool.ModeContained && !p.canContain(req.Sandbox) {
		req.Mode = tool.ModeAcceptEdits
	}
	req.Root = cmp.Or(req.Root, p.places.Workspace)
	req.Dir = cmp.Or(req.Dir, req.Root)
	j := judge{ruleset: p, view: p.view(req.Tool), Request: req, anchors: anchors{req.Root, p.places.Workspace, p.anyCase()}}
	j.granted = j.allow
	if len(req.Grants) > 0 && !p.managedOnly {
		j.granted = p.withGrants(j.allow, req.Tool, req.Grants)
	}
	return j
}

// decide returns the weightiest decision on the call, and shows the one on each effect to visit, which may be nil.
func (j *judge) decide(visit func(*effect.Effect, Decision)) Decision {
	if r := j.callRule(&j.deny); r != nil {
		return j.conclude(r.decision(), j.Effects, true)
	}
	j.blanket = j.blanketAllow()
	result := allowed("The call needs no permission.")
	if r := j.callRule(&j.ask); r != nil {
		result = r.decision()
	}
	for i := range j.Effects {
		d := j.effect(&j.Effects[i])
		if visit != nil {
			visit(&j.Effects[i], d)
		}
		firstGround := i == 0 && result.Verdict == Allow
		if firstGround || d.weight() > result.weight() {
			result = d
		}
	}
	if j.Tool.Upstream != nil && j.Tool.Upstream.Local {
		result = weightier(result, j.arguments())
	}
	return j.conclude(result, j.Effects, true)
}

// decideEffect judges an effect that is none of the call's own. The rules on the call as a whole have had their say.
func (j *judge) decideEffect(e *effect.Effect) Decision {
	j.blanket = j.blanketAllow()
	return j.conclude(j.effect(e), []effect.Effect{*e}, false)
}

// conclude adds to an objection every rule that matches, and says who may answer it.
func (j *judge) conclude(d Decision, effects []effect.Effect, wholeCall bool) Decision {
	if d.Verdict == Allow {
		return d
	}
	d.ModelMayAnswer = d.Verdict == Ask && !d.Personal && j.Mode == tool.ModeAuto && !slices.ContainsFunc(effects, opensTheSandbox)
	// An ask that is not personal met no rule.
	if d.Verdict == Ask && !d.Personal {
		return d
	}
	for _, r := range j.rules {
		if r.verdict != Allow && j.catches(r, effects, wholeCall) {
			d.Matches = append(d.Matches, Match{Verdict: r.verdict, Rule: r.Text, Source: r.Source, Approver: r.approver})
		}
	}
	return d
}

// catches reports whether one deny or ask rule matches, or might match, the call or any of the effects.
func (j *judge) catches(r *rule, effects []effect.Effect, wholeCall bool) bool {
	alone := scope{verdict: r.verdict}
	alone.add(r, j.Tool)
	if wholeCall && j.callRule(&alone) != nil {
		return true
	}
	j.walked, j.chained = 0, 0
	return slices.ContainsFunc(effects, func(e effect.Effect) bool {
		if e.Remote != nil {
			return j.catchesAtForge(r, &e)
		}
		if e.Kind == effect.UseServer {
			return r.bare() && r.namesServer(e.Name)
		}
		if e.How == effect.Watched && e.Kind == effect.Run {
			return alone.commands != nil && slices.ContainsFunc(cmdline.Spellings(e.Command), func(c *effect.Command) bool { return j.surelyMatches(r, c) })
		}
		_, match := j.certainRestriction(&alone, j.keptInside(&e))
		return match != no
	})
}

// withoutPrompt turns an ask into a deny where nobody is to be asked.
func (j *judge) withoutPrompt(d Decision) Decision {
	switch {
	case d.Verdict != Ask:
		return d
	case j.Mode == tool.ModeDontAsk, j.RefusesAsks:
		d.Reason += " Mode dontAsk refuses whatever would ask."
	case j.permissions.DenyInsteadOfPrompting:
		d.Reason += " The setting denyInsteadOfPrompting refuses whatever would ask."
	default:
		return d
	}
	d.Verdict, d.Personal = Deny, false
	return d
}

// callRule returns the first rule that matches the call as a whole.
func (j *judge) callRule(s *scope) *rule {
	for _, r := range s.calls {
		matches := r.param == nil || r.param.matches(j.Input, r.verdict)
		if matches && !j.suspends(r) {
			return r
		}
	}
	return nil
}

func (j *judge) blanketAllow() Decision {
	switch r := j.callRule(&j.granted); {
	case r != nil:
		return r.decision()
	case j.Mode == tool.ModeBypass:
		return allowed("Mode bypassPermissions allows it.")
	case j.HookAllowed:
		return Decision{Verdict: Allow, Reason: "A hook allowed it.", Source: SourceHook}
	case j.isContained():
		return allowed("Mode contained runs it in the sandbox, where it can be undone.")
	case j.sandbox.AutoAllowBashIfSandboxed && j.inWholeSandbox() && !has(j.Effects, effect.Reach):
		return allowed("It runs in the sandbox, and autoAllowBashIfSandboxed is set.")
	}
	return Decision{}
}

// inWholeSandbox reports whether the call is a command that runs with the sandbox's masks.
func (j *judge) inWholeSandbox() bool {
	return j.Sandbox.Masks && takesCommand(j.Tool) && j.confines(j.Request)
}

func has(effects []effect.Effect, kind effect.Kind) bool {
	return slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == kind })
}

// effect judges one effect: what restricts it first, then what permits it.
func (j *judge) effect(e *effect.Effect) Decision {
	switch {
	case e.Remote != nil:
		return j.atForge(e)
	case e.How == effect.Watched && e.Kind == effect.Run:
		return j.watchedRun(e)
	case e.How == effect.Watched && e.Kind == effect.Reach:
		return j.watchedReach(e)
	case e.How == effect.Watched:
		return j.watchedWrite(e)
	case j.restrictsOnly:
		return weightier(allowed("No rule matches."), j.objection(j.keptInside(e)))
	}
	if refusal := j.leavesBoundary(e); refusal.Verdict != "" {
		return refusal
	}
	e = j.keptInside(e)
	if e.How == effect.AsRepository {
		return j.repositoryPermission(e)
	}
	if j.inOwnTemp(e) {
		return allowed("The sandbox's temp folder needs no permission.")
	}
	objection := weightier(j.selfGuard(e), j.objection(e))
	if objection.Verdict == Deny {
		return objection
	}
	permission := j.permission(e)
	if objection.Verdict == "" || permission.Verdict == Deny {
		return permission
	}
	return objection
}

// objection says what the deny and ask rules make of an effect. It has no verdict if none matches.
func (j *judge) objection(e *effect.Effect) Decision {
	denied := j.objectionIn(&j.deny, e)
	if denied.Verdict == Deny {
		return denied
	}
	return weightier(denied, j.objectionIn(&j.ask, e))
}

func (j *judge) objectionIn(s *scope, e *effect.Effect) Decision {
	r, match := j.certainRestriction(s, e)
	if match == no {
		return Decision{}
	}
	if match == yes {
		d := r.decision()
		d.Reason = fmt.Sprintf("The %s rule %s matches %s.", r.verdict, r.Text, j.describe(e))
		return d
	}
	d := personal("The %s rule %s may apply to %s.", r.verdict, r.Text, j.describe(e))
	d.Rule, d.Source = r.Text, r.Source
	if e.Tree && e.Kind == effect.Read && e.Path.Real != "" {
		d.Reason += " Name a narrower folder, or search with the Grep tool, which leaves such files out."
	}
	return d
}

// certainRestriction is restriction, less the doubts that the run will resolve.
func (j *judge) certainRestriction(s *scope, e *effect.Effect) (*rule, certainty) {
	if len(s.commands)+len(s.reads)+len(s.writes) == 0 || !j.watched() {
		return j.restriction(s, e)
	}
	itself := *e
	itself.Tree = false // what lies under a folder is only ever a doubt, and costs a walk
	r, match := j.restriction(s, &itself)
	if match == yes || match == no && !e.Tree {
		return r, match
	}
	return j.restriction(j.doubts(s, e), e)
}

// restriction returns the deny or ask rule that most surely matches the effect.
func (j *judge) restriction(s *scope, e *effect.Effect) (*rule, certainty) {
	switch e.Kind {
	case effect.Read:
		if e.How == effect.AsRepository {
			return nil, no
		}
		return j.pathRestriction(s.reads, e)
	case effect.Write:
		return j.pathRestriction(s.writes, e)
	case effect.Open:
		return j.pathRestriction(s.writes, &effect.Effect{Path: e.Path}) // the masks see to what is under it
	case effect.Run:
		return j.commandRestriction(s.commands, e.Command)
	case effect.Unknown:
		if cmdline.IsInline(e) {
			return inlineRestriction(s.commands, e.Name)
		}
		// A Run stands beside a command that is only partly known, and is matched for it.
		for _, rules := range [...][]*rule{s.commands, s.writes, s.reads} {
			if len(rules) > 0 && e.How != effect.AsOperand {
				return rules[0], maybe
			}
		}
	case effect.Reach:
		if r := j.hostRule(s, e.Name); r != nil {
			return r, yes
		}
	case effect.UseServer:
		if r := j.serverRule(s.verdict, e.Name); r != nil {
			return r, yes
		}
	case effect.StartAgent, effect.Use:
		if r := j.nameRule(s, e.Name); r != nil {
			return r, yes
		}
	}
	return nil, no
}

func first(rules []*rule, matches func(*rule) bool) *rule {
	if i := slices.IndexFunc(rules, matches); i >= 0 {
		return rules[i]
	}
	return nil
}

func (j *judge) nameRule(s *scope, name string) *rule {
	name = composed(strings.ToLower(strings.TrimPrefix(name, "/")))
	return first(s.names, func(r *rule) bool { return wildcard(composed(strings.ToLower(string(r.name)))).matches(name) })
}

// permission says what the mode and the allow rules make of an effect.
func (j *judge) permission(e *effect.Effect) Decision {
	switch e.Kind {
	case effect.Read:
		return j.readPermission(e)
	case effect.Write:
		return j.writePermission(e)
	case effect.Run:
		return j.commandPermission(e)
	case effect.Reach:
		return j.reachPermission(e)
	case effect.Open:
		return j.openPermission(e)
	case effect.StartAgent:
		return allowed("Starting an agent needs no permission: each of its calls is judged.")
	case effect.UseServer:
		return allowed("A server's resources and prompts need no permission.")
	case effect.Use:
		if j.Mode == tool.ModePlan && j.Tool.Upstream != nil && !j.Tool.ReadOnly {
			return decided(Deny, "Mode plan refuses %s, which is not marked read-only.", j.Tool.Name)
		}
		return j.byRule(j.nameRule(&j.granted, e.Name), e)
	case effect.Change:
		if j.Mode == tool.ModePlan {
			return decided(Deny, "Mode plan refuses changes until the plan is approved.")
		}
		return allowed("The change needs no permission.")
	case effect.Consent:
		return personal("A person must agree: %s.", strings.TrimSuffix(e.Why, "."))
	case effect.Lose:
		return j.lossPermission()
	case effect.Unsandbox:
		return j.unsandboxPermission()
	}
	if cmdline.IsInline(e) {
		return allowed("The command's own permission covers its code.")
	}
	if j.Mode == tool.ModePlan {
		return decided(Deny, "Mode plan refuses %s until the plan is approved.", j.describe(e))
	}
	if j.blanket.Verdict == Allow {
		return j.blanket
	}
	return decided(Ask, "No rule can match %s, so mode %s asks.", j.describe(e), j.Mode)
}

// byRule allows an effect by r, which may be nil, or by what allows the whole call.
func (j *judge) byRule(r *rule, e *effect.Effect) Decision {
	switch {
	case r != nil:
		return r.decision()
	case j.blanket.Verdict == Allow:
		return j.blanket
	}
	return j.noRule(e)
}

func (j *judge) noRule(e *effect.Effect) Decision {
	return Decision{Verdict: Ask, Reason: "No rule allows " + j.describe(e) + " in mode " + string(j.Mode) + "."}
}

func (j *judge) unsandboxPermission() Decision {
	switch {
	case !j.sandbox.Enabled:
		return allowed("The sandbox is off.")
	case j.isExcluded(j.Request):
		return allowed("The command is in sandbox.excludedCommands.")
	case !j.sandbox.AllowUnsandboxedCommands:
		return decided(Deny, "The setting sandbox.allowUnsandboxedCommands is false: run the command without dangerouslyDisableSandbox.")
	}
	return personal("Running outside the sandbox needs a person's approval.")
}
