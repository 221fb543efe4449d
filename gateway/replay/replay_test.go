package replay

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// past is a history under rules that deny rm, allow ls, and ask about anything else.
type past struct {
	History
	t      *testing.T
	checks int
}

func newPast(t *testing.T) *past {
	p := &past{t: t}
	p.History = History{Log: audit.New(t.TempDir()), Account: &tool.Account{Workspace: t.TempDir()}, Check: p.check}
	t.Cleanup(p.Log.Close)
	return p
}

func (p *past) check(_ context.Context, call tool.Call) (Judgement, error) {
	p.checks++
	switch program, _, _ := strings.Cut(rawjson.Text(call.Input, "command"), " "); program {
	case "rm":
		return Judgement{Verdict: policy.Deny}, nil
	case "ls":
		return Judgement{Verdict: policy.Allow}, nil
	default:
		return Judgement{Verdict: policy.Ask, Suggested: []string{"Bash(" + program + " *)"}}, nil
	}
}

func (p *past) record(command string, r audit.Record) {
	r.Time, r.Tool, r.Outcome = time.Now(), "Bash", audit.OK
	r.Input = rawjson.Object{}.AddText("command", command).Bytes()
	if r.Workspace == "" {
		r.Workspace = p.Account.Workspace
	}
	if err := p.Log.Finish(&r); err != nil {
		p.t.Fatal(err)
	}
}

func (p *past) suggest() []Suggestion {
	suggestions, err := p.Suggest(p.t.Context())
	if err != nil {
		p.t.Fatal(err)
	}
	return suggestions
}

func TestSuggest(t *testing.T) {
	p := newPast(t)
	p.record("npm test", audit.Record{Decision: "ask", Approval: "a"})
	p.record("npm test", audit.Record{Decision: "ask", Approval: "a", Answer: "once"}) // the same prompt
	p.record("npm ci", audit.Record{Decision: "ask", Approval: "b", Answer: "once"})
	p.record("go vet", audit.Record{Decision: "ask"})
	p.record("go vet", audit.Record{Decision: "ask", Workspace: t.TempDir()})
	p.record("make", audit.Record{Decision: "ask", Approval: "c", Answer: "denied"})
	p.record("make all", audit.Record{Decision: "ask", Approval: "d", Answer: "once"})
	p.record("curl --password hunter2hunter2", audit.Record{Decision: "ask"})
	want := []Suggestion{{"Bash(npm *)", 2, "npm ci"}, {"Bash(go *)", 1, "go vet"}}
	if got := p.suggest(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestSuggestJudgesOnlyPromptsAndEachCallOnce(t *testing.T) {
	p := newPast(t)
	for i := range 500 {
		p.record(fmt.Sprint("ls ", i), audit.Record{Decision: "allow"})
		p.record("npm test", audit.Record{Decision: "ask"})
	}
	if got := p.suggest(); len(got) != 1 || got[0].Prompts != 500 || p.checks != 1 {
		t.Errorf("got %v after %d checks", got, p.checks)
	}
}

func TestACommonRuleOutlastsAFloodOfRareOnes(t *testing.T) {
	counts := tally{byRule: map[string]Suggestion{}}
	for i := range 3 * maxRules {
		counts.count(fmt.Sprint("rare ", i), "")
		if i%1000 == 0 {
			counts.count("common", "")
		}
	}
	if got := counts.ranked(); len(got) > maxRules || got[0] != (Suggestion{Rule: "common", Prompts: 30}) {
		t.Errorf("%d rules, the first %v", len(got), got[0])
	}
}

func TestChanges(t *testing.T) {
	p := newPast(t)
	p.record("ls", audit.Record{Decision: "ask"})
	p.record("ls -l", audit.Record{Decision: "allow"})
	p.record("ls hooked", audit.Record{Decision: "deny", Rule: audit.HookRulePrefix + "lint.sh"})
	p.record("make", audit.Record{Decision: "allow", Source: policy.SourceSession})
	p.record("rm x", audit.Record{Decision: "allow", Source: policy.SourceSession})
	p.record("curl --password hunter2hunter2", audit.Record{Decision: "allow"})
	var got []string
	totals, err := p.Changes(t.Context(), func(c Change) { got = append(got, fmt.Sprint(c.Call, ": ", c.Was, " ", c.Now)) })
	if err != nil || !slices.Equal(got, []string{"ls: ask allow", "rm x: allow deny"}) || totals != (Totals{Judged: 5, Changed: 2, Unjudged: 1}) {
		t.Errorf("got %q, %+v, %v", got, totals, err)
	}
}

func TestNoRecordIsKept(t *testing.T) {
	const calls, callBytes = 2000, 8 << 10
	p := newPast(t)
	for i := range calls {
		p.record(fmt.Sprint("echo ", i, strings.Repeat("x", callBytes)), audit.Record{Decision: "ask"})
	}
	var last runtime.MemStats
	p.Check = func(ctx context.Context, call tool.Call) (Judgement, error) {
		if p.checks == calls-1 {
			runtime.GC()
			runtime.ReadMemStats(&last)
		}
		return p.check(ctx, call)
	}
	if got := p.suggest(); got[0].Prompts != calls || last.HeapAlloc > calls*callBytes/2 {
		t.Errorf("%d prompts, with %d MB in use at the last", got[0].Prompts, last.HeapAlloc>>20)
	}
}

func TestAnInterruptEndsTheReading(t *testing.T) {
	p := newPast(t)
	p.record("ls", audit.Record{Decision: "ask"})
	p.record("ls -l", audit.Record{Decision: "ask"})
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	if totals, err := p.Changes(ctx, func(Change) { interrupt() }); !errors.Is(err, context.Canceled) || totals.Judged != 1 {
		t.Errorf("got %+v, %v", totals, err)
	}
}
