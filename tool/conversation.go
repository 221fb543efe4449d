package tool

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Account is who calls. The local user is simply one.
type Account struct {
	Name   string
	Groups []string
	// Admin marks a team's administrator. It gives calls no rights.
	Admin bool
	// Folder is set for a member of a team. It holds all the files that are theirs.
	Folder string
	// Workspace is the real path of the account's project, or "" while none is known.
	Workspace string
	// OutputDir holds saved output: the one part of toolgate's state that tools may read.
	OutputDir string
	// MaxOutputBytes, unless 0, is how much saved output is kept. Beyond it the oldest goes.
	MaxOutputBytes int64
}

// Mode is a permission mode.
type Mode string

// The permission modes.
const (
	ModeDefault     Mode = "default"
	ModeAcceptEdits Mode = "acceptEdits"
	ModePlan        Mode = "plan"
	ModeDontAsk     Mode = "dontAsk"
	ModeAuto        Mode = "auto"
	ModeBypass      Mode = "bypassPermissions"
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
	// Parent is set in a sub-agent's conversation.
	Parent *Conversation

	mu      sync.Mutex // guards the fields below
	root    string
	dir     string
	temp    string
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

// CreateOutput makes a file that Read can open. The last * in pattern becomes a random string.
func (c *Conversation) CreateOutput(pattern string) (*os.File, error) {
	dir := filepath.Join(c.Account.OutputDir, c.ID)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("saving output (--state-dir chooses where): %w", err)
	}
	if c.Account.MaxOutputBytes > 0 {
		c.Account.trimOutput()
	}
	return os.CreateTemp(dir, pattern)
}

func (p *Account) trimOutput() {
	type saved struct {
		path string
		fs.FileInfo
	}
	var files []saved
	_ = filepath.WalkDir(p.OutputDir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				files = append(files, saved{path, info})
			}
		}
		return nil
	})
	slices.SortFunc(files, func(a, b saved) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for _, file := range files {
		if total += file.Size(); total > p.MaxOutputBytes {
			_ = os.Remove(file.path) // it is tried again with the next file
		}
	}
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
