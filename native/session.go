package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

const (
	// sameCallTime is how soon a message must follow its twin, from another hook file, to be taken for the same call.
	sameCallTime = time.Second
	// editTime is how long a client has for an edit that it does not ask about.
	editTime = 2 * time.Minute
	// askTime is how long it has to start a call that it may first put to its person.
	askTime = 12 * time.Hour
)

// Options connect a session to the rest of toolgate.
type Options struct {
	// Call takes a call of a tool that is in no catalog through the pipeline.
	Call     func(ctx context.Context, t *tool.Tool, call tool.Call) *tool.Result
	Builtins []*tool.Tool
	Account  *tool.Account
	Undo     *undo.Store
	// Broken says why the settings do not load, if they do not. A client's tool has no way to pass on a warning, so its calls stop.
	Broken func() error
	// Denied lists the files and folders in the working directories that a search must leave out, if the sandbox knows them all.
	Denied func(call *tool.Call) (paths []string, known bool)
	// Dir is a folder of the session's own, which no tool can reach. Script is the path of [RunScript].
	Dir, Script string
	// PlansDir is where Claude Code keeps the plans that its model writes, and MemoryDir its notes on this project.
	PlansDir, MemoryDir string
}

// Session is one conversation of a client's. It is safe for concurrent use.
type Session struct {
	options      Options
	conversation *tool.Conversation
	// ctx ends with the session, and calls counts those that are still in the pipeline.
	ctx    context.Context
	cancel context.CancelFunc
	calls  sync.WaitGroup
	// dropsRewrites is set once the client has run a command as the model wrote it, though told otherwise.
	dropsRewrites atomic.Bool

	mu sync.Mutex // guards open, and its entries' rewritten, settled and files
	// open are the calls whose end the client has yet to report, oldest first.
	open []*exchange
}

// NewSession starts a conversation with a client. Close must follow.
func NewSession(options Options, client string) *Session {
	s := &Session{options: options, conversation: tool.NewConversation(options.Account)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	sender, _ := adapterNamed(client)
	s.conversation.Client, s.conversation.RunsSharedHooks = client, sender.runsSharedHooks
	return s
}

// Close ends the conversation, and all that its commands have left running.
func (s *Session) Close() {
	s.cancel()
	s.calls.Wait()
	s.conversation.End()
}

// IsBusy reports whether some call is still under way, such as a job in the background.
func (s *Session) IsBusy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.open, func(e *exchange) bool { return !isClosed(e.left) })
}

// exchange is one call, from the message before it to the one after.
type exchange struct {
	message *Message
	began   time.Time
	// input is the call's in one spelling, and rewritten the one that the client was given.
	input, rewritten string

	// replied is closed once reply is set.
	replied   chan struct{}
	reply     Reply
	replyOnce sync.Once
	// question is set if the client is to ask its person.
	question string
	// reported is closed when the client says that the call has run, and left when the call has left the pipeline.
	reported, left chan struct{}
	reportOnce     sync.Once
	// settled is set for a command that has a ticket, and closed once the client has started it or is known not to.
	settled chan struct{}
	// gaveUp is set, before reported is closed, if the client took the rewritten call and then failed or declined to run it.
	gaveUp bool
	// files are those that are kept for an edit. overtaken is closed when a later edit of one is let go.
	files     []fspath.Path
	overtaken chan struct{}
	// wasChanged is set when the client reports any edit of the same files, which may be an overtaken one.
	wasChanged atomic.Bool
}

func (e *exchange) answer(reply Reply) {
	e.replyOnce.Do(func() {
		e.reply = reply
		close(e.replied)
	})
}

// letGo tells the client to go ahead, after asking its person if that is needed. input may be nil.
func (s *Session) letGo(e *exchange, input []byte) {
	reply := Reply{Verdict: Allow, Input: input}
	if e.question != "" {
		reply.Verdict, reply.Reason = Ask, e.question
	}
	s.mu.Lock()
	e.rewritten = rawjson.Canonical(input)
	s.mu.Unlock()
	e.answer(reply)
}

// Handle returns the reply to a message. A question of toolgate's own waits until the deadline at most.
func (s *Session) Handle(m *Message, deadline time.Time) Reply {
	if m.After {
		s.report(m)
		return Reply{}
	}
	if m.AboutToAsk {
		return s.answerFor(m)
	}
	e, isNew := s.exchangeFor(m)
	if isNew {
		s.calls.Go(func() { s.judge(e, deadline) })
	}
	<-e.replied
	return e.reply
}

// answerFor says yes in the person's place if the rules or the person have just allowed the call.
// A command is left to the client, whose question is about leaving its own sandbox.
func (s *Session) answerFor(m *Message) Reply {
	if c := callOf(m); c.meaning != nil && c.action == runs {
		return Reply{}
	}
	essence := callOf(m).essence()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range slices.Backward(s.open) {
		isSame := e.message.Tool == m.Tool && callOf(e.message).essence() == essence
		if isSame && isClosed(e.replied) && !isClosed(e.reported) {
			return Reply{Verdict: e.reply.Verdict}
		}
	}
	return Reply{}
}

