package gateway

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/tool"
	"github.com/toolgate/toolgate/policy"
)

// maxHeldNotes bounds what async hooks can pile up between two calls.
const maxHeldNotes = 20

// session is the gateway's own state for a conversation.
type session struct {
	conversation *tool.Conversation
	begin        sync.Once
	// allows and patterns are set by Restrict and Confine, before the first call.
	allows   func(*tool.Tool) bool
	patterns func(*tool.Tool) []string

	mu sync.Mutex // guards the fields below, and appends to the transcript
	// held is text for the next result, and told the notices already given.
	held, told []string
	// approved holds the fingerprints of calls that a person allowed for the whole conversation.
	approved []string
	// transcript and envFile are paths, made on first use.
	transcript, envFile string
	// external is set when the door keeps the transcript itself.
	external bool
}

func (g *Gateway) newSession(conversation *tool.Conversation) *session {
	return &session{conversation: conversation}
}

// Begin raises SessionStart, once for a conversation, and arranges for SessionEnd. A first call does so itself.
func (g *Gateway) Begin(conversation *tool.Conversation, source string) {
	s := g.sessions.Of(conversation)
	s.begin.Do(func() {
		if conversation.Parent != nil {
			return
		}
		fields := rawjson.Object{}.AddText("source", source).Bytes()
		s.hold(g.Raise(g.backgroundCtx, conversation, tool.Event{Name: hooks.SessionStart, Subject: source, Fields: fields}).Context)
		conversation.OnEnd(func() {
			g.Raise(g.backgroundCtx, conversation, tool.Event{Name: hooks.SessionEnd, Subject: "other", Fields: []byte(`{"reason":"other"}`)})
			if path := g.EnvFile(conversation); path != "" {
				_ = os.Remove(path)
			}
		})
	})
}

// Raise runs the hooks of an event that is not about one tool call.
func (g *Gateway) Raise(ctx context.Context, conversation *tool.Conversation, event tool.Event) tool.Reaction {
	rules, err := g.Keeper.Rules(conversation.Principal)
	if err != nil {
		return tool.Reaction{Blocked: true, Reason: err.Error()}
	}
	return g.RaiseUnder(ctx, rules, conversation, event)
}

// RaiseUnder is Raise for a keeper, which knows the rules itself.
func (g *Gateway) RaiseUnder(ctx context.Context, rules *Rules, conversation *tool.Conversation, event tool.Event) tool.Reaction {
	if !rules.Hooks.Has(event.Name) {
		return tool.Reaction{}
	}
	var subjects []string
	if event.Subject != "" {
		subjects = []string{event.Subject}
	}
	occasion := g.occasion(rules, conversation, event.Name, subjects, func() []byte { return event.Fields })
	switch event.Name {
	case hooks.SessionStart, hooks.SessionEnd, hooks.ConfigChange:
		occasion.SkipShared = conversation.Client == "claude-code"
	}
	if event.Name == hooks.SessionStart {
		occasion.Env = append(slices.Clip(occasion.Env), "CLAUDE_ENV_FILE="+g.sessions.Of(conversation).makeEnvFile())
	}
	outcome := rules.Hooks.Run(ctx, occasion)
	return tool.Reaction{Blocked: outcome.Verdict == policy.Deny, Stop: outcome.Stop, Reason: outcome.Reason, Context: outcome.Context}
}

