package gateway

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/redact"
	"github.com/toolgate/toolgate/tool"
)

// maxHeldNotes bounds what async hooks can pile up between two calls.
const maxHeldNotes = 20

// session is the gateway's own state for a conversation.
type session struct {
	conversation *tool.Conversation
	begin        sync.Once
	// book is made by the first question.
	book        atomic.Pointer[book]
	openingBook sync.Mutex
	carriers    carriers

	mu sync.Mutex // guards the fields below, and appends to the transcript
	// layers bind every call, and modelLayers and skills those that no hook makes.
	layers, modelLayers []policy.Layer
	skills              []*skillRules
	// hooks are those of the conversation's skills and agent.
	hooks []*hooks.Scoped
	// held is text for the next result, and told the notices already given.
	held, told []string
	// secrets is made on first use, and has the variables of secretsRules.
	secrets      *redact.Secrets
	secretsRules *Rules
	// transcript and envFile are paths, made on first use.
	transcript, envFile string
	// external is set when the caller keeps the transcript itself.
	external bool
}

func (g *Gateway) newSession(conversation *tool.Conversation) *session {
	return &session{conversation: conversation}
}

// News returns what the conversation's next result would be told: what hooks have said meanwhile, and new notices.
func (g *Gateway) News(conversation *tool.Conversation) []string {
	rules, err := g.options.Settings.Rules(conversation.Account)
	if err != nil {
		return nil
	}
	held, notices := g.sessions.Of(conversation).news(rules.Notices)
	return append(held, notices...)
}

// EnvFile is the file of exports that a conversation's SessionStart hooks wrote, or "".
func (g *Gateway) EnvFile(conversation *tool.Conversation) string {
	s := g.sessions.Of(conversation.Top())
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.envFile
}

func (s *session) makeEnvFile() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ensure(&s.envFile, "env-*.sh")
}

// ensure makes the file at most once. With nowhere to write, hooks get one that is always empty.
func (s *session) ensure(path *string, pattern string) string {
	if *path == "" {
		file, err := s.conversation.Account.HookFiles.Create(filepath.Join(s.conversation.ID, pattern))
		if err != nil {
			return os.DevNull
		}
		file.Close()
		*path = file.Name()
	}
	return *path
}

func (s *session) hold(notes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, notes...)
	s.held = s.held[max(0, len(s.held)-maxHeldNotes):]
}

// news returns the held notes, and the notices that the conversation has not had.
func (s *session) news(notices []string) (held, untold []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, notice := range notices {
		if !slices.Contains(s.told, notice) {
			untold = append(untold, "[toolgate] "+notice)
		}
	}
	held = s.held
	s.held, s.told = nil, notices
	return held, untold
}
