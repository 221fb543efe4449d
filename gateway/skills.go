package gateway

import (
	"slices"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// A skill's rules last until the person next speaks. An MCP server cannot see that, so there time bounds them. What loosens ends sooner.
const (
	allowedOverMCP   = 10 * time.Minute
	forbiddenOverMCP = time.Hour
)

// skillRuleKind tells apart the rules that one skill can bring.
type skillRuleKind uint8

const (
	pickedSkill skillRuleKind = iota
	allowedTools
	disallowedTools
)

// skillRules are rules that hold while the model follows a skill.
type skillRules struct {
	// skill and kind identify them: loading a skill again renews its rules.
	skill string
	kind  skillRuleKind
	allow []string
	// layer enforces deny.
	deny  []config.Rule
	layer policy.Layer
	// expires is set where the end of the turn cannot be seen.
	expires time.Time
}

func (r *skillRules) expired() bool { return !r.expires.IsZero() && time.Now().After(r.expires) }

func (s *session) addSkillRules(rules *skillRules) (withdraw func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skills = slices.DeleteFunc(s.skills, func(old *skillRules) bool { return old.skill == rules.skill && old.kind == rules.kind })
	s.skills = append(s.skills, rules)
	return func() { s.dropSkillRules(func(other *skillRules) bool { return other == rules }) }
}

func (s *session) dropSkillRules(ended func(*skillRules) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.skills = slices.DeleteFunc(s.skills, ended)
}

// skillRulesOf lists those in force in a conversation, or in one above it.
func (g *Gateway) skillRulesOf(conversation *tool.Conversation) (all []*skillRules) {
	for c := conversation; c != nil; c = c.Parent {
		s := g.sessions.Of(c)
		s.mu.Lock()
		all = append(all, s.skills...)
		s.mu.Unlock()
	}
	return slices.DeleteFunc(all, (*skillRules).expired)
}

// expiry is when a skill's rules end by time, or zero if the end of the caller's turn can be seen.
func expiry(call *tool.Call, overMCP time.Duration) time.Time {
	if call.Client != nil && call.Conversation.Parent == nil {
		return time.Now().Add(overMCP)
	}
	return time.Time{}
}

// Pick begins a turn in which the person has chosen a skill. That stands for an allow rule for it.
func (g *Gateway) Pick(call *tool.Call, skill string) (withdraw func()) {
	g.EndTurn(call.Conversation, skill) // this may repeat a paused call, which still needs the skill's rules
	rule := string(tool.SkillRules) + "(" + skill + ")"
	return g.sessions.Of(call.Conversation).addSkillRules(&skillRules{skill: skill, kind: pickedSkill, allow: []string{rule}, expires: expiry(call, allowedOverMCP)})
}

// Allow adds a skill's allow rules to the caller's turn.
func (g *Gateway) Allow(call *tool.Call, skill string, rules []string) (withdraw func()) {
	return g.sessions.Of(call.Conversation).addSkillRules(&skillRules{skill: skill, kind: allowedTools, allow: rules, expires: expiry(call, allowedOverMCP)})
}

// Forbid adds a skill's deny rules to the caller's turn.
func (g *Gateway) Forbid(call *tool.Call, skill string, rules []string) (withdraw func(), err error) {
	current, err := g.options.Settings.Rules(call.Conversation.Account)
	if err != nil {
		return nil, err
	}
	forbidden := &skillRules{skill: skill, kind: disallowedTools, expires: expiry(call, forbiddenOverMCP)}
	for _, rule := range rules {
		forbidden.deny = append(forbidden.deny, config.Rule{Text: rule, Source: "the skill " + skill})
	}
	prohibition := policy.Prohibition{Rules: forbidden.deny, Note: "It is in the disallowed-tools of the skill " + skill + "."}
	if !forbidden.expires.IsZero() {
		prohibition.Lapsing = true
		prohibition.Note += " toolgate cannot see whether the model still follows that skill, so a person decides."
	}
	forbidden.layer, err = current.Policy.Forbid(prohibition)
	if err != nil {
		return nil, err
	}
	return g.sessions.Of(call.Conversation).addSkillRules(forbidden), nil
}

// Forbidden lists the deny rules that skills have put on a conversation.
func (g *Gateway) Forbidden(conversation *tool.Conversation) (rules []config.Rule) {
	for _, skill := range g.skillRulesOf(conversation) {
		rules = append(rules, skill.deny...)
	}
	return rules
}

// Inherit binds a new sub-agent by its parent's hooks and by what its parent's turn forbids, however long it outlasts that turn.
func (g *Gateway) Inherit(conversation *tool.Conversation) {
	g.inheritHooks(conversation)
	for _, rules := range g.skillRulesOf(conversation.Parent) {
		if rules.layer != nil {
			g.sessions.Of(conversation).addSkillRules(rules)
		}
	}
}

// EndTurn withdraws the rules of every skill but the one named.
func (g *Gateway) EndTurn(conversation *tool.Conversation, except string) {
	g.sessions.Of(conversation).dropSkillRules(func(rules *skillRules) bool { return rules.skill != except })
}
