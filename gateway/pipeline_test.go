package gateway

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/spool"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// bench is a gateway over made-up tools, with default settings and no upstreams.
type bench struct {
	*Gateway
	rules        *Rules
	conversation *tool.Conversation
}

func (b *bench) Rules(*tool.Account) (*Rules, error)                   { return b.rules, nil }
func (*bench) Reload(*tool.Account)                                    {}
func (*bench) Save(*tool.Account, config.Addition) error               { return errors.ErrUnsupported }
func (noUpstreams) Tools(context.Context) []*tool.Tool                 { return nil }
func (noUpstreams) Lookup(context.Context, string) (*tool.Tool, error) { return nil, nil }
func (noUpstreams) Named(string) *tool.Tool                            { return nil }
func (noUpstreams) Outages() []string                                  { return nil }

type noUpstreams struct{}

func newBench(t *testing.T, tools ...*tool.Tool) *bench {
	state := t.TempDir()
	database, log := store.New(state), audit.New(state)
	b := &bench{conversation: tool.NewConversation(&tool.Account{Name: "me", Workspace: t.TempDir(), Output: spool.Folder{Dir: t.TempDir()}})}
	var err error
	b.rules, err = Compile(&config.Config{Settings: config.Defaults()}, policy.Places{}, tools, noUpstreams{})
	if err != nil {
		t.Fatal(err)
	}
	b.Gateway = New(Options{Settings: b, Audit: log, Approvals: approval.NewStore(database), Log: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() {
		b.conversation.End()
		b.Close()
		log.Close()
		database.Close()
	})
	return b
}

func (b *bench) call(t *testing.T, name string, asker tool.Asker) *tool.Result {
	return b.Call(t.Context(), tool.Call{Tool: name, Conversation: b.conversation, Asker: asker})
}

func fake(name string, prepare func(*tool.Call) *tool.Plan) *tool.Tool {
	return tool.New(tool.Spec{Name: name}, func(_ context.Context, call *tool.Call, _ struct{}) (*tool.Plan, error) { return prepare(call), nil })
}

func running(run func() *tool.Result, effects ...effect.Effect) *tool.Plan {
	return &tool.Plan{Effects: effects, Run: func(context.Context) (*tool.Result, error) { return run(), nil }}
}

type askerFunc func()

func (f askerFunc) Ask(context.Context, tool.Question) (tool.Answer, error) {
	f()
	return tool.Answer{Values: map[string][]string{"decision": {"once"}}}, nil
}

func TestAPanicFailsOnlyItsCall(t *testing.T) {
	b := newBench(t,
		fake("early", func(*tool.Call) *tool.Plan { panic("in Prepare") }),
		fake("late", func(*tool.Call) *tool.Plan { return running(func() *tool.Result { panic("in Run") }) }),
		fake("sound", func(*tool.Call) *tool.Plan { return running(func() *tool.Result { return tool.Text("fine") }) }))
	for name, want := range map[string]string{"early": "bug in toolgate: in Prepare", "late": "bug in toolgate: in Run", "sound": "fine"} {
		if result := b.call(t, name, nil); !strings.Contains(result.String(), want) || result.IsError != (name != "sound") {
			t.Errorf("%s: %s", name, result)
		}
	}
}

func TestAYesDoesNotCoverEffectsThatChangedMeanwhile(t *testing.T) {
	host, asked, reached := "first.example", 0, ""
	b := newBench(t, fake("fetch", func(*tool.Call) *tool.Plan {
		target := host
		return running(func() *tool.Result { reached = target; return tool.Text("") }, effect.Effect{Kind: effect.Reach, Name: target})
	}))
	b.call(t, "fetch", askerFunc(func() { asked++; host = "second.example" }))
	if asked != 2 || reached != "second.example" {
		t.Errorf("asked %d times, reached %q", asked, reached)
	}
	reached = ""
	if result := b.call(t, "fetch", askerFunc(func() { host = "a" + host })); !result.IsError || reached != "" {
		t.Errorf("a call that never held still gave %s", result)
	}
}

func TestALongResultIsSavedAndCut(t *testing.T) {
	long := strings.Repeat("a line\n", 10_000)
	b := newBench(t, fake("talk", func(*tool.Call) *tool.Plan { return running(func() *tool.Result { return tool.Text(long) }) }))
	if text := b.call(t, "talk", nil).String(); len(text) > previewBytes+500 || !strings.Contains(text, b.conversation.Account.Output.Dir) {
		t.Errorf("got %d bytes, ending %q", len(text), text[len(text)-200:])
	}
}

func TestCallsCannotNestWithoutEnd(t *testing.T) {
	b := newBench(t, fake("again", func(call *tool.Call) *tool.Plan {
		return running(func() *tool.Result { return call.Invoker.Call(t.Context(), tool.Call{Tool: "again"}) })
	}))
	if result := b.call(t, "again", nil); !strings.Contains(result.String(), "nested") {
		t.Errorf("got %s", result)
	}
}
