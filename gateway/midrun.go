package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// runGuard implements [tool.Guard] for a call that has been admitted.
type runGuard struct {
	job         *job
	cacheLayers []tool.CacheLayer
	// current grows with each effect that a person allows.
	current atomic.Pointer[policy.Guard]
	// returned is set once the call has its result. Its commands may run on, and then ask through later calls.
	returned atomic.Bool
	// asking makes the call's questions take turns, so that one answer can make the next needless.
	asking sync.Mutex
}

func (j *job) newGuard() *runGuard {
	g := &runGuard{job: j, cacheLayers: j.call.Conversation.CacheLayers()}
	j.request.Approved = j.record.Answer != "" && j.record.AnsweredBy != answeredByModel
	g.current.Store(j.policy.Guard(j.request))
	return g
}

func (g *runGuard) Check(e effect.Effect) error { return g.current.Load().Check(e) }
func (g *runGuard) Denies(e effect.Effect) bool { return g.current.Load().Denies(e) }
func (g *runGuard) Watches() bool               { return g.current.Load().Watches() }
func (g *runGuard) Profile() *confine.Profile   { return g.current.Load().Profile() }

// Hides goes by both names of a file in a cache's layer, since rules have the one that commands see.
func (g *runGuard) Hides(path string, isDir bool) bool {
	guard := g.current.Load()
	for _, layer := range g.cacheLayers {
		if below, isInLayer := strings.CutPrefix(path, layer.Added); isInLayer && guard.Hides(layer.Cache+below, isDir) {
			return true
		}
	}
	return guard.Hides(path, isDir)
}

// Seek takes an effect that the running call has met through decide, approve and audit, as a job of its own.
func (g *runGuard) Seek(ctx context.Context, e effect.Effect, preview string) error {
	g.asking.Lock()
	defer g.asking.Unlock()
	// What leaves the machine is audited even if a rule allows it.
	if hostOf(e) == "" && g.Check(e) == nil {
		return nil
	}
	j := g.jobFor(e, preview)
	err := j.guarded(func() error {
		if err := j.loadRules(); err != nil {
			return err
		}
		return j.seekPermission(ctx)
	})
	if err != nil {
		err = errors.New(j.turnAway(ctx, err).String())
		g.tellIfReturned(j, err)
	} else {
		j.record.Outcome = audit.OK
		g.current.Store(g.current.Load().With(e, j.request.Grants))
	}
	j.finishRecord(ctx)
	return err
}

// tellIfReturned leaves word of a refusal for the conversation's next result, if the call's own has gone.
func (g *runGuard) tellIfReturned(refused *job, why error) {
	if !g.returned.Load() || refused.record.Outcome != audit.Refused {
		return
	}
	note := fmt.Sprintf("[toolgate] An earlier command that runs on (%s) could not do this: %s\n%v",
		termtext.Line(g.job.record.Line(), maxSummaryWidth), refused.record.Effect, why)
	refused.gateway.sessions.Of(refused.call.Conversation).hold([]string{g.job.call.Secrets.Mask(note)})
}

// jobFor makes the job for one effect of the running call. It has the call's tool and input, so hooks and approvals know it.
func (g *runGuard) jobFor(e effect.Effect, preview string) *job {
	running := g.job
	call := running.call
	call.ID = ""
	met := &metEffect{effect: e, guard: g.current.Load(), callBegan: running.record.Time}
	if g.returned.Load() {
		met.returnedCall = &running.call
		call.Asker, call.Client = nil, nil
	}
	j := running.gateway.newJob(call, nil)
	plan := &tool.Plan{Effects: []effect.Effect{withoutLineage(e)}, Identity: running.plan.Identity, Preview: func() string { return preview }}
	if e.Kind == effect.Push {
		plan.Identity = []byte("{}") // a yes is for those commits, and the command that made them may not bear repeating
	}
	standIn := *running.tool
	standIn.Prepare = func(context.Context, *tool.Call) (*tool.Plan, error) { return plan, nil }
	j.tool, j.met = &standIn, met
	j.record.Tool, j.record.Input, j.record.During = running.tool.Name, running.call.Input, running.call.ID
	j.record.Effect, _, _ = strings.Cut(preview, "\n\n")
	if host := hostOf(e); host != "" {
		j.record.Hosts = []string{host}
	}
	return j
}

// hostOf returns the host that an effect connects to, or "".
func hostOf(e effect.Effect) string {
	switch {
	case e.Remote != nil:
		return e.Remote.Host
	case e.Kind == effect.Reach:
		return e.Name
	}
	return ""
}

// withoutLineage leaves out what differs from one run to the next, so that an approval fits the repeated call.
func withoutLineage(e effect.Effect) effect.Effect {
	if e.Command != nil {
		e.Command = &effect.Command{Text: e.Command.Text, Argv: slices.Clip(e.Command.Argv)}
	}
	return e
}

// metEffect is what a job judges in place of a whole call.
type metEffect struct {
	effect    effect.Effect
	guard     *policy.Guard
	callBegan time.Time
	// returnedCall is the call that started the command, if that has its result already.
	returnedCall *tool.Call
}

// decide goes by the grants as they are now, since an answer may have added some.
func (m *metEffect) decide(j *job) policy.Decision {
	return m.guard.Under(j.policy, j.request.Grants).Decide(m.effect)
}
