package agent

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
)

const maxParallelCalls = 10

// callAll gives every call a result, even after an interruption. Consecutive calls that only read run together, and the others one by one.
func (a *Agent) callAll(ctx context.Context, calls []model.Block) error {
	var stopped error
	for len(calls) > 0 {
		size := slices.IndexFunc(calls, func(call model.Block) bool { return !a.toolbox.spec(call.Name).ReadOnly })
		if size < 0 {
			size = len(calls)
		}
		batch := calls[:max(size, 1)]
		calls = calls[len(batch):]

		results := make([]*tool.Result, len(batch))
		answers := make([]model.Block, len(batch))
		var running errgroup.Group
		running.SetLimit(maxParallelCalls)
		for i, call := range batch {
			running.Go(func() error {
				results[i], answers[i] = a.call(ctx, call, stopped != nil)
				return nil
			})
		}
		_ = running.Wait() // a failure is a result
		for i, result := range results {
			a.toolbox.learn(batch[i], answers[i])
			if result.Stop {
				stopped = fmt.Errorf("%w: %s", ErrHook, result)
			}
		}
		if err := a.History.Add(model.Message{Role: model.User, Content: answers}); err != nil {
			stopped = err
		}
	}
	if stopped != nil {
		return stopped
	}
	return ctx.Err()
}

func (a *Agent) call(ctx context.Context, call model.Block, skip bool) (result *tool.Result, answer model.Block) {
	spec := a.toolbox.spec(call.Name)
	event := Event{Kind: Called, Call: call, ReadOnly: spec.ReadOnly, Edits: spec.Rules == tool.EditRules}
	a.observe(event)
	switch {
	case skip || ctx.Err() != nil:
		result = tool.Failure("The call did not run: the turn was interrupted.")
	case call.Problem != "":
		result = tool.Failure(call.Problem)
	case call.Name == outputTool && a.Output != nil:
		result = a.Output.receive(call.Input)
	default:
		result = a.Tools.Call(ctx, tool.Call{ID: call.ID, Tool: call.Name, Input: call.Input, Progress: func(text string) {
			a.observe(Event{Kind: Printed, Call: call, Text: text})
		}})
	}
	answer = model.Block{Type: model.TypeResult, CallID: call.ID, IsError: result.IsError, Content: content(result)}
	if spec.Rules == tool.ReadRules && !result.IsError {
		answer.Content = append(answer.Content, a.instructionsNear(rawjson.Text(call.Input, "file_path"))...)
	}
	event.Kind, event.Result, event.Answer = Returned, result, answer
	a.observe(event)
	return result, answer
}

// instructionsNear returns those that start to apply now that the file at path, if any, has been read.
func (a *Agent) instructionsNear(path string) []model.Block {
	if path == "" || a.Nearby == nil {
		return nil
	}
	if instructions := a.Nearby(path); instructions != "" {
		return []model.Block{model.Text(instructions)}
	}
	return nil
}

// content turns a result into blocks. It leaves out what an API would refuse, since that would fail every later request too.
func content(result *tool.Result) (blocks []model.Block) {
	for _, block := range result.Blocks() {
		switch {
		case block.Data != nil:
			blocks = append(blocks, image(block))
		case strings.TrimSpace(block.Text) != "":
			blocks = append(blocks, model.Text(strings.ToValidUTF8(block.Text, "\uFFFD")))
		}
	}
	if blocks == nil {
		return []model.Block{model.Text("(no output)")}
	}
	return blocks
}

func image(block tool.Block) model.Block {
	fitted, err := media.ReadImage(block.Data)
	if err != nil {
		return model.Text(fmt.Sprintf("[%d bytes of %s cannot be shown: %v]", len(block.Data), block.MIMEType, err))
	}
	return model.Block{Type: model.TypeImage, Source: &model.Image{Type: "base64", MediaType: fitted.MIMEType, Data: base64.StdEncoding.EncodeToString(fitted.Data)}}
}
