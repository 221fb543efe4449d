package tool

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"
)

// Conversation is the state that carries from call to call. It is safe for concurrent use.
type Conversation struct {
	// ID is random, and safe as a file name.
	ID      string
	Account *Account
	// OneShot marks a conversation of a single call, which cannot have read anything before.
	OneShot bool
	// Client is the name that the calling program gave itself, unverified, or a sub-agent's type.
	Client string
	// Key is what an MCP client's requests name the conversation by. Unlike ID, it is the same on every replica.
	Key     string
	Started time.Time
	// RunsSharedHooks is set if the client runs the hooks in Claude Code's settings itself, for the calls of this conversation.
	RunsSharedHooks bool
	// Parent is set in a sub-agent's conversation.
	Parent *Conversation

	mu      sync.Mutex // guards the fields below
	root    string
	dir     string
	temp    string
	layers  []CacheLayer
	mode    Mode
	grants  []string
	slots   map[any]any // *Slot[T] to its func() T
	endings []func()
	ended   bool
}

// NewConversation starts a conversation at the top of the account's workspace.
func NewConversation(account *Account) *Conversation {
	return &Conversation{
		ID:      strings.ToLower(rand.Text()[:16]),
		Account: account,
		Started: time.Now(),
		root:    account.Workspace,
		dir:     account.Workspace,
	}
}

// Top is the conversation that a person holds: this one, or the one that its sub-agents descend from.
func (c *Conversation) Top() *Conversation {
	for c.Parent != nil {
		c = c.Parent
	}
	return c
}

// Root is where path rules are anchored: the workspace, or the worktree entered.
func (c *Conversation) Root() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.root
}

// SetRoot moves the root, and the current directory with it.
func (c *Conversation) SetRoot(root string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.root, c.dir = root, root
}

// Dir is the current directory.
func (c *Conversation) Dir() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.dir
}

// SetDir changes the current directory.
func (c *Conversation) SetDir(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dir = dir
}

// Temp is the real path of the $TMPDIR of the conversation's sandbox, or "" while it has none.
func (c *Conversation) Temp() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.temp
}

// SetTemp names the sandbox's temp folder.
func (c *Conversation) SetTemp(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.temp = dir
}

// CacheLayer is a build cache, and the folder that holds what sandboxed commands have added to it.
type CacheLayer struct{ Cache, Added string }

// CacheLayers are those of the conversation's sandbox.
func (c *Conversation) CacheLayers() []CacheLayer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.layers
}

// SetCacheLayers names them.
func (c *Conversation) SetCacheLayers(layers []CacheLayer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.layers = layers
}

// Mode is the mode that the conversation has entered, or "" while it follows the settings.
func (c *Conversation) Mode() Mode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mode
}

// SetMode enters a mode; "" returns to that of the settings.
func (c *Conversation) SetMode(mode Mode) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mode = mode
}

// Grants are the allow rules given for this conversation. The slice must not be changed.
func (c *Conversation) Grants() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.grants
}

// Grant adds allow rules for the rest of the conversation.
func (c *Conversation) Grant(rules ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, rule := range rules {
		if !slices.Contains(c.grants, rule) {
			c.grants = append(slices.Clip(c.grants), rule)
		}
	}
}

// Revoke takes allow rules away from the conversation.
func (c *Conversation) Revoke(rules ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.grants = slices.DeleteFunc(slices.Clone(c.grants), func(rule string) bool { return slices.Contains(rules, rule) })
}

// OnEnd has end run when the conversation ends, or at once if it has.
func (c *Conversation) OnEnd(end func()) {
	c.mu.Lock()
	ended := c.ended
	if !ended {
		c.endings = append(c.endings, end)
	}
	c.mu.Unlock()
	if ended {
		end()
	}
}

// End releases what tools hold for the conversation, newest first.
func (c *Conversation) End() {
	c.mu.Lock()
	endings := c.endings
	c.endings, c.ended = nil, true
	c.mu.Unlock()
	for _, end := range slices.Backward(endings) {
		end()
	}
}

// Slot is a tool family's own state, one value for each conversation.
type Slot[T any] struct {
	// New makes the value on first use. It can call OnEnd to clean up.
	New func(*Conversation) T
}

// Of returns the conversation's value.
func (s *Slot[T]) Of(c *Conversation) T {
	c.mu.Lock()
	value, ok := c.slots[s].(func() T)
	if !ok {
		value = sync.OnceValue(func() T { return s.New(c) })
		if c.slots == nil {
			c.slots = map[any]any{}
		}
		c.slots[s] = value
	}
	c.mu.Unlock()
	return value()
}
