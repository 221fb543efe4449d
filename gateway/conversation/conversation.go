// Package conversation finds the conversation that a call belongs to, and ends idle ones.
package conversation

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/termtext"

	"github.com/toolgate/toolgate/tool"
)

const (
	// IdleLimit is how long a conversation lasts with nothing holding it.
	IdleLimit = 2 * time.Hour
	// MaxPerAccount bounds the conversations that one account can name. Beyond it the longest idle ends.
	MaxPerAccount = 256
	maxClientName = 64
)

// Registry holds the live conversations. The zero value is ready.
type Registry struct {
	mu sync.Mutex // guards live and its entries
	// live is by account, then by key.
	live map[string]map[string]*entry
}

type entry struct {
	conversation *tool.Conversation
	holders      int
	idleSince    time.Time
	expiry       *time.Timer
}

// Hold returns the account's conversation for key, starting it if need be.
// It cannot expire until release is called. client names the program that calls.
func (r *Registry) Hold(account *tool.Account, key, client string) (conversation *tool.Conversation, release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := r.live[account.Name][key]
	if e == nil {
		e = r.start(account, key, client)
	}
	e.holders++
	return e.conversation, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		e.holders--
		e.idleSince = time.Now()
	}
}

func (r *Registry) start(account *tool.Account, key, client string) *entry {
	if r.live == nil {
		r.live = map[string]map[string]*entry{}
	}
	if len(r.live[account.Name]) >= MaxPerAccount {
		r.evict(account.Name)
	}
	if r.live[account.Name] == nil {
		r.live[account.Name] = map[string]*entry{}
	}
	e := &entry{conversation: tool.NewConversation(account)}
	e.conversation.Client, e.conversation.Key = termtext.Line(client, maxClientName), key
	e.expiry = time.AfterFunc(IdleLimit, func() { r.expire(account.Name, key, e) })
	r.live[account.Name][key] = e
	return e
}

func (r *Registry) evict(account string) {
	var oldest *entry
	var oldestKey string
	for key, e := range r.live[account] {
		if e.holders == 0 && (oldest == nil || e.idleSince.Before(oldest.idleSince)) {
			oldest, oldestKey = e, key
		}
	}
	if oldest != nil {
		go r.remove(account, oldestKey).conversation.End()
	}
}

func (r *Registry) expire(account, key string, e *entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch left := IdleLimit - time.Since(e.idleSince); {
	case r.live[account][key] != e:
	case e.holders > 0:
		e.expiry.Reset(IdleLimit)
	case left > 0:
		e.expiry.Reset(left)
	default:
		go r.remove(account, key).conversation.End()
	}
}

func (r *Registry) remove(account, key string) *entry {
	e := r.live[account][key]
	if e != nil {
		e.expiry.Stop()
		delete(r.live[account], key)
		if len(r.live[account]) == 0 {
			delete(r.live, account)
		}
	}
	return e
}

// End ends one conversation, if it is live.
func (r *Registry) End(account, key string) {
	r.mu.Lock()
	e := r.remove(account, key)
	r.mu.Unlock()
	if e != nil {
		e.conversation.End()
	}
}

// EndAll ends an account's conversations.
func (r *Registry) EndAll(account string) {
	r.mu.Lock()
	keys := slices.Collect(maps.Keys(r.live[account]))
	r.mu.Unlock()
	for _, key := range keys {
		r.End(account, key)
	}
}

// Close ends every conversation.
func (r *Registry) Close() {
	r.mu.Lock()
	var ending sync.WaitGroup
	for account, entries := range r.live {
		for key := range entries {
			ending.Go(r.remove(account, key).conversation.End)
		}
	}
	r.mu.Unlock()
	ending.Wait()
}
