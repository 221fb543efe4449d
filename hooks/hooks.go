// Package hooks runs the user's hooks for an event and merges their answers.
// Their format, input and output are Claude Code's.
package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

// The events that the gateway raises. Tools and the agent raise others by name.
const (
	PreToolUse         = "PreToolUse"
	PermissionRequest  = "PermissionRequest"
	PermissionDenied   = "PermissionDenied"
	PostToolUse        = "PostToolUse"
	PostToolUseFailure = "PostToolUseFailure"
	SessionStart       = "SessionStart"
	SessionEnd         = "SessionEnd"
	Notification       = "Notification"
	ConfigChange       = "ConfigChange"
	UserPromptSubmit   = "UserPromptSubmit"
)

// Events lists the events that hooks can be written for, including those of Claude Code's that never occur here.
func Events() []string {
	return strings.Fields(`PreToolUse PermissionRequest PermissionDenied PostToolUse PostToolUseFailure SessionStart SessionEnd
		Notification ConfigChange UserPromptSubmit Stop SubagentStart SubagentStop PreCompact PostCompact TaskCreated TaskCompleted
		WorktreeCreate WorktreeRemove PostToolBatch UserPromptExpansion StopFailure Interrupt PreModelSwitch PostModelSwitch Setup
		TeammateIdle Elicitation ElicitationResult InstructionsLoaded CwdChanged FileChanged DirectoryAdded MessageDisplay PreSkillShellCommand`)
}

// IsToolEvent reports whether the event is about one tool call.
func IsToolEvent(event string) bool {
	return slices.Contains([]string{PreToolUse, PermissionRequest, PermissionDenied, PostToolUse, PostToolUseFailure}, event)
}

// Set is the compiled hooks of one configuration. It is safe for concurrent use.
type Set struct {
	byEvent  map[string][]*Hook
	warnings []string
}

// Hook is one handler with the conditions under which it runs.
type Hook struct {
	config.Hook
	Event, Matcher, Source string
	// Shared marks a hook from a file that Claude Code reads too.
	Shared bool
	// Plugin is set for a plugin's hook.
	Plugin *config.Plugin

	matcher   matcher
	condition *policy.Condition
	// spent is set for a skill's or agent's hook that is to run once.
	spent *sync.Map
}

// Compile checks and indexes hooks. A mistake in one is a warning, and in doubt the hook runs.
func Compile(groups map[string][]config.HookGroup, places policy.Places) *Set {
	set := &Set{byEvent: map[string][]*Hook{}}
	for _, event := range slices.Sorted(maps.Keys(groups)) {
		for _, group := range groups[event] {
			set.add(event, group, places)
		}
	}
	return set
}

func (s *Set) add(event string, group config.HookGroup, places policy.Places) {
	warn := func(format string, args ...any) {
		s.warnings = append(s.warnings, group.Source+": "+fmt.Sprintf(format, args...))
	}
	if !slices.Contains(Events(), event) {
		meant := config.Nearest(event, Events())
		if meant == "" {
			warn("there is no hook event %q, so its hooks never run", event)
			return
		}
		warn("there is no hook event %q; it is taken as %s", event, meant)
		event = meant
	}
	matcher, err := compileMatcher(group.Matcher, places.Builtins)
	if err != nil {
		warn("the %s matcher %q is taken to match everything, as it is not a valid regular expression: %v", event, group.Matcher, err)
	}
	if len(group.Hooks) == 0 {
		warn(`a %s entry has no "hooks" list, so nothing runs for it`, event)
	}
	for _, handler := range group.Hooks {
		hook := &Hook{Hook: handler, Event: event, Matcher: group.Matcher, Source: group.Source, Shared: group.Shared, Plugin: group.Plugin, matcher: matcher}
		if handler.Type == "mcp_tool" && strings.HasPrefix(handler.Server, "plugin:") {
			warn("a %s hook does not run, as it calls %s, and toolgate starts no plugin's server", event, handler.Server)
			continue
		}
		if err := hook.check(); err != nil {
			warn("a %s hook will fail: %v", event, err)
		}
		if handler.If != "" && !IsToolEvent(event) {
			warn(`a %s hook never runs, as "if" works only for tool events`, event)
			continue
		}
		if handler.If != "" {
			hook.condition, err = policy.ParseCondition(handler.If, places)
			if err != nil {
				warn(`a %s hook always runs, as its "if" is not a valid rule: %v`, event, err)
			}
		}
		s.byEvent[event] = append(s.byEvent[event], hook)
	}
}

// Warnings names the mistakes found in the hooks.
func (s *Set) Warnings() []string { return s.warnings }

// Empty reports whether there are no hooks at all.
func (s *Set) Empty() bool { return len(s.byEvent) == 0 }

// Has reports whether any hook is written for the event.
func (s *Set) Has(event string) bool { return len(s.byEvent[event]) > 0 }

