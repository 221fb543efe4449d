package hooks

import (
	"maps"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Scoped is the hooks of a skill or an agent, for as long as that is in use. It is safe for concurrent use.
type Scoped struct {
	File config.HookFile
	// spent has a key for each hook with "once" that has succeeded.
	spent sync.Map

	mu sync.Mutex // guards the fields below
	// config is that under which applied and waiting were compiled.
	config           *config.Config
	applied, waiting *Set
}

// Under returns the hooks that apply under a configuration, and those that wait for trust.
func (s *Scoped) Under(cfg *config.Config, places policy.Places) (applied, waiting *Set) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config != cfg {
		appliedGroups, waitingGroups := cfg.HooksOf(s.File)
		s.config, s.applied, s.waiting = cfg, Compile(appliedGroups, places), Compile(waitingGroups, places)
		for _, hook := range s.applied.All() {
			if hook.Once {
				hook.spent = &s.spent
			}
		}
	}
	return s.applied, s.waiting
}

// With returns a set that has another's hooks after its own.
func (s *Set) With(other *Set) *Set {
	joined := &Set{byEvent: maps.Clone(s.byEvent), warnings: s.warnings}
	for event, hooks := range other.byEvent {
		joined.byEvent[event] = slices.Concat(s.byEvent[event], hooks)
	}
	return joined
}

func (h *Hook) key() [3]string { return [3]string{h.Event, h.Matcher, string(tool.JSON(h.Hook))} }

func (h *Hook) isSpent() bool {
	if h.spent == nil {
		return false
	}
	_, found := h.spent.Load(h.key())
	return found
}

// noteSuccess ends a hook that is to run once.
func (h *Hook) noteSuccess() {
	if h.spent != nil {
		h.spent.Store(h.key(), nil)
	}
}
