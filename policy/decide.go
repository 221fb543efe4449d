package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// judge holds what is worked out once for a request.
type judge struct {
	*Policy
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
}

func (p *Policy) judge(req Request) judge {
	req.Mode = cmp.Or(req.Mode, tool.Mode(p.permissions.DefaultMode), tool.ModeDefault)
	if req.Mode == tool.ModeBypass && p.permissions.DisableBypassPermissionsMode == "disable" {
		req.Mode = tool.ModeDefault
	}
	req.Root = cmp.Or(req.Root, p.places.Workspace)
	req.Dir = cmp.Or(req.Dir, req.Root)
	j := judge{Policy: p, view: p.view(req.Tool), Request: req, anchors: anchors{req.Root, p.places.Workspace, p.anyCase()}}
	j.granted = j.allow
	if len(req.Grants) > 0 && !p.managedOnly {
		j.granted = p.withGrants(j.allow, req.Tool, req.Grants)
	}
	return j
}

// Decide judges a call.
func (p *Policy) Decide(req Request) Decision {
	j := p.judge(req)
	return j.withoutPrompt(j.decide(nil))
}

// Explain is Decide with the decision on each part of the call.
func (p *Policy) Explain(req Request) Decision {
	var parts []Part
	listed := map[Part]bool{}
	j := p.judge(req)
	decision := j.withoutPrompt(j.decide(func(e *effect.Effect, d Decision) {
		// A command's own files are worth a line only when they stand in its way.
		if d.Verdict == Allow && e.How != effect.Directly {
			return
		}
		d = j.withoutPrompt(d)
		if part := (Part{j.describe(e), d.Verdict, d.Reason, d.Rule, d.Source}); !listed[part] {
			listed[part] = true
			parts = append(parts, part)
		}
	}))
	decision.Parts = parts
	return decision
}

// decide returns the weightiest decision, and shows the one on each effect to visit.
func (j *judge) decide(visit func(*effect.Effect, Decision)) Decision {
	if r := j.callRule(&j.deny); r != nil {
		return r.decision()
	}
	j.blanket = j.blanketAllow()
	result := Decision{Verdict: Allow, Reason: "The call needs no permission."}
	if r := j.callRule(&j.ask); r != nil {
		result = r.decision()
	}
	for i := range j.Effects {
		d := j.effect(&j.Effects[i])
		if visit != nil {
			visit(&j.Effects[i], d)
		}
		if d.weight() > result.weight() || i == 0 && result.Verdict == Allow {
			result = d
		}
	}
	if j.Tool.Upstream != nil && j.Tool.Upstream.Local {
		result = weightier(result, j.arguments())
	}
	return result
}

func (d Decision) weight() int {
	switch {
	case d.Verdict == Deny:
		return 4
	case d.Personal:
		return 3
	case d.Verdict == Ask:
		return 2
	case d.Rule != "":
		return 1
	}
	return 0
}

func weightier(a, b Decision) Decision {
	if b.weight() > a.weight() {
		return b
	}
	return a
}

func (r *rule) decision() Decision {
	return Decision{Verdict: r.verdict, Reason: r.reason, Rule: r.Text, Source: r.Source, Personal: r.verdict == Ask}
}

func allowed(reason string) Decision { return Decision{Verdict: Allow, Reason: reason} }

func decided(verdict Verdict, format string, args ...any) Decision {
	return Decision{Verdict: verdict, Reason: fmt.Sprintf(format, args...)}
}

func personal(format string, args ...any) Decision {
	return Decision{Verdict: Ask, Reason: fmt.Sprintf(format, args...), Personal: true}
}

// withoutPrompt turns an ask into a deny where nobody is to be asked.
func (j *judge) withoutPrompt(d Decision) Decision {
	switch {
	case d.Verdict != Ask:
		return d
	case j.Mode == tool.ModeDontAsk:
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
		if (r.param == nil || r.param.matches(j.Input, r.verdict)) && !j.suspends(r) {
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
	case j.sandbox.AutoAllowBashIfSandboxed && j.Sandboxed && takesCommand(j.Tool.Name) && j.Tool.Upstream == nil && j.confines(j.Request) && !has(j.Effects, effect.Reach):
		return allowed("It runs in the sandbox, and autoAllowBashIfSandboxed is set.")
	}
	return Decision{}
}

func has(effects []effect.Effect, kind effect.Kind) bool {
	return slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == kind })
}