// occasion holds what every event gives its hooks. They run in the workspace, so that a relative command survives a cd.
func (g *Gateway) occasion(rules *Rules, conversation *tool.Conversation, event string, subjects []string, fields func() []byte) *hooks.Occasion {
	s := g.sessions.Of(conversation)
	occasion := &hooks.Occasion{
		Event:    event,
		Subjects: subjects,
		Dir:      conversation.Principal.Workspace,
		Env:      rules.Config.ChildEnv,
		Invoker:  g.Invoker(tool.Call{Conversation: conversation, FromHook: true}),
		Input: func() json.RawMessage {
			input := rawjson.Object{}.AddText("session_id", conversation.Top().ID).AddText("transcript_path", s.transcriptPath()).
				AddText("cwd", conversation.Dir()).AddText("permission_mode", string(rules.Mode(conversation))).AddText("hook_event_name", event)
			if conversation.Parent != nil {
				input = input.AddText("agent_id", conversation.ID).AddText("agent_type", conversation.Client)
			}
			return input.AddAll(fields()).Bytes()
		},
		Background: func(work func(context.Context) []string) {
			g.background.Go(func() { s.hold(work(g.backgroundCtx)) })
		},
	}
	if conversation.Principal.Folder != "" {
		// What a hook runs in a member's workspace, such as git, may run their code.
		occasion.Profile = rules.Policy.Guard(policy.Request{Tool: &tool.Tool{}}).Profile()
	}
	if g.Judge != nil {
		occasion.Judge = g.Judge(conversation)
	}
	return occasion
}

// News returns what the conversation's next result would be told: what hooks have said meanwhile, and new notices.
func (g *Gateway) News(conversation *tool.Conversation) []string {
	rules, err := g.Keeper.Rules(conversation.Principal)
	if err != nil {
		return nil
	}
	return g.sessions.Of(conversation).news(rules.Notices)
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

// SetTranscript gives hooks the door's own transcript in place of the gateway's list of calls.
func (g *Gateway) SetTranscript(conversation *tool.Conversation, path string) {
	s := g.sessions.Of(conversation)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.transcript, s.external = filepath.Clean(path), true
}

func (s *session) transcriptPath() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ensure(&s.transcript, "transcript-*.jsonl")
}

// ensure makes the file at most once. With nowhere to write, hooks get one that is always empty.
func (s *session) ensure(path *string, pattern string) string {
	if *path == "" {
		file, err := s.conversation.CreateOutput(pattern)
		if err != nil {
			return os.DevNull
		}
		file.Close()
		*path = file.Name()
	}
	return *path
}

func (s *session) transcribeCall(id, name string, input []byte) {
	s.transcribe("assistant", rawjson.Object{}.AddText("type", "tool_use").AddText("id", id).AddText("name", name).Add("input", input))
}

func (s *session) transcribeResult(id string, result *tool.Result) {
	block := rawjson.Object{}.AddText("type", "tool_result").AddText("tool_use_id", id).AddText("content", result.String())
	s.transcribe("user", block.Add("is_error", tool.JSON(result.IsError)))
}

// transcribe appends a line in the shape of Claude Code's transcripts. It is a courtesy to hooks, so a failure is let go.
func (s *session) transcribe(role string, block rawjson.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.external {
		return
	}
	file, err := os.OpenFile(s.ensure(&s.transcript, "transcript-*.jsonl"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	defer file.Close()
	message := rawjson.Object{}.AddText("role", role).Add("content", rawjson.Array([][]byte{block.Bytes()}))
	line := rawjson.Object{}.AddText("type", role).AddText("sessionId", s.conversation.ID).Add("timestamp", tool.JSON(time.Now().UTC())).Add("message", message.Bytes())
	_ = json.NewEncoder(file).Encode(json.RawMessage(line.Bytes()))
}

func (s *session) hold(notes []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = append(s.held, notes...)
	s.held = s.held[max(0, len(s.held)-maxHeldNotes):]
}

// news returns the held notes, and the notices that the conversation has not had.
func (s *session) news(notices []string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	news := s.held
	for _, notice := range notices {
		if !slices.Contains(s.told, notice) {
			news = append(news, "[toolgate] "+notice)
		}
	}
	s.held, s.told = nil, notices
	return news
}

func (s *session) remember(fingerprint string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.approved = append(s.approved, fingerprint)
}

func (s *session) remembers(fingerprint string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.approved, fingerprint)
}
