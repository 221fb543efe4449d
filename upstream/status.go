package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/config"
)

// Health is a server's state in a word or two.
type Health string

// The states. Idle means not running, and ready to start when it is needed. Failing means that it starts, but did not answer its latest call.
const (
	Connected  Health = "connected"
	Idle       Health = "idle"
	Starting   Health = "starting"
	Failed     Health = "failed"
	Failing    Health = "failing"
	NeedsLogin Health = "needs login"
	Untrusted  Health = "untrusted"
	Disabled   Health = "disabled"
)

// Status describes a server to a person.
type Status struct {
	Name   string       `json:"name"`
	Scope  config.Scope `json:"scope"`
	Source string       `json:"source"`
	// Config is the entry as written, with its variables not filled in.
	Config   json.RawMessage `json:"config"`
	Health   Health          `json:"status"`
	Error    string          `json:"error,omitempty"`
	Protocol string          `json:"protocol,omitempty"`
	Tools    []ToolStatus    `json:"tools"`
	// Tokens estimates what the served definitions cost a model, at four bytes a token.
	Tokens int `json:"tokens"`
	// Changed names the tools that differ from their pins.
	Changed []string `json:"changed,omitempty"`
	Stderr  []string `json:"stderr,omitempty"`
}

// ToolStatus describes one of a server's tools.
type ToolStatus struct {
	Name        string `json:"name"`
	Tokens      int    `json:"tokens"`
	Unavailable string `json:"unavailable,omitempty"`
}

// Statuses describes the named servers, or with no names all. With probe it first connects to each, without waiting out a backoff.
func (h *Hub) Statuses(ctx context.Context, probe bool, names ...string) ([]Status, error) {
	servers := h.index.Load().servers
	if len(names) > 0 {
		servers = make([]*server, len(names))
	}
	for i, name := range names {
		s, err := h.server(name)
		if err != nil {
			return nil, err
		}
		servers[i] = s
	}
	var probing sync.WaitGroup
	for _, s := range servers {
		if probe {
			probing.Go(func() { s.probe(ctx) })
		}
	}
	probing.Wait()
	statuses := make([]Status, len(servers))
	for i, s := range servers {
		statuses[i] = s.status()
	}
	return statuses, nil
}

func (s *server) probe(ctx context.Context) {
	s.mu.Lock()
	s.retryAt = time.Time{}
	s.mu.Unlock()
	_, _ = s.connect(ctx) // the status has the error
}

// ServerHealth is the part of a [Status] that changes by itself.
type ServerHealth struct {
	Name   string `json:"name"`
	Health Health `json:"status"`
	Error  string `json:"error,omitempty"`
}

// Healths describes every server, cheaply.
func (h *Hub) Healths() (all []ServerHealth) {
	for _, s := range h.index.Load().servers {
		health, why := s.health()
		all = append(all, ServerHealth{s.config.Name, health, why})
	}
	return all
}

func (s *server) status() Status {
	status := Status{
		Name:   s.config.Name,
		Scope:  s.config.Scope,
		Source: s.config.Source,
		Config: s.config.Written,
		Tools:  []ToolStatus{},
		Stderr: s.stderr.lastLines(maxTailLines),
	}
	status.Health, status.Error = s.health()
	if known := s.listing.Load(); known != nil {
		status.Protocol = known.Protocol
		changes, _ := s.changes(known.contracts()) // pins that cannot be read fail each call, saying why
		status.Changed = slices.Sorted(maps.Keys(changes))
	}
	for _, t := range s.hub.index.Load().tools {
		if t.Upstream.Server != s.config.Name {
			continue
		}
		tokens := (len(t.Upstream.Definition) + 3) / 4
		status.Tools = append(status.Tools, ToolStatus{Name: t.Name, Tokens: tokens, Unavailable: t.Unavailable})
		if t.Unavailable == "" {
			status.Tokens += tokens
		}
	}
	return status
}

func (s *server) health() (Health, string) {
	live, crash := s.live() != nil, s.crash.Load()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.config.State == config.ServerUntrusted:
		return Untrusted, s.config.Problem
	case s.config.State == config.ServerDisabled, s.config.State == config.ServerBlocked:
		return Disabled, s.config.Problem
	case s.config.Problem != "":
		return Failed, s.config.Problem
	case crash != nil && (live || s.lastErr == nil):
		return Failing, "its latest call got no answer: " + *crash
	case live:
		return Connected, ""
	case errors.Is(s.lastErr, ErrLoginNeeded):
		return NeedsLogin, s.lastErr.Error()
	case s.lastErr != nil:
		return Failed, s.lastErr.Error()
	case s.attempt != nil:
		return Starting, ""
	default:
		return Idle, ""
	}
}

// Outages names the servers whose tools are missing because they have never started.
func (h *Hub) Outages() (notices []string) {
	for _, s := range h.index.Load().servers {
		if s.failures.Load() > 0 && s.listing.Load() == nil {
			where := "`toolgate mcp get " + s.config.Name + "`"
			if h.MultiUser {
				where = "the console"
			}
			notices = append(notices, "The server \""+s.config.Name+"\" could not be started, so its tools are missing; "+where+" says why.")
		}
	}
	return notices
}
