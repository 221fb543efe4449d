// Package plan provides the tools that enter and leave plan mode. The policy enforces the mode.
package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	family = "session"
	// maxPlan is less than an approval can show, so that nobody approves text that they were not shown.
	maxPlan = 60 << 10
)

// Options say what the settings make of a conversation.
type Options struct {
	// Mode is the mode in force.
	Mode func(*tool.Conversation) tool.Mode
	// MayPrompt reports whether the person can be asked anything.
	MayPrompt func(*tool.Conversation) bool
}

type planner struct {
	Options
	states tool.Slot[*state]
}

type state struct {
	mu sync.Mutex // guards the fields below
	// before is the conversation's own mode when it began to plan, and approved the number of its plans so far.
	before   tool.Mode
	approved int
}

// Tools returns EnterPlanMode and ExitPlanMode.
func Tools(options Options) []*tool.Tool {
	p := &planner{options, tool.Slot[*state]{New: func(*tool.Conversation) *state { return new(state) }}}
	return []*tool.Tool{
		tool.New(tool.Spec{
			Name: "EnterPlanMode", LeadOnly: true, Family: family, ReadOnly: true, Idempotent: true, Deferred: true,
			Description: "Switch to plan mode before a large or unclear change. Until the user approves a plan through ExitPlanMode, " +
				"you can read and search, and every edit and every command that is not read-only is refused.",
		}, p.enter),
		tool.New(tool.Spec{
			Name: "ExitPlanMode", LeadOnly: true, Family: family,
			Description: "In plan mode, show the user your finished plan and ask to begin. Changes are possible again only if they approve.",
		}, p.exit),
	}
}

func (p *planner) enter(_ context.Context, call *tool.Call, _ struct{}) (*tool.Plan, error) {
	return &tool.Plan{Run: func(context.Context) (*tool.Result, error) {
		c := call.Conversation
		if !p.MayPrompt(c) {
			return nil, errors.New("these settings forbid asking the user, so no plan could be approved; state your plan in your reply instead")
		}
		s := p.states.Of(c)
		s.mu.Lock()
		defer s.mu.Unlock()
		if p.Mode(c) != tool.ModePlan {
			s.before = c.Mode()
		}
		c.SetMode(tool.ModePlan)
		const text = "Plan mode is on: changes are refused. Explore, then call ExitPlanMode with your plan."
		result := tool.Text(text)
		result.Response = tool.Respond(func() enterResponse { return enterResponse{text} })
		return result, nil
	}}, nil
}

type enterResponse struct {
	Message string `json:"message"`
}

type exitInput struct {
	Plan string `json:"plan,omitempty" desc:"The whole plan, in Markdown"`
	// Models that learnt another form of the tool send this.
	AllowedPrompts []map[string]string `json:"allowedPrompts,omitempty" desc:"Ignored"`
}

type exitResponse struct {
	Plan    string `json:"plan"`
	IsAgent bool   `json:"isAgent"`
}

func (p *planner) exit(_ context.Context, call *tool.Call, in exitInput) (*tool.Plan, error) {
	c := call.Conversation
	if mode := p.Mode(c); mode != tool.ModePlan {
		return nil, fmt.Errorf("the mode is %s, not plan, so there is nothing to leave; go ahead", mode)
	}
	if len(in.Plan) > maxPlan {
		return nil, fmt.Errorf("plan is over %d bytes; shorten it", maxPlan)
	}
	s := p.states.Of(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	return &tool.Plan{
		// The number keeps a yes "for this conversation" from covering a later plan.
		Effects: []effect.Effect{{Kind: effect.Consent, Name: strconv.Itoa(s.approved + 1), Why: "plan mode ends, and work on the plan begins"}},
		Preview: func() string {
			return cmp.Or(strings.TrimSpace(in.Plan), "The model sent no plan here; see its reply.")
		},
		Run: func(context.Context) (*tool.Result, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.approved++
			c.SetMode(s.before)
			if p.Mode(c) == tool.ModePlan {
				c.SetMode(tool.ModeDefault) // the settings themselves start in plan mode
			}
			result := tool.Textf("The user approved the plan; carry it out. The mode is now %s.", p.Mode(c))
			result.Response = tool.Respond(func() exitResponse { return exitResponse{in.Plan, c.Parent != nil} })
			return result, nil
		},
	}, nil
}
