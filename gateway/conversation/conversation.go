// Package conversation finds the conversation that a call belongs to, and ends idle ones.
package conversation

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/tool"
)

const (
	// IdleLimit is how long a conversation lasts with nothing holding it.
	IdleLimit = 2 * time.Hour
	// MaxPerPrincipal bounds the conversations that one principal can name. Beyond it the longest idle ends.
	MaxPerPrincipal = 256
)

// Registry holds the live conversations. The zero value is ready.
type Registry struct {
	mu sync.Mutex // guards live and its entries
	// live is by principal, then by key.
	live map[string]map[string]*entry
}

type entry struct {
	conversation *tool.Conversation
	holders      int
	idleSince    time.Time
	expiry       *time.Timer
}

// Hold returns the principal's conversation for key, starting it if need be.
// It cannot expire until release is called. client names the program that calls.
func (r *Registry) Hold(principal *tool.Principal, key, client string) (conversation *tool.Conversation, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.live[principal.Name][key]
	if e == nil {
		e = r.start(principal, key, client)
	}
	e.holders++
	return e.conversation, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		e.holders--
		e.idleSince = time.Now()
	}
}

func (r *Registry) start(principal *tool.Principal, key, client string) *entry {
	if r.live == nil {
		r.live = map[string]map[string]*entry{}
	}
	if len(r.live[principal.Name]) >= MaxPerPrincipal {
		r.evict(principal.Name)
	}
	if r.live[principal.Name] == nil {
		r.live[principal.Name] = map[string]*entry{}
	}
	e := &entry{conversation: tool.NewConversation(principal)}
	e.conversation.Client = client
	e.expiry = time.AfterFunc(IdleLimit, func() { r.expire(principal.Name, key, e) })
	r.live[principal.Name][key] = e
	return e
}

func (r *Registry) evict(principal string) {
	var oldest *entry
	var oldestKey string
	for key, e := range r.live[principal] {
		if e.holders == 0 && (oldest == nil || e.idleSince.Before(oldest.idleSince)) {
			oldest, oldestKey = e, key
		}
	}
	if oldest != nil {
		go r.remove(principal, oldestKey).conversation.End()
	}
}

func (r *Registry) expire(principal, key string, e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch left := IdleLimit - time.Since(e.idleSince); {
	case r.live[principal][key] != e:
	case e.holders > 0:
		e.expiry.Reset(IdleLimit)
	case left > 0:
		e.expiry.Reset(left)
	default:
		go r.remove(principal, key).conversation.End()
	}
}

func (r *Registry) remove(principal, key string) *entry {
	e := r.live[principal][key]
	if e != nil {
		e.expiry.Stop()
		if delete(r.live[principal], key); len(r.live[principal]) == 0 {
			delete(r.live, principal)
		}
	}
	return e
}

// End ends one conversation, if it is live.
func (r *Registry) End(principal, key string) {
	r.mu.Lock()
	e := r.remove(principal, key)
	r.mu.Unlock()
	if e != nil {
		e.conversation.End()
	}
}

// EndAll ends a principal's conversations.
func (r *Registry) EndAll(principal string) {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.live[principal]))
	r.mu.Unlock()
	for _, key := range keys {
		r.End(principal, key)
	}
}

// Close ends every conversation.
func (r *Registry) Close() {
	r.mu.Lock()
	var ending sync.WaitGroup
	for principal, entries := range r.live {
		for key := range entries {
			ending.Go(r.remove(principal, key).conversation.End)
		}
	}
	r.mu.Unlock()
	ending.Wait()
}
