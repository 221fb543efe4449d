package gateway

import (
	"context"
	"encoding/json"
	"os"
	"slices"

	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Begin raises SessionStart, once for a conversation, and arranges for SessionEnd. A first call does so itself.
func (g *Gateway) Begin(conversation *tool.Conversation, source string) {
	s := g.sessions.Of(conversation)
	s.begin.Do(func() {
		if conversation.Parent != nil {
			return
		}
		g.enrol(conversation)
		fields := rawjson.Object{}.AddText("source", source).Bytes()
		s.hold(g.Raise(g.backgroundCtx, conversation, tool.Event{Name: hooks.SessionStart, Subject: source, Fields: fields}).Context)
		conversation.OnEnd(func() {
			g.Raise(g.backgroundCtx, conversation, tool.Event{Name: hooks.SessionEnd, Subject: "other", Fields: []byte(`{"reason":"other"}`)})
			if path := g.EnvFile(conversation); path != "" {
				_ = os.Remove(path)
			}
		})
	})
}

// Raise runs the hooks of an event that is not about one tool call.
func (g *Gateway) Raise(ctx context.Context, conversation *tool.Conversation, event tool.Event) tool.Reaction {
	rules, err := g.options.Settings.Rules(conversation.Account)
	if err != nil {
		return tool.Reaction{Blocked: true, Reason: err.Error()}
	}
	return g.RaiseUnder(ctx, rules, conversation, event)
}

// RaiseUnder is Raise for a caller that has the rules already.
func (g *Gateway) RaiseUnder(ctx context.Context, rules *Rules, conversation *tool.Conversation, event tool.Event) tool.Reaction {
	rules = g.withOwnHooks(rules, conversation)
	if !rules.Hooks.Has(event.Name) {
		return tool.Reaction{}
	}
	var subjects []string
	if event.Subject != "" {
		subjects = []string{event.Subject}
	}
	occasion := g.occasion(rules, conversation, event.Name, subjects, func() []byte { return event.Fields })
	switch event.Name {
	case hooks.SessionStart, hooks.SessionEnd, hooks.ConfigChange:
		occasion.SkipShared = occasion.SkipShared || conversation.Client == "claude-code"
	}
	if event.Name == hooks.SessionStart {
		occasion.Env = append(slices.Clip(occasion.Env), "CLAUDE_ENV_FILE="+g.sessions.Of(conversation).makeEnvFile())
	}
	outcome := rules.Hooks.Run(ctx, occasion)
	return tool.Reaction{Blocked: outcome.Verdict == policy.Deny, Stop: outcome.Stop, Reason: outcome.Reason, Context: outcome.Context}
}

// occasion holds what every event gives its hooks. They run in the workspace, so that a relative command survives a cd.
func (g *Gateway) occasion(rules *Rules, conversation *tool.Conversation, event string, subjects []string, fields func() []byte) *hooks.Trigger {
	s := g.sessions.Of(conversation)
	occasion := &hooks.Trigger{
		Event:      event,
		Subjects:   subjects,
		SkipShared: conversation.RunsSharedHooks,
		Dir:        conversation.Account.Workspace,
		Env:        rules.Config.ChildEnv,
		Invoker:    g.Invoker(tool.Call{Conversation: conversation, FromHook: true}),
		Input: func() json.RawMessage {
			input := rawjson.Object{}.AddText("session_id", conversation.Top().ID).AddText("transcript_path", s.transcriptPath()).
				AddText("cwd", conversation.Dir()).AddText("permission_mode", string(rules.Mode(conversation))).AddText("hook_event_name", event)
			if conversation.Parent != nil {
				input = input.AddText("agent_id", conversation.ID).AddText("agent_type", conversation.Client)
			}
			return input.AddAll(fields()).Bytes()
		},
		Background: func(work func(context.Context) []string) {
			g.background.Go(func() { s.hold(work(g.backgroundCtx)) })
		},
	}
	if account := conversation.Account; account.Boundary != nil {
		// What a hook runs in the account's workspace, such as git, may run their code.
		profile := *rules.Policy.Profile()
		profile.Readable = append(slices.Clip(profile.Readable), account.HookFiles.Dir)
		occasion.Profile = &profile
	}
	if g.options.Judge != nil {
		occasion.Judge = g.options.Judge(conversation)
	}
	return occasion
}
