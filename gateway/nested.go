package gateway

import (
	"cmp"
	"context"
	"slices"

	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// invoker makes calls on behalf of a caller outside the gateway, or of the running call parent.
type invoker struct {
	gateway  *Gateway
	template tool.Call
	parent   *job
}

func (in *invoker) Tools(ctx context.Context) []*tool.Tool {
	conversation := in.template.Conversation
	rules, err := in.gateway.options.Settings.Rules(conversation.Account)
	if err != nil {
		return nil // a call says why
	}
	layers, _ := in.gateway.layersOf(conversation, false)
	return slices.DeleteFunc(rules.Catalog.ModelTools(ctx), rules.Policy.With(layers...).Withholds)
}

func (in *invoker) Call(ctx context.Context, call tool.Call) *tool.Result {
	template := &in.template
	call.Conversation = cmp.Or(call.Conversation, template.Conversation)
	call.FromHook = call.FromHook || template.FromHook
	if call.Asker == nil {
		call.Asker = template.Asker
	}
	if call.Client == nil {
		call.Client = template.Client
	}
	if in.parent == nil {
		return in.gateway.Call(ctx, call)
	}
	return in.gateway.newJob(call, in.parent).serve(ctx)
}

func (in *invoker) Raise(ctx context.Context, event tool.Event) tool.Reaction {
	if in.template.FromHook {
		return tool.Reaction{}
	}
	return in.gateway.Raise(ctx, in.template.Conversation, event)
}

// parking lets a running call hand a refusal to its caller and wait to be repeated.
type parking struct {
	pause park.Pause[*tool.Result, struct{}]
	// over ends with the call. A call that outlives its parent, as in a background agent, has nothing to park.
	over context.Context
}

// runParkable runs a call that must not run twice, so that it can outlive its request.
func (j *job) runParkable(ctx context.Context) *tool.Result {
	running := park.Start(ctx, func(ctx context.Context, pause park.Pause[*tool.Result, struct{}]) *tool.Result {
		j.parking = &parking{pause: pause, over: ctx}
		return j.finish(ctx, j.run(ctx))
	})
	return j.gateway.follow(ctx, &j.inner.template, running)
}

// parkOuterCall shows this call's refusal as the result of the outermost call, and returns true when that is repeated.
func (j *job) parkOuterCall(ctx context.Context) bool {
	outer := j
	for outer.parent != nil {
		outer = outer.parent
	}
	if outer.parking == nil || outer.parking.over.Err() != nil {
		return false
	}
	refusal := j.refusal()
	refusal.Add("This " + outer.tool.Name + " call is paused at its inner " + j.tool.Name + " call. Repeating it resumes from there; nothing runs twice.")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(outer.parking.over, cancel)()
	_, err := outer.parking.pause(ctx, refusal)
	return err == nil
}

// rejoin resumes the parked call that this one repeats. It returns nil if there is none.
func (g *Gateway) rejoin(ctx context.Context, call *tool.Call) *tool.Result {
	owner := call.Conversation.Account.Name
	if !g.parked.Holds(owner) || rawjson.Check(call.Input) != nil || !rawjson.IsObject(call.Input) {
		return nil
	}
	running := g.parked.Take(owner, parkingKey(call))
	if running == nil {
		return nil
	}
	running.Answer(struct{}{})
	return g.follow(ctx, call, running)
}

func (g *Gateway) follow(ctx context.Context, call *tool.Call, running *park.Job[*tool.Result, struct{}]) *tool.Result {
	result, done := running.Next(ctx)
	if !done {
		g.parked.Put(call.Conversation.Account.Name, parkingKey(call), running)
	}
	return result
}

func parkingKey(call *tool.Call) string {
	return rawjson.Digest(call.Conversation.ID, call.Tool, rawjson.Canonical(call.Input))
}