// matches reports whether a message is about the exchange's call.
func (e *exchange) matches(m *Message, input string) bool {
	if m.ID != "" && e.message.ID != "" {
		return m.ID == e.message.ID
	}
	return input == e.input || input == e.rewritten
}

// exchangeFor returns the one that has begun already, if a second hook file has brought the same call.
func (s *Session) exchangeFor(m *Message) (e *exchange, isNew bool) {
	input := rawjson.Canonical(m.Input)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(e *exchange) bool { return isClosed(e.left) && time.Since(e.began) > sameCallTime })
	for _, e := range s.open {
		mayBeTwin := callOf(m).client.runsSharedHooks && time.Since(e.began) < sameCallTime
		isRecent := m.ID != "" || mayBeTwin
		isSameInput := input == e.input || input == e.rewritten
		isSameTool := toolOf(m) == toolOf(e.message)
		if e.matches(m, input) && isSameInput && isSameTool && isRecent && !isClosed(e.reported) {
			return e, false
		}
	}
	e = &exchange{message: m, began: time.Now(), input: input, replied: make(chan struct{}), reported: make(chan struct{}), left: make(chan struct{}), overtaken: make(chan struct{})}
	s.open = append(s.open, e)
	return e, true
}

// toolOf names the tool of a message alike, whichever of a client's forms it is in.
func toolOf(m *Message) string {
	if c := callOf(m); c.meaning != nil {
		return c.tool()
	}
	return m.Tool
}

func callOf(m *Message) *call {
	client, _ := adapterNamed(m.Client)
	c := &call{Message: m, client: client}
	if m.Server == "" {
		c.meaning = client.tools[m.Tool]
	}
	if c.meaning != nil && c.otherwise != nil && c.text(c.subject) == "" {
		c.meaning = c.otherwise
	}
	return c
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// report takes the client's word that a call has run. It returns once an edit's record is complete.
func (s *Session) report(m *Message) {
	input, c := rawjson.Canonical(m.Input), callOf(m)
	s.mu.Lock()
	// Of calls that look alike the last is meant, since a person may have declined the others.
	var e *exchange
	for _, open := range s.open {
		if open.matches(m, input) && !isClosed(open.reported) {
			e = open
		}
		if c.editsSameFiles(callOf(open.message)) {
			open.wasChanged.Store(true)
		}
	}
	if e == nil {
		s.mu.Unlock()
		return
	}
	gaveUp := m.Failed && input == e.rewritten
	s.mu.Unlock()
	e.reportOnce.Do(func() {
		e.gaveUp = gaveUp
		close(e.reported)
	})
	if c.changesFiles() {
		<-e.left
	}
}

// judge takes a call through the pipeline, whose run step replies. A call that does not get there is refused.
func (s *Session) judge(e *exchange, deadline time.Time) {
	defer close(e.left)
	defer func() {
		if cause := recover(); cause != nil {
			e.answer(Refusal(fmt.Errorf("an internal error, which is a bug in toolgate: %v", cause)))
		}
	}()
	c := callOf(e.message)
	s.followPlanMode(c)
	request := tool.Call{Conversation: s.conversation, At: cmp.Or(c.Dir, s.conversation.Root()), KeepsDir: true, Deadline: deadline}
	if c.CanAsk {
		request.Defer = func(question string) { e.question = question }
	}
	result, err := s.route(e, c, request)
	switch {
	case err != nil:
		e.answer(Refusal(err))
	case result.IsError:
		e.answer(Reply{Verdict: Deny, Reason: result.String()})
	default:
		e.answer(Refusal(errors.New("it ended with no decision")))
	}
}

func (s *Session) route(e *exchange, c *call, request tool.Call) (*tool.Result, error) {
	if err := s.options.Broken(); err != nil {
		return nil, err
	}
	if c.meaning == nil {
		return s.judgeOther(e, c, request), nil
	}
	at := slices.IndexFunc(s.options.Builtins, func(t *tool.Tool) bool { return t.Name == c.tool() })
	own := s.options.Builtins[at]
	subjects, err := c.subjects()
	if err != nil {
		// It takes the pipeline all the same, to be audited.
		request.Tool, request.Input = own.Name, rawjson.Object{}.AddText("client_tool", c.Tool).Bytes()
		fail := func(context.Context, *tool.Call) (*tool.Plan, error) { return nil, err }
		return s.options.Call(s.ctx, &tool.Tool{Spec: own.Spec, Prepare: fail}, request), nil
	}
	request.Tool, request.Input = own.Name, c.ownInput(subjects)
	if c.action == runs {
		return s.judgeCommand(e, c, own, request)
	}
	return s.options.Call(s.ctx, s.standIn(e, c, own, subjects), request), nil
}
