package gateway

import (
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// AddHooks puts the hooks of a skill's or agent's file on a conversation and its sub-agents, until that ends.
// notes say which of them do not run as written.
func (g *Gateway) AddHooks(conversation *tool.Conversation, file config.HookFile) (withdraw func(), notes []string, err error) {
	rules, err := g.options.Settings.Rules(conversation.Account)
	if err != nil {
		return nil, nil, err
	}
	added := &hooks.Scoped{File: file}
	applied, waiting := added.Under(rules.Config, rules.places)
	notes = slices.Clone(applied.Warnings())
	if !waiting.Empty() {
		notes = append(notes, file.Path+": its hooks do not run until the user runs `toolgate trust` in a terminal")
	}
	g.hasOwnHooks.Store(true)
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = slices.DeleteFunc(s.hooks, func(old *hooks.Scoped) bool { return old.File.Path == file.Path })
	s.hooks = append(s.hooks, added)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hooks = slices.DeleteFunc(s.hooks, func(other *hooks.Scoped) bool { return other == added })
	}, notes, nil
}

// ownHooksOf lists the skills' and agents' hooks on a conversation, and on those above it.
func (g *Gateway) ownHooksOf(conversation *tool.Conversation) (all []*hooks.Scoped) {
	for c := conversation; c != nil; c = c.Parent {
		s := g.sessions.Of(c)
		s.mu.Lock()
		all = append(all, s.hooks...)
		s.mu.Unlock()
	}
	return all
}

// inheritHooks keeps a sub-agent under the hooks that were on its parent when it started.
func (g *Gateway) inheritHooks(conversation *tool.Conversation) {
	inherited := g.ownHooksOf(conversation.Parent)
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hooks = append(s.hooks, inherited...)
}

// withOwnHooks returns the rules with the hooks that a conversation's skills and agents add.
func (g *Gateway) withOwnHooks(rules *Rules, conversation *tool.Conversation) *Rules {
	if !g.hasOwnHooks.Load() {
		return rules
	}
	extended := *rules
	for _, scoped := range g.ownHooksOf(conversation) {
		applied, waiting := scoped.Under(rules.Config, rules.places)
		extended.Hooks, extended.waitingHooks = extended.Hooks.With(applied), extended.waitingHooks.With(waiting)
	}
	return &extended
}

// HookScripts returns the files that the hooks of skills and agents run. They must be guarded before those are ever used.
func HookScripts(cfg *config.Config, places policy.Places, files []config.HookFile) (scripts []string) {
	for _, file := range files {
		applied, _ := cfg.HooksOf(file)
		scripts = append(scripts, commandFiles(cfg, hooks.Compile(applied, places), nil)...)
	}
	return scripts
}
