package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/pause"
)

const (
	maxRecoveries = 3
	// stallLimit is how long a model may send nothing. A local one can take minutes over a long prompt.
	stallLimit = 10 * time.Minute
)

// ask gets the model's next reply and adds it to the history.
func (a *Agent) ask(ctx context.Context) (*model.Reply, error) {
	var request model.Request
	request.Tools, request.System = a.toolbox.offer(a.Tools.Tools(ctx), a.Output, a.System)
	request.Retrying = func(cause string) {
		a.notice(fmt.Sprintf("%s %s. Trying again, up to %d times.", a.Model.Info(), cause, model.MaxRetries))
	}
	if a.isFull(request, 0) {
		if err := a.compact(ctx, "auto", ""); err != nil {
			return nil, err
		}
	}
	for try := 0; ; try++ {
		request.Messages = a.History.Messages()
		reply, err := complete(ctx, a.Model, request, func(text string) { a.observe(Event{Kind: Wrote, Text: text}) })
		if err == nil {
			err = a.checkUncut(request, reply)
		}
		if err == nil {
			return reply, a.accept(reply)
		}
		if try == maxRecoveries {
			return nil, err
		}
		if err := a.recover(ctx, err, try); err != nil {
			return nil, err
		}
	}
}

// recover tries to remove the cause of a failed request, and returns nil if the request should be repeated.
// The SDKs themselves repeat a request that the server turned away.
func (a *Agent) recover(ctx context.Context, failure error, try int) error {
	switch {
	case errors.Is(failure, model.ErrTooLong) && len(a.History.Messages()) > 1:
		return a.compact(ctx, "auto", "")
	case errors.Is(failure, model.ErrTooLong):
		return fmt.Errorf("%w\n%s", failure, contextAdvice(a.Model.Info()))
	case errors.Is(failure, model.ErrStaleThinking):
		if messages, changed := withoutThinking(a.History.Messages()); changed {
			return a.History.Replace(messages)
		}
	case errors.Is(failure, model.ErrBroken):
		a.notice(fmt.Sprintf("Asking again, since %v.", failure))
		return pause.For(ctx, time.Duration(try*try)*time.Second)
	}
	return failure
}

// accept adds a reply to the history, after marking the calls in it that must not run.
func (a *Agent) accept(reply *model.Reply) error {
	last := len(reply.Content) - 1
	endsInCall := last >= 0 && reply.Content[last].Type == model.TypeCall
	if endsInCall && reply.StopReason == model.StopMaxTokens {
		reply.Content[last].Input = []byte("{}")
		reply.Content[last].Problem = "The call did not run: your reply was cut off at the output limit in the middle of it. Do the work in smaller calls."
	}
	for i, block := range reply.Content {
		if block.Type == model.TypeCall && reply.StopReason == model.StopRefusal {
			reply.Content[i].Problem = "The call did not run: the reply that held it was stopped as a refusal."
		}
	}
	a.tokens.Store(reply.Usage.Total())
	a.observe(Event{Kind: Replied, Reply: reply})
	return a.History.addReply(reply)
}

// SwitchModel makes next the model that the conversation goes on with. What the last one thought is of use to that one alone.
func (a *Agent) SwitchModel(next model.Model) error {
	a.Model, a.prompts = next, promptSizes{}
	if messages, changed := withoutThinking(a.History.Messages()); changed {
		return a.History.Replace(messages)
	}
	return nil
}

// withoutThinking also leaves out the ids and signatures that tie other blocks to the thinking.
func withoutThinking(messages []model.Message) (kept []model.Message, changed bool) {
	for _, message := range messages {
		content := slices.DeleteFunc(slices.Clone(message.Content), model.Block.IsThinking)
		changed = changed || len(content) < len(message.Content)
		for i := range content {
			changed = changed || content[i].Extra != nil
			content[i].Extra = nil
		}
		kept = append(kept, model.Message{Role: message.Role, Content: content})
	}
	return kept, changed
}

// complete is one request, given up if it stalls.
func complete(ctx context.Context, m model.Model, request model.Request, wrote func(string)) (*model.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(fmt.Errorf("%s sent nothing for %v", m.Info(), stallLimit)) })
	defer watchdog.Stop()
	reply, err := m.Complete(ctx, request, func(text string) {
		watchdog.Reset(stallLimit)
		if text != "" {
			wrote(text)
		}
	})
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return reply, err
}

// Ask puts a single question to a model, with no tools.
func Ask(ctx context.Context, m model.Model, system, question string) (string, error) {
	reply, err := complete(ctx, m, model.Request{System: system, Messages: []model.Message{model.UserText(question)}}, func(string) {})
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(model.JoinText(reply.Content))
	if text == "" {
		return "", fmt.Errorf("%s gave no answer", m.Info())
	}
	return text, nil
}