// effect judges one effect: what restricts it first, then what permits it.
func (j *judge) effect(e *effect.Effect) Decision {
	if j.places.Isolation != nil {
		var settled Decision
		if e, settled = j.inCell(e); settled.Verdict != "" {
			return settled
		}
	}
	if j.inOwnTemp(e) {
		return allowed("The sandbox's temp folder needs no permission.")
	}
	d := j.selfGuard(e)
	for _, s := range [...]*scope{&j.deny, &j.ask} {
		switch r, match := j.restriction(s, e); match {
		case yes:
			found := r.decision()
			found.Reason = fmt.Sprintf("The %s rule %s matches %s.", r.verdict, r.Text, j.describe(e))
			d = weightier(d, found)
		case maybe:
			found := personal("The %s rule %s may apply to %s.", r.verdict, r.Text, j.describe(e))
			found.Rule, found.Source = r.Text, r.Source
			if e.Tree && e.Kind == effect.Read && e.Path.Real != "" {
				found.Reason += " Name a narrower folder, or search with the Grep tool, which leaves such files out."
			}
			d = weightier(d, found)
		}
		if d.Verdict == Deny {
			return d
		}
	}
	if permission := j.permission(e); d.Verdict == "" || permission.Verdict == Deny {
		return permission
	}
	return d
}

// restriction returns the deny or ask rule that most surely matches the effect.
func (j *judge) restriction(s *scope, e *effect.Effect) (*rule, certainty) {
	switch e.Kind {
	case effect.Read:
		return j.pathRestriction(s.reads, e)
	case effect.Write:
		return j.pathRestriction(s.writes, e)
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

func (j *judge) hostRule(s *scope, host string) *rule {
	return first(s.hosts, func(r *rule) bool { return r.host.matches(host) })
}

func (j *judge) nameRule(s *scope, name string) *rule {
	return first(s.names, func(r *rule) bool {
		return wildcard(composed(strings.ToLower(string(r.name)))).matches(composed(strings.ToLower(strings.TrimPrefix(name, "/"))))
	})
}

// permission says what the mode and the allow rules make of an effect.
func (j *judge) permission(e *effect.Effect) Decision {
	switch e.Kind {
	case effect.Read, effect.Write:
		return j.pathPermission(e)
	case effect.Run:
		return j.commandPermission(e)
	case effect.Reach:
		return j.byRule(j.hostRule(&j.granted, e.Name), e)
	case effect.StartAgent:
		return allowed("Starting an agent needs no permission: each of its calls is judged.")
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
	return Decision{Verdict: Ask, Reason: "No rule allows " + j.describe(e) + " in mode " + string(j.Mode) + "."}
}

func (j *judge) unsandboxPermission() Decision {
	switch {
	case !j.sandbox.Enabled:
		return allowed("The sandbox is off.")
	case j.Excluded(j.Request):
		return allowed("The command is in sandbox.excludedCommands.")
	case !j.sandbox.AllowUnsandboxedCommands:
		return decided(Deny, "The setting sandbox.allowUnsandboxedCommands is false: run the command without dangerouslyDisableSandbox.")
	}
	return personal("Running outside the sandbox needs a person's approval.")
}

// describe names an effect so that it fits into a sentence.
func (j *judge) describe(e *effect.Effect) string {
	switch e.Kind {
	case effect.Read, effect.Write:
		return j.describePath(e)
	case effect.Run:
		return quoteCommand(e.Command)
	case effect.Reach:
		return "connecting to " + e.Name
	case effect.StartAgent:
		return "the agent " + e.Name
	case effect.Unsandbox:
		return "running outside the sandbox"
	case effect.Unknown:
		if e.Command != nil {
			return quoteCommand(e.Command) + " (" + e.Why + ")"
		}
		return "what cannot be analysed (" + e.Why + ")"
	}
	return strings.TrimSpace(j.Tool.Name + " " + e.Name)
}

func quoteCommand(c *effect.Command) string {
	const longest = 200
	if c == nil {
		return "a command"
	}
	text := c.Text
	if text == "" {
		text = showGaps(strings.Join(c.Argv, " "))
	}
	if len(text) > longest {
		text = strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return "`" + text + "`"
}

func showGaps(text string) string {
	if !strings.Contains(text, effect.Gap) {
		return text
	}
	return strings.NewReplacer(effect.Gaps, "…", effect.Gap, "…", "\x01", "", "\x02", "").Replace(text)
}
