// Package repl provides REPL: JavaScript that lasts for a conversation and calls other tools through the pipeline.
//
// The engine runs in a child process, which can be killed and whose memory is its own. The two
// take turns: each request runs JavaScript until it has nothing left to do but wait for tools. So
// only that time is counted, and code that waits for a person does not hold up other code.
package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxCode        = 1 << 20
	defaultTimeout = 30 * time.Second
	maxCalls       = 10_000
	maxConcurrent  = 16
)

const description = `Run JavaScript to chain, loop over or filter many tool calls, and get back only console.log output and the last value. ` +
	`await tools.Grep({pattern: "x"}) calls any tool under the usual rules, returns its text and throws if it fails; Promise.all runs calls at once. ` +
	`Variables persist. No files, network, timers or modules of its own; 512 MB.`

type input struct {
	Code    string `json:"code"`
	Timeout int64  `json:"timeout,omitempty" min:"0" max:"600000" desc:"Milliseconds of JavaScript, waiting for tools aside (default 30000)"`
}

// Tool returns REPL. The program's main must call [Main].
func Tool() *tool.Tool {
	sessions := &tool.Slot[*session]{New: newSession}
	spec := tool.Spec{Name: "REPL", StartsProcess: true, Family: "repl", Description: description, Destructive: true, OpenWorld: true}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
		if strings.TrimSpace(in.Code) == "" || len(in.Code) > maxCode {
			return nil, fmt.Errorf("code must be 1 to %d bytes", maxCode)
		}
		// The code has no effects but its calls, and each of those is judged.
		return &tool.Plan{Nests: true, Preview: func() string { return in.Code }, Run: func(ctx context.Context) (*tool.Result, error) {
			engine, id, err := sessions.Of(call.Conversation).engine(call.Guard.Profile())
			if err != nil {
				return nil, err
			}
			r := &run{call: call, engine: engine, id: id, left: cmp.Or(time.Duration(in.Timeout)*time.Millisecond, defaultTimeout)}
			return r.result(r.drive(ctx, in.Code)), nil
		}}, nil
	})
}

// run is one REPL call.
type run struct {
	call   *tool.Call
	engine *child
	id     int
	// left is the time that its JavaScript may still take.
	left time.Duration

	output  strings.Builder
	outcome *outcome
	// queue holds the calls that have not started.
	queue                    []innerCall
	started, running, failed int
	pendingBytes             int
	firstFailure             string
	stop                     bool
}

type finished struct {
	innerCall
	result *tool.Result
}

// drive takes turns with the engine until the code and all of its calls, awaited or not, have ended.
func (r *run) drive(ctx context.Context, code string) error {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan finished, maxConcurrent)

	next := request{Code: code}
	for _, t := range r.call.Invoker.Tools(ctx) {
		next.Tools = append(next.Tools, t.Name)
	}
	for {
		if err := r.turn(ctx, next); err != nil {
			return err
		}
		if r.started+len(r.queue) > maxCalls {
			return errTooManyCalls
		}
		for ; len(r.queue) > 0 && r.running < maxConcurrent; r.queue = r.queue[1:] {
			inner := r.queue[0]
			r.queue[0] = innerCall{} // or the queue would keep its input after it has ended
			r.started++
			r.running++
			calls.Go(func() {
				results <- finished{inner, r.call.Invoker.Call(ctx, tool.Call{Tool: inner.Tool, Input: []byte(inner.Input), Uncapped: true})}
			})
		}
		if r.running == 0 {
			return nil
		}
		select {
		case <-ctx.Done():
			return errCancelled
		case done := <-results:
			next = r.resumeWith(done)
			if r.stop {
				return fmt.Errorf("a hook ended the run: %s", next.Text)
			}
		}
	}
}

var (
	errCancelled    = errors.New("the code was cancelled")
	errTooManyCalls = fmt.Errorf("the code was stopped, since it makes more than %d tool calls; do the work in parts", maxCalls)
)

func (r *run) turn(ctx context.Context, next request) error {
	next.Run = r.id
	next.Budget = r.left
	next.PendingBytes = r.pendingBytes
	answer, err := r.engine.exchange(ctx, next)
	if err != nil {
		return err
	}
	r.left -= answer.Took
	for _, call := range answer.Calls {
		r.pendingBytes += call.size()
	}
	r.queue = append(r.queue, answer.Calls...)
	r.outcome = cmp.Or(r.outcome, answer.Outcome)
	r.output.WriteString(answer.Output)
	if r.output.Len() > maxOutput {
		return errors.New("the code was stopped, since it printed over 1 MB; keep data in a variable and print parts of it")
	}
	if answer.Stopped != "" {
		return errors.New(answer.Stopped)
	}
	return nil
}

// resumeWith turns a call's result into the request that resumes the code.
func (r *run) resumeWith(done finished) request {
	var texts []string
	for _, block := range done.result.Blocks() {
		if block.Data != nil {
			block.Text = "[" + block.MIMEType + " left out; call the tool directly to see it]"
		}
		texts = append(texts, block.Text)
	}
	r.pendingBytes -= done.size()
	next := request{Call: done.ID, Text: strings.Join(texts, "\n"), Failed: done.result.IsError}
	r.running--
	r.stop = done.result.Stop
	if next.Failed {
		r.failed++
		r.firstFailure = cmp.Or(r.firstFailure, termtext.Line(done.Tool+": "+next.Text, 300))
	}
	return next
}

func (r *run) result(err error) *tool.Result {
	switch {
	case err != nil:
		r.outcome = &outcome{Text: "Error: " + err.Error(), Failed: true}
	case r.outcome == nil:
		r.outcome = &outcome{Text: "Error: the code awaits a promise that nothing will settle", Failed: true}
	}
	result := tool.Text(cmp.Or(strings.TrimSuffix(r.output.String()+r.outcome.Text, "\n"), "(no value)"))
	result.IsError, result.Stop = r.outcome.Failed, r.stop
	switch {
	case result.IsError && r.started > r.failed:
		result.Add(fmt.Sprintf("[%d tool call(s) were made, and what they did stays. Running the code again repeats them.]", r.started))
	case !result.IsError && r.failed > 0:
		// The code may have caught it, or never awaited it.
		result.Add(fmt.Sprintf("[%d of %d tool call(s) failed. The first was %s]", r.failed, r.started, r.firstFailure))
	}
	return result
}
