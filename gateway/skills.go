package gateway

import (
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// An MCP server cannot see where a model's turn ends, so there time bounds a skill's rules. What loosens ends sooner.
const (
	allowedOverMCP   = 10 * time.Minute
	forbiddenOverMCP = time.Hour
)

// turn holds the rules of the skills that a conversation has loaded since its person last spoke.
type turn struct {
	mu   sync.Mutex // guards lent
	lent []*lent
}

// lent is a skill's allowed or disallowed tools.
type lent struct {
	// skill and kind identify it: loading a skill again renews its rules.
	skill, kind string
	allow       []string
	deny        []config.Rule
	denying     *policy.Policy
	// expires is set where the end of the turn cannot be seen.
	expires time.Time
}

func (t *turn) drop(ended func(*lent) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lent = slices.DeleteFunc(t.lent, ended)
}

func (t *turn) add(rules *lent) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lent = append(slices.DeleteFunc(t.lent, func(l *lent) bool { return l.skill == rules.skill && l.kind == rules.kind }), rules)
}

func (g *Gateway) lend(call *tool.Call, rules *lent, overMCP time.Duration) (withdraw func()) {
	if call.Client != nil && call.Conversation.Parent == nil {
		rules.expires = time.Now().Add(overMCP)
	}
	t := &g.sessions.Of(call.Conversation).turn
	t.add(rules)
	return func() { t.drop(func(l *lent) bool { return l == rules }) }
}

// inForce lists what is lent to a conversation, or to one above it.
func (g *Gateway) inForce(c *tool.Conversation) (all []*lent) {
	for ; c != nil; c = c.Parent {
		t := &g.sessions.Of(c).turn
		t.mu.Lock()
		all = append(all, t.lent...)
		t.mu.Unlock()
	}
	return slices.DeleteFunc(all, func(l *lent) bool { return !l.expires.IsZero() && time.Now().After(l.expires) })
}

// Pick begins a turn in which the person has chosen a skill. That stands for an allow rule for it.
func (g *Gateway) Pick(call *tool.Call, skill string) (withdraw func()) {
	g.EndTurn(call.Conversation, skill) // this may repeat a paused call, which still needs the skill's rules
	return g.lend(call, &lent{skill: skill, kind: "picked", allow: []string{"Skill(" + skill + ")"}}, allowedOverMCP)
}

// Allow adds a skill's allow rules to the caller's turn.
func (g *Gateway) Allow(call *tool.Call, skill string, rules []string) (withdraw func()) {
	return g.lend(call, &lent{skill: skill, kind: "allowed", allow: rules}, allowedOverMCP)
}

// Forbid adds a skill's deny rules to the caller's turn.
func (g *Gateway) Forbid(call *tool.Call, skill string, rules []string, places policy.Places) (withdraw func(), err error) {
	forbidden := &lent{skill: skill, kind: "disallowed"}
	for _, rule := range rules {
		forbidden.deny = append(forbidden.deny, config.Rule{Text: rule, Source: "the skill " + skill})
	}
	if forbidden.denying, err = policy.Compile(&config.Settings{Permissions: config.Permissions{Deny: forbidden.deny}}, places); err != nil {
		return nil, err
	}
	return g.lend(call, forbidden, forbiddenOverMCP), nil
}

// Forbidden lists the deny rules that skills have put on a conversation.
func (g *Gateway) Forbidden(conversation *tool.Conversation) (rules []config.Rule) {
	for _, l := range g.inForce(conversation) {
		rules = append(rules, l.deny...)
	}
	return rules
}

// Inherit binds a new sub-agent by what its parent's turn forbids, however long it outlasts that turn.
func (g *Gateway) Inherit(conversation *tool.Conversation) {
	for _, l := range g.inForce(conversation.Parent) {
		if l.denying != nil {
			g.sessions.Of(conversation).turn.add(l)
		}
	}
}

// EndTurn withdraws the rules of every skill but the one named.
func (g *Gateway) EndTurn(conversation *tool.Conversation, except string) {
	g.sessions.Of(conversation).turn.drop(func(l *lent) bool { return l.skill != except })
}

// underSkills judges the call again with what the turn's skills allow, and then by what they forbid.
func (j *job) underSkills(decision policy.Decision) policy.Decision {
	if j.call.FromHook {
		return decision
	}
	all := j.gateway.inForce(j.call.Conversation)
	for _, l := range all {
		j.request.Grants = append(slices.Clip(j.request.Grants), l.allow...)
	}
	if len(all) > 0 && decision.Verdict != policy.Allow && j.hooked.Verdict != policy.Ask {
		decision = j.rules.Policy.Decide(j.request)
	}
	for _, l := range all {
		if l.denying != nil && decision.Verdict != policy.Deny {
			if objection, objects := j.objection(l); objects {
				decision = objection
			}
		}
	}
	return decision
}

// objection is what a skill's deny rules say against the call. Where its turn may be over unseen, the person decides.
func (j *job) objection(l *lent) (decision policy.Decision, objects bool) {
	request := j.request
	request.Mode, request.Grants = tool.ModeBypass, nil
	// The decision on the whole names one ground only, and that may be no rule of the skill's.
	explained := l.denying.Explain(request)
	for _, part := range append(explained.Parts, policy.Part{Verdict: explained.Verdict, Reason: explained.Reason, Rule: explained.Rule, Source: explained.Source}) {
		if part.Rule != "" && part.Verdict != policy.Allow && decision.Verdict != policy.Deny {
			decision = policy.Decision{Verdict: part.Verdict, Reason: part.Reason, Rule: part.Rule, Source: part.Source, Personal: true}
		}
	}
	if decision.Rule == "" {
		return decision, false
	}
	decision.Reason += " It is in the disallowed-tools of the skill " + l.skill + "."
	if j.deniesAsks() {
		decision.Verdict = policy.Deny
	} else if !l.expires.IsZero() {
		decision.Verdict = policy.Ask
		decision.Reason += " toolgate cannot see whether the model still follows that skill, so a person decides."
	}
	return decision, true
}
