package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/server/conform"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const (
	// taskLifetime is how long after its start a task is cancelled and forgotten.
	taskLifetime = 24 * time.Hour
	// taskPollInterval is what clients are told. A poll reaches no upstream.
	taskPollInterval = 500 * time.Millisecond
)

// The statuses of a task.
const (
	working       = "working"
	inputRequired = "input_required"
	completed     = "completed"
	failed        = "failed"
	cancelled     = "cancelled"
)

// task is a tool call that goes on after its request has been answered. It is the same for both generations.
type task struct {
	id      string
	created time.Time
	// stop cancels the call. It is set before a client can know the task.
	stop context.CancelFunc

	mu      sync.Mutex // guards the fields below, and those of the questions
	updated time.Time
	message string
	// changed is closed, and replaced, at each change.
	changed chan struct{}
	// questions are those that wait for an answer, and asked counts all that there have been.
	questions []*taskQuestion
	asked     int
	// outcome is set when the task has ended.
	outcome *taskOutcome
}

type taskOutcome struct {
	status string
	result []byte
	err    error
}

// taskQuestion is a request for the client that a task waits on.
type taskQuestion struct {
	key     string
	request tool.ClientRequest
	// isSent is set while a legacy client has it.
	isSent bool
	// over is done once it has an answer or an error, or is withdrawn.
	over   context.Context
	end    context.CancelFunc
	answer []byte
	err    error
}

func newTask() *task {
	now := time.Now()
	return &task{id: rand.Text(), created: now, updated: now, stop: func() {}, changed: make(chan struct{})}
}

// announce needs t.mu.
func (t *task) announce() {
	t.updated = time.Now()
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *task) setMessage(message string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcome == nil && message != t.message {
		t.message = message
		t.announce()
	}
}

// finish ends the task, and reports whether it was still running.
func (t *task) finish(outcome taskOutcome) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.outcome != nil {
		return false
	}
	t.outcome, t.message = &outcome, ""
	if outcome.err != nil {
		t.message = outcome.err.Error()
	}
	t.announce()
	return true
}

// ended returns the outcome, or nil while the task runs.
func (t *task) ended() *taskOutcome {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.outcome
}

// ask waits until the client has answered every question.
func (t *task) ask(ctx context.Context, requests map[string]tool.ClientRequest) (map[string]json.RawMessage, error) {
	questions := map[string]*taskQuestion{}
	t.mu.Lock()
	for key, request := range requests {
		t.asked++
		q := &taskQuestion{key: strconv.Itoa(t.asked), request: request}
		q.over, q.end = context.WithCancel(context.Background())
		questions[key] = q
		t.questions = append(t.questions, q)
	}
	t.announce()
	t.mu.Unlock()
	withdraw := func() {
		for _, q := range questions {
			t.resolve(q.key, nil, context.Canceled)
		}
	}
	defer withdraw()
	defer context.AfterFunc(ctx, withdraw)()
	answers := map[string]json.RawMessage{}
	for key, q := range questions {
		<-q.over.Done()
		if q.err != nil {
			return nil, q.err
		}
		answers[key] = q.answer
	}
	return answers, nil
}

// resolve gives a question its answer or its error. A key that is not waiting is ignored.
func (t *task) resolve(key string, answer []byte, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.questions, func(q *taskQuestion) bool { return q.key == key })
	if i < 0 {
		return
	}
	q := t.questions[i]
	t.questions = slices.Delete(t.questions, i, i+1)
	q.answer, q.err = answer, err
	q.end()
	if t.outcome == nil {
		t.announce()
	}
}

// header is the members that every description of a task has. It needs t.mu.
func (t *task) header(status string, modern bool) rawjson.Object {
	const layout = "2006-01-02T15:04:05.000Z"
	ttlKey, pollKey := "ttl", "pollInterval"
	if modern {
		ttlKey, pollKey = "ttlMs", "pollIntervalMs"
	}
	out := rawjson.Object{}.AddText("taskId", t.id).AddText("status", status)
	if t.message != "" {
		out = out.AddText("statusMessage", t.message)
	}
	return out.AddText("createdAt", t.created.UTC().Format(layout)).AddText("lastUpdatedAt", t.updated.UTC().Format(layout)).
		Add(ttlKey, tool.JSON(taskLifetime.Milliseconds())).Add(pollKey, tool.JSON(taskPollInterval.Milliseconds()))
}

// creation is the result of the tools/call that started the task.
func (t *task) creation(modern bool) []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if modern {
		return t.header(working, true).AddText("resultType", "task").Bytes()
	}
	return rawjson.Object{}.Add("task", t.header(working, false).Bytes()).Bytes()
}

// status needs t.mu.
func (t *task) status() string {
	switch {
	case t.outcome != nil:
		return t.outcome.status
	case len(t.questions) > 0:
		return inputRequired
	default:
		return working
	}
}

// legacyState is the result of a legacy tasks/get, where a tool's own error counts as a failure.
func (t *task) legacyState() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.status()
	if status == completed && rawjson.IsTrue(t.outcome.result, "isError") {
		status = failed
	}
	return t.header(status, false).Bytes()
}

// modernState is the result of a modern tasks/get, which holds the questions, the result or the error.
func (t *task) modernState() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.header(t.status(), true)
	switch t.status() {
	case completed:
		state = state.Add("result", rawjson.Set(t.outcome.result, "resultType", []byte(`"complete"`)))
	case failed:
		state = state.Add("error", wire.ErrorObject(conform.Error(t.outcome.err, wire.Modern, false)))
	case inputRequired:
		var requests rawjson.Object
		for _, q := range t.questions {
			requests = requests.Add(q.key, tool.JSON(q.request))
		}
		state = state.Add("inputRequests", requests.Bytes())
	}
	return state.Bytes()
}

// awaitResult serves a legacy tasks/result. It sends the task's questions to the client meanwhile.
func (t *task) awaitResult(ctx context.Context, r *request) ([]byte, error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		t.mu.Lock()
		outcome, changed := t.outcome, t.changed
		for _, q := range t.questions {
			if !q.isSent && outcome == nil {
				q.isSent = true
				asking.Go(func() { t.sendQuestion(ctx, r, q) })
			}
		}
		t.mu.Unlock()
		if outcome != nil {
			return t.legacyResult(outcome, r.revision)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *task) legacyResult(outcome *taskOutcome, revision string) ([]byte, error) {
	if outcome.err != nil {
		return nil, outcome.err
	}
	result, err := conform.Result("tools/call", outcome.result, revision) // a modern client may have started the task
	return wire.WithRelatedTask(result, t.id), err
}

// sendQuestion asks a legacy client. If its tasks/result ends first, the question waits for the next.
func (t *task) sendQuestion(ctx context.Context, r *request, q *taskQuestion) {
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.over, cancel)()
	request := tool.ClientRequest{Method: q.request.Method, Params: wire.WithRelatedTask(q.request.Params, t.id)}
	answer, err := r.session.request(asking, r.out, request)
	_, isRefusal := errors.AsType[wire.RawError](err)
	if err == nil || isRefusal {
		t.resolve(q.key, wire.WithRelatedTask(answer, ""), err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	q.isSent = false
}
