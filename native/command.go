package native

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// This file has a client's shell command run in the conversation's sandbox. The client is given another in its place,
// which shows the output and ends with the status. The command itself runs in this process's launcher.

const (
	// startGrace is how long after its report of a command a client may still be starting it, as in the background.
	startGrace = 3 * time.Second
	// maxShown is how much of a command stays to be seen in the one that takes its place.
	maxShown = 300
	// unsandboxedKey means the same to Claude Code's shell tool as to ours.
	unsandboxedKey = "dangerouslyDisableSandbox"
)

var (
	errDropsRewrites = errors.New("this client has run a command outside toolgate's sandbox, though told to run it inside, so its shell is no longer allowed. " +
		"Use toolgate's Bash tool, and tell the user")
	errElsewhere = errors.New("the client started the command in another directory, where it is judged anew")

	changesDir = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(cd|pushd|popd|source|eval)\b|(^|[;&|\s])\. `) })
)

// command is a client's shell command on its way through the pipeline.
type command struct {
	*call
	session  *Session
	exchange *exchange
	// ticket is nil until the command has been allowed, and started is set once the client has redeemed it.
	ticket  *ticket
	started *redemption
	console tool.Console
}

func (s *Session) judgeCommand(e *exchange, c *call, own *tool.Tool, request tool.Call) (*tool.Result, error) {
	if dir := c.text(c.key(c.dir)); dir != "" {
		path, err := request.Path(dir)
		if err != nil {
			return nil, err
		}
		request.At = path.Real
	}
	cmd := &command{call: c, session: s, exchange: e}
	standIn := &tool.Tool{Spec: own.Spec, Prepare: func(ctx context.Context, request *tool.Call) (*tool.Plan, error) {
		return cmd.prepare(ctx, own, request)
	}}
	// The client keeps the time, and the background, itself.
	input := rawjson.Object{}.AddText("command", rawjson.Text(request.Input, "command")).AddText("description", rawjson.Text(c.Input, "description"))
	if string(rawjson.Get(c.Input, unsandboxedKey)) == "true" {
		input = input.Add(unsandboxedKey, []byte("true"))
	}
	request.Input = input.Bytes()
	request.Console = &cmd.console
	result := s.options.Call(s.ctx, standIn, request)
	if cmd.started != nil && cmd.started.dir != "" {
		request.At, request.Defer, request.Deadline = cmd.started.dir, nil, time.Time{}
		cmd.started.dir = ""
		result = s.options.Call(s.ctx, standIn, request)
	}
	if cmd.ticket != nil {
		cmd.finish(result, request.At)
	}
	return result, nil
}

func (c *command) prepare(ctx context.Context, own *tool.Tool, request *tool.Call) (*tool.Plan, error) {
	if c.started == nil && c.session.hasDroppedRewrite() {
		return nil, errDropsRewrites
	}
	plan, err := own.Prepare(ctx, request)
	if err != nil {
		return nil, err
	}
	run := plan.Run
	plan.Run = func(ctx context.Context) (*tool.Result, error) {
		// A shell that cannot run the ticket's script is only judged.
		if !canWrap || c.rules != "" {
			c.session.letGo(c.exchange, nil)
			return leftToClient(), nil
		}
		if err := c.awaitStart(ctx, request); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		go c.started.onHangUp(ctx, cancel)
		c.console.Output = c.started.output
		return run(ctx)
	}
	return plan, nil
}

// hasDroppedRewrite first waits to learn what became of each command that the client has reported and not started.
func (s *Session) hasDroppedRewrite() bool {
	var doubts []chan struct{}
	s.mu.Lock()
	for _, e := range s.open {
		if e.settled != nil && isClosed(e.reported) {
			doubts = append(doubts, e.settled)
		}
	}
	s.mu.Unlock()
	for _, settled := range doubts {
		<-settled
	}
	return s.dropsRewrites.Load()
}

// awaitStart gives the client the command to run in this one's place, and returns once it does.
func (c *command) awaitStart(ctx context.Context, request *tool.Call) (err error) {
	if c.started != nil {
		return nil
	}
	s, e := c.session, c.exchange
	c.ticket, err = newTicket(s.options.Dir, request.Dir())
	if err != nil {
		return fmt.Errorf("the command did not run: %w", err)
	}
	settled := make(chan struct{})
	defer close(settled)
	s.mu.Lock()
	e.settled = settled
	s.mu.Unlock()
	s.letGo(e, rawjson.Set(c.Input, c.key(c.subject), rawjson.String(c.replacement())))
	// Even an allowed command may wait: for a question of the client's own, or for its turn.
	waiting, giveUp := context.WithTimeout(ctx, askTime)
	defer giveUp()
	go func() {
		select {
		case <-waiting.Done():
		case <-e.reported:
			if !e.gaveUp && pause.For(waiting, startGrace) == nil {
				s.dropsRewrites.Store(true)
			}
			giveUp()
		}
	}()
	c.started, err = c.ticket.await(waiting)
	switch {
	case err != nil && s.dropsRewrites.Load():
		return errDropsRewrites
	case err != nil:
		return errors.New("the client did not start the command")
	case c.started.dir != "":
		return errElsewhere
	}
	return nil
}

// replacement is the command that the client runs. The real one is in it only to be seen.
func (c *command) replacement() string {
	original := rawjson.Text(c.Input, c.key(c.subject))
	shown := strings.NewReplacer("'", "’", "`", "’", "\\", "∖").Replace(termtext.Line(original, maxShown))
	text := fmt.Sprintf("%s %s '%s'", quote(c.session.options.Script), quote(c.ticket.dir), shown)
	if c.client.keepsDir && changesDir().MatchString(original) {
		text += fmt.Sprintf("; . %s", quote(c.ticket.file(afterFile)))
	}
	return text
}

// finish gives the client's command what is left to say, and its status.
func (c *command) finish(result *tool.Result, dir string) {
	if c.started == nil {
		c.ticket.discard()
		return
	}
	status := c.console.Status
	if !c.console.Ran {
		_, _ = io.WriteString(c.started.output, result.String()+"\n")
		status = 126
	}
	c.ticket.finish(c.started, status, cmp.Or(c.console.Dir, dir))
}

// quote leaves a plain word as it is, for the sake of clients that match a command's first word.
func quote(word string) string { return effect.Quote([]string{word}) }
