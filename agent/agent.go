// Package agent is the loop: it asks a model, makes the model's calls through the
// gateway, and repeats until the model has no more. This file is all of that loop.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

// maxStopRetries bounds how often Stop hooks can make one run go on.
const maxStopRetries = 8

// The ways in which a run ends short of an answer.
var (
	ErrMaxTurns = errors.New("the run reached its limit of turns")
	ErrBudget   = errors.New("the run reached its budget")
	ErrNoOutput = errors.New("the model gave no output that fits the schema")
	ErrHook     = errors.New("a hook stopped the run")
)

// Options are an agent's services and limits. Model, Tools and History are required.
type Options struct {
	Model   model.Model
	Tools   tool.Invoker
	History *History
	System  string
	Events  tool.Events
	// Observe is told what happens, from several goroutines at once.
	Observe func(Event)
	Mailbox Mailbox
	// Linger makes a run that is done wait for messages, while another agent that could send one is running.
	Linger bool
	// Nearby returns the instructions, such as a subfolder's CLAUDE.md, that start to apply once a file is read.
	Nearby func(path string) string
	// Output, if set, is the form that the answer must take.
	Output   *Output
	MaxTurns int
	// Type is set for a sub-agent.
	Type string
}

// Mailbox holds what other agents have sent to this one.
type Mailbox interface {
	// Take empties the mailbox.
	Take() []string
	// Await waits for a message. It returns false once nothing is running that could send one.
	Await(ctx context.Context) bool
}

// Outcome is what a run achieved, also when it failed.
type Outcome struct {
	Text       string
	Structured json.RawMessage
	StopReason string
	// Turns counts the model's replies.
	Turns int
}

// Agent holds one conversation with a model. It takes one Run at a time.
type Agent struct {
	Options
	toolbox toolbox
	prompts promptSizes
	// tokens is the size of the conversation at the last reply.
	tokens atomic.Int64
}

// New returns an agent that goes on from options.History.
func New(options Options) *Agent {
	a := &Agent{Options: options}
	a.toolbox.earlier = options.History.Messages()
	a.estimateTokens()
	return a
}

// Tokens is how much of the model's context the conversation fills. It may be called during a run.
func (a *Agent) Tokens() int64 { return a.tokens.Load() }

// estimateTokens stands in for the provider's count until there is one.
func (a *Agent) estimateTokens() {
	a.tokens.Store(int64(estimateRequest(model.Request{System: a.System, Messages: a.History.Messages()})))
}

// Run works on a prompt until the model is done. With none it works on the mailbox. attached are texts that go with the prompt.
func (a *Agent) Run(ctx context.Context, prompt string, attached ...string) (outcome Outcome, err error) {
	if err := a.submit(ctx, prompt, attached); err != nil {
		return outcome, err
	}
	var stops stopCount
	for {
		if a.MaxTurns > 0 && outcome.Turns >= a.MaxTurns {
			return outcome, fmt.Errorf("%w (%d)", ErrMaxTurns, a.MaxTurns)
		}
		if err := a.readMail(); err != nil {
			return outcome, err
		}
		reply, err := a.ask(ctx)
		if err != nil {
			return outcome, err
		}
		outcome.Turns++
		outcome.Text, outcome.StopReason = model.JoinText(reply.Content), reply.StopReason

		if calls := reply.Calls(); len(calls) > 0 {
			if err := a.callAll(ctx, calls); err != nil {
				return outcome, err
			}
			outcome.Structured, err = a.Output.take()
			if err != nil {
				return outcome, err
			}
			if outcome.Structured == nil && outcome.StopReason != model.StopRefusal {
				continue
			}
		}
		if done, err := a.mayStop(ctx, outcome, &stops); done || err != nil {
			return outcome, err
		}
	}
}

// submit adds a prompt to the history, unless a hook objects.
func (a *Agent) submit(ctx context.Context, prompt string, attached []string) error {
	if prompt == "" {
		return nil
	}
	var reaction tool.Reaction
	if a.Type == "" {
		reaction = a.raise(ctx, "UserPromptSubmit", "", rawjson.Object{}.AddText("prompt", prompt))
	} else if len(a.History.Messages()) == 0 {
		reaction = a.raise(ctx, "SubagentStart", a.Type, nil)
	}
	if reaction.Blocked {
		return fmt.Errorf("%w: %s", ErrHook, reaction.Reason)
	}
	if err := a.makeRoom(ctx, prompt+strings.Join(attached, "")); err != nil {
		return err
	}
	message := userMessage(slices.Concat([]string{prompt}, attached, reaction.Context))
	message.Content[0].IsPrompt = true
	return a.History.Add(message)
}

// stopCount counts how often the model wanted to stop, and was told to go on.
type stopCount struct{ byHooks, forOutput int }

// mayStop decides whether a model that has no more calls is done, and if not tells it why.
func (a *Agent) mayStop(ctx context.Context, outcome Outcome, count *stopCount) (done bool, err error) {
	switch {
	case outcome.StopReason == model.StopRefusal:
		return true, errors.New("the model declined to go on")
	case outcome.StopReason == model.StopMaxTokens:
		return true, errors.New("the reply was cut off at the model's output limit: ask it to go on, or raise maxOutputTokens in the \"models\" setting")
	case a.awaitMail(ctx):
		return false, nil
	case ctx.Err() != nil:
		return true, ctx.Err()
	case a.Output != nil && outcome.Structured == nil:
		count.forOutput++
		if count.forOutput >= maxOutputTries {
			return true, ErrNoOutput
		}
		return false, a.Tell("Give your answer by calling " + outputTool + ".")
	}
	event := "Stop"
	if a.Type != "" {
		event = "SubagentStop"
	}
	fields := rawjson.Object{}.Add("stop_hook_active", tool.JSON(count.byHooks > 0)).AddText("last_assistant_message", outcome.Text)
	reaction := a.raise(ctx, event, a.Type, fields)
	if !reaction.Blocked || reaction.Stop {
		a.notice(strings.Join(reaction.Context, "\n"))
		return true, nil
	}
	count.byHooks++
	if count.byHooks > maxStopRetries {
		return true, fmt.Errorf("%w: it still objected after %d tries: %s", ErrHook, maxStopRetries, reaction.Reason)
	}
	a.notice("A " + event + " hook objects: " + reaction.Reason)
	return false, a.Tell("A " + event + " hook says that you are not done: " + reaction.Reason)
}

// awaitMail reports whether a message came for a run that lingers.
func (a *Agent) awaitMail(ctx context.Context) bool {
	if !a.Linger || a.Mailbox == nil {
		return false
	}
	return a.Mailbox.Await(ctx)
}

func (a *Agent) readMail() error {
	if a.Mailbox == nil {
		return nil
	}
	return a.Tell(a.Mailbox.Take()...)
}

// Tell adds texts to the user's side of the history, for the next request.
func (a *Agent) Tell(texts ...string) error { return a.History.Add(userMessage(texts)) }

func userMessage(texts []string) model.Message {
	message := model.Message{Role: model.User}
	for _, text := range texts {
		message.Content = append(message.Content, model.Text(text))
	}
	return message
}

func (a *Agent) raise(ctx context.Context, event, subject string, fields rawjson.Object) tool.Reaction {
	if a.Events == nil {
		return tool.Reaction{}
	}
	return a.Events.Raise(ctx, tool.Event{Name: event, Subject: subject, Fields: fields.Bytes()})
}
