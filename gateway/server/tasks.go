package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// These bound one account's tasks. Beyond them the oldest that have ended are forgotten.
const (
	maxTasks       = 256
	maxTaskResults = 128 << 20
)

// legacyTaskCapability is what toolgate declares of tasks in revision 2025-11-25.
const legacyTaskCapability = `{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`

var errTaskCancelled = wire.Errorf(jsonrpc.CodeInvalidParams, "the task was cancelled")

func isAboutTasks(method string) bool { return strings.HasPrefix(method, "tasks/") }

// tasks holds one account's tasks, so that no other can reach them.
type tasks struct {
	mu sync.Mutex // guards all
	// all has the oldest first.
	all []*task
}

// continueAsTask lets a call go on in the background, and returns the result that tells its client so.
func (s *Server) continueAsTask(r *request, t *task, running *park.Job[step, []byte]) ([]byte, error) {
	ctx, stop := context.WithTimeout(s.lifetime, taskLifetime)
	t.stop = stop
	var refusal error
	isCounted := s.calls.enter()
	switch {
	case !isCounted:
		refusal = errors.New("the task was started and then cancelled, as toolgate is shutting down")
	case !r.state.tasks.add(t):
		refusal = fmt.Errorf("the task was started and then cancelled, as the limit of %d running tasks is reached", maxTasks)
	}
	if refusal != nil {
		stop()
	}
	go func() {
		if isCounted {
			defer s.calls.leave()
		}
		defer stop()
		last, done := step{}, false
		for !done {
			running.Answer(nil) // to the step that brought the task, and to a question that was asked at the same moment
			last, done = running.Next(ctx)
		}
		switch {
		case ctx.Err() != nil:
			t.finish(taskOutcome{status: cancelled, err: errTaskCancelled})
		case last.err != nil:
			t.finish(taskOutcome{status: failed, err: last.err})
		default:
			t.finish(taskOutcome{status: completed, result: last.result})
		}
	}()
	if refusal != nil {
		return nil, refusal
	}
	return t.creation(r.modern), nil
}

// addFinished serves a legacy client that asked for a task, and whose call has ended without one.
func (ts *tasks) addFinished(r *request, result []byte) []byte {
	t := newTask()
	t.finish(taskOutcome{status: completed, result: result})
	ts.add(t)
	return t.creation(r.modern)
}

// add makes room for a task. It fails only for one that runs, if all the others do too.
func (ts *tasks) add(added *task) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	count, size := len(ts.all), 0
	for _, t := range ts.all {
		if outcome := t.ended(); outcome != nil {
			size += len(outcome.result)
		}
	}
	ts.all = slices.DeleteFunc(ts.all, func(t *task) bool {
		outcome := t.ended()
		isFull := count >= maxTasks || size > maxTaskResults
		isSpare := outcome != nil && (isFull || t.isExpired())
		if isSpare {
			count--
			size -= len(outcome.result)
		}
		return isSpare
	})
	if count >= maxTasks && added.ended() == nil {
		return false
	}
	ts.all = append(ts.all, added)
	return true
}

func (t *task) isExpired() bool { return time.Since(t.created) > taskLifetime }

func (ts *tasks) list() []*task {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(ts.all), (*task).isExpired)
}

func (ts *tasks) find(id string) (*task, error) {
	for _, t := range ts.list() {
		if t.id == id {
			return t, nil
		}
	}
	return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "there is no task %.80q; it may have expired, or toolgate was restarted", id)
}

func (ts *tasks) cancelAll() {
	for _, t := range ts.list() {
		t.cancel()
	}
}

// cancel reports whether the task was still running.
func (t *task) cancel() bool {
	defer t.stop()
	return t.finish(taskOutcome{status: cancelled, err: errTaskCancelled})
}

// serve answers a request about tasks.
func (ts *tasks) serve(ctx context.Context, r *request) ([]byte, error) {
	switch {
	case r.modern && slices.Contains([]string{"tasks/get", "tasks/update", "tasks/cancel"}, r.Method):
		return ts.serveModern(r)
	case r.revision == wire.Legacy && slices.Contains([]string{"tasks/get", "tasks/result", "tasks/cancel"}, r.Method):
		return ts.serveLegacy(ctx, r)
	case r.revision == wire.Legacy && r.Method == "tasks/list":
		return ts.serveList(r)
	default:
		return nil, wire.Errorf(jsonrpc.CodeMethodNotFound, "revision %s has no method %.80q", r.revision, r.Method)
	}
}

func (ts *tasks) serveModern(r *request) ([]byte, error) {
	if !wire.HasExtension(r.capabilities, wire.ExtensionTasks) {
		return nil, &wire.Error{
			Code: mcp.CodeMissingRequiredClientCapabilities, Message: r.Method + " needs the extension " + wire.ExtensionTasks,
			Data: []byte(`{"requiredCapabilities":{"extensions":{"` + wire.ExtensionTasks + `":{}}}}`),
		}
	}
	t, err := ts.find(rawjson.Text(r.Params, "taskId"))
	if err != nil {
		return nil, err
	}
	switch r.Method {
	case "tasks/get":
		return t.modernState(), nil
	case "tasks/update":
		for key, answer := range rawjson.Members(rawjson.Get(r.Params, "inputResponses")) {
			t.resolve(string(key), answer, nil)
		}
	default:
		t.cancel()
	}
	return []byte("{}"), nil
}

func (ts *tasks) serveLegacy(ctx context.Context, r *request) ([]byte, error) {
	t, err := ts.find(rawjson.Text(r.Params, "taskId"))
	if err != nil {
		return nil, err
	}
	switch r.Method {
	case "tasks/result":
		return t.awaitResult(ctx, r)
	case "tasks/cancel":
		if wasRunning := t.cancel(); !wasRunning {
			return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "the task has already ended")
		}
	}
	return t.legacyState(), nil
}

func (ts *tasks) serveList(r *request) ([]byte, error) {
	if rawjson.Text(r.Params, "cursor") != "" {
		return nil, errCursor
	}
	var states [][]byte
	for _, t := range ts.list() {
		states = append(states, t.legacyState())
	}
	return rawjson.Object{}.Add("tasks", rawjson.Array(states)).Bytes(), nil
}
