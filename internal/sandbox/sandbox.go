// Package sandbox starts processes under a [tool.Profile].
package sandbox

import (
	"errors"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/tool"
)

// Main must be called by main and TestMain, after proc.Main. In a re-executed launcher it never returns.
func Main() {}

// Launcher starts one conversation's processes. It is safe for concurrent use.
type Launcher struct {
	mu     sync.Mutex
	direct map[*proc.Process]bool
}

// New returns a launcher. It starts nothing until it is used.
func New() *Launcher { return &Launcher{direct: map[*proc.Process]bool{}} }

// Start runs c under profile.
func (l *Launcher) Start(profile *tool.Profile, c Command) (*Process, error) {
	program, err := lookPath(c.Argv[0], c.Env)
	if err != nil {
		return nil, err
	}
	c.Argv = slices.Concat([]string{program}, c.Argv[1:])
	if profile.Enabled && profile.Required {
		return nil, errors.New("no sandbox is available")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.startDirect(c)
}

// Caveat says what the profile asks for that this machine cannot enforce, or "" if nothing.
func Caveat(profile *tool.Profile) string {
	if profile.Enabled {
		return "No sandbox is available, so the rules alone decide."
	}
	return ""
}

// Close kills everything that the launcher started.
func (l *Launcher) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for child := range l.direct {
		child.Kill()
	}
}