// All lists the hooks by event.
func (s *Set) All() (all []*Hook) {
	for _, event := range slices.Sorted(maps.Keys(s.byEvent)) {
		all = append(all, s.byEvent[event]...)
	}
	return all
}

// Trigger is one occurrence of an event, with all that its hooks need to run.
type Trigger struct {
	Event string
	// Subjects are what matchers are tested against; any one may match. With none, every matcher does.
	Subjects []string
	// Request prepares the call for a hook's "if". When it fails, the hook runs.
	Request func() (policy.Request, error)
	// Input builds the JSON object that each hook receives.
	Input func() json.RawMessage
	// SkipShared leaves out the hooks that the client runs itself. Those that export variables run all the same, and go unheard.
	SkipShared bool

	// Dir and Env are for command hooks.
	Dir string
	// Profile, if set, is the sandbox that commands run in.
	Profile *confine.Profile
	Env     tool.Env
	// Invoker serves mcp_tool hooks.
	Invoker tool.Invoker
	// Judge serves prompt and agent hooks. It is nil when no model is set.
	Judge Judge
	// Background runs an async hook's work, and passes the messages that it returns to the model.
	Background func(work func(context.Context) []string)
}

// Judge has a model answer a hook's prompt.
type Judge func(ctx context.Context, hook config.Hook, prompt string) (ok bool, reason string, err error)

// Matching returns the hooks that would run, each distinct one once.
func (s *Set) Matching(trigger *Trigger) (matching []*Hook) {
	for _, hook := range s.byEvent[trigger.Event] {
		leftToClient := hook.Shared && trigger.SkipShared && !hook.exportsVariables(trigger)
		if leftToClient || hook.isSpent() || !hook.matcher.matches(trigger.Subjects) {
			continue
		}
		if hook.condition != nil {
			request, err := trigger.Request()
			if err == nil && !hook.condition.Matches(request) {
				continue
			}
		}
		if !slices.ContainsFunc(matching, hook.sameAs) {
			matching = append(matching, hook)
		}
	}
	return matching
}

// Run runs the matching hooks in parallel and merges their answers in the order written.
func (s *Set) Run(ctx context.Context, trigger *Trigger) Outcome {
	hooks := s.Matching(trigger)
	if len(hooks) == 0 {
		return Outcome{}
	}
	input := trigger.Input()
	answers := make([]Outcome, len(hooks))
	var running sync.WaitGroup
	for i, hook := range hooks {
		run := func(ctx context.Context) Outcome {
			outcome := hook.run(ctx, trigger, input)
			if hook.Shared && trigger.SkipShared {
				return Outcome{}
			}
			return outcome
		}
		if hook.Async || hook.AsyncRewake {
			trigger.Background(func(ctx context.Context) []string { return run(ctx).Messages() })
			continue
		}
		running.Go(func() { answers[i] = run(ctx) })
	}
	running.Wait()
	return merge(answers, rawjson.Get(input, "tool_input"))
}

// Name is how messages refer to the hook.
func (h *Hook) Name() string {
	switch h.Type {
	case "http":
		return h.URL
	case "mcp_tool":
		return h.Server + "__" + h.Tool
	case "prompt", "agent":
		return h.Type
	default:
		return strings.Join(append([]string{h.Command}, h.Args...), " ")
	}
}

// sameAs reports whether two hooks do the same. The same text in two plugins names two scripts.
func (h *Hook) sameAs(other *Hook) bool {
	a, b := h.Hook, other.Hook
	a.If, b.If = "", ""
	return h.pluginID() == other.pluginID() && bytes.Equal(tool.JSON(a), tool.JSON(b))
}

func (h *Hook) pluginID() string {
	if h.Plugin == nil {
		return ""
	}
	return h.Plugin.ID
}

func (h *Hook) timeout() time.Duration {
	switch {
	case h.Timeout > 0:
		return time.Duration(min(h.Timeout, 86400) * float64(time.Second))
	case h.Event == SessionEnd:
		return 1500 * time.Millisecond
	case h.Type == "prompt", h.Event == UserPromptSubmit:
		return 30 * time.Second
	case h.Type == "agent":
		return time.Minute
	default:
		return 10 * time.Minute
	}
}

func (h *Hook) check() error {
	need := func(key, value string) error {
		if value == "" {
			return fmt.Errorf("it has no %q", key)
		}
		return nil
	}
	switch h.Type {
	case "command", "":
		return need("command", h.Command)
	case "http":
		return need("url", h.URL)
	case "mcp_tool":
		return need("tool", h.Tool)
	case "prompt", "agent":
		return need("prompt", h.Prompt)
	default:
		return fmt.Errorf("its type %q is not one of command, http, mcp_tool, prompt and agent", h.Type)
	}
}
