// Package gateway is the one road that every call takes. pipeline.go reads top to bottom as the life of a call.
package gateway

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// Settings holds each account's rules as they change.
type Settings interface {
	// Rules returns what binds the account now. If it fails, no call runs.
	Rules(*tool.Account) (*Rules, error)
	// Save adds to the account's settings, for good. The next Rules has it.
	Save(account *tool.Account, addition config.Addition) error
	// Reload has the next Rules include what another process has just saved.
	Reload(*tool.Account)
}

// Options are the gateway's services.
type Options struct {
	Settings  Settings
	Audit     *audit.Log
	Approvals *approval.Store
	Log       *slog.Logger
	// ApproveFlags is what `toolgate approve ID` needs after it to find this gateway's state.
	ApproveFlags string
	// ConsoleURL is where people reach the console, if that is known.
	ConsoleURL string
	// Enforcement says what the machine's sandbox can do.
	Enforcement func() confine.Enforcement
	// Admit, if set, comes before all else, and can hold a call back or turn it away. done follows the call.
	Admit func(context.Context, *tool.Call) (done func(), err error)
	// Traces, if set, takes a span for each call.
	Traces *trace.Exporter
	// Observe, if set, is told of every finished call.
	Observe func(*audit.Record)
	// Began, if set, is told that a conversation has begun. It must not wait.
	Began func()
	// Restored, if set, returns a note on what a person has undone of a conversation's changes since the last one, or "".
	Restored func(conversation string) string
	// Judge, if set, returns the model that answers a conversation's prompt and agent hooks, or nil.
	Judge func(*tool.Conversation) hooks.Judge
	// Review, if set, has a model allow or deny a call in mode auto. On any error the person is asked.
	Review func(ctx context.Context, conversation *tool.Conversation, tool string, input []byte) (allow bool, reason string, err error)
}

// Gateway runs calls. It is safe for concurrent use.
type Gateway struct {
	options  Options
	sessions tool.Slot[*session]
	// hasBooks is set once any conversation has asked.
	hasBooks atomic.Bool
	// live holds, by id, each *tool.Conversation that has begun and not ended.
	live sync.Map
	// hasOwnHooks is set once any skill or agent has added hooks. Until then no call looks for them.
	hasOwnHooks atomic.Bool
	// parked holds calls whose inner call waits for a person. They are rejoined by their repetition.
	parked park.Lot[*tool.Result, struct{}]

	// background runs async hooks until Close.
	background     sync.WaitGroup
	backgroundCtx  context.Context
	stopBackground context.CancelFunc
}

// New returns a gateway. It starts nothing.
func New(options Options) *Gateway {
	g := &Gateway{options: options}
	g.sessions.New = g.newSession
	g.backgroundCtx, g.stopBackground = context.WithCancel(context.Background())
	return g
}

// Tools lists what an account may call.
func (g *Gateway) Tools(ctx context.Context, account *tool.Account) ([]*tool.Tool, error) {
	rules, err := g.options.Settings.Rules(account)
	if err != nil {
		return nil, err
	}
	return rules.Catalog.Tools(ctx), nil
}

// Lookup returns the tool that a call by this name would reach, or nil.
func (g *Gateway) Lookup(ctx context.Context, account *tool.Account, name string) *tool.Tool {
	rules, err := g.options.Settings.Rules(account)
	if err != nil {
		return nil
	}
	found, _ := rules.Catalog.Lookup(ctx, name) // the call itself says why there is none
	return found
}

// Invoker returns the gateway as seen by a caller whose calls default to the fields of template.
func (g *Gateway) Invoker(template tool.Call) tool.Invoker {
	return &invoker{gateway: g, template: template}
}

// Policy returns all that binds a conversation's own calls: its account's settings, and the layers on top.
func (g *Gateway) Policy(conversation *tool.Conversation) (*policy.Policy, error) {
	rules, err := g.options.Settings.Rules(conversation.Account)
	if err != nil {
		return nil, err
	}
	layers, _ := g.layersOf(conversation, false)
	return rules.Policy.With(layers...), nil
}

// Close cancels parked calls and gives async hooks a moment to finish.
func (g *Gateway) Close() {
	g.parked.Close()
	grace := time.AfterFunc(2*time.Second, g.stopBackground)
	g.background.Wait()
	grace.Stop()
	g.stopBackground()
}

// Conversations lists those that have begun and not ended, without their sub-agents'.
func (g *Gateway) Conversations() (live []*tool.Conversation) {
	for _, conversation := range g.live.Range {
		live = append(live, conversation.(*tool.Conversation))
	}
	slices.SortFunc(live, func(a, b *tool.Conversation) int { return a.Started.Compare(b.Started) })
	return live
}

func (g *Gateway) enrol(conversation *tool.Conversation) {
	g.live.Store(conversation.ID, conversation)
	conversation.OnEnd(func() { g.live.CompareAndDelete(conversation.ID, conversation) })
	if g.options.Began != nil {
		g.options.Began()
	}
}

func (g *Gateway) isLive(id string) bool {
	_, live := g.live.Load(id)
	return live
}
