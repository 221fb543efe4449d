package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// A server's task is followed to its end within the call that started it, so that hooks, the cap and the audit log
// see its result like any other. A client that takes tasks gets one of toolgate's own, which stands for that call.

const (
	// A modern server is polled as often as it suggests, within these bounds.
	minPollInterval     = 50 * time.Millisecond
	defaultPollInterval = time.Second
	maxPollInterval     = time.Minute
	// maxFailedPolls is how many polls in a row may get no answer.
	maxFailedPolls = 5
)

// startsTask reports whether a request goes out as one that takes a task.
func (c *conn) startsTask(r *request) bool {
	if r.tool == nil {
		return false
	}
	wanted := r.client != nil && r.client.TakesTask()
	if c.modern {
		return wanted
	}
	support := r.tool.taskSupport
	needsTask := support == "required" || (support == "optional" && wanted)
	return needsTask && c.hasCapability("tasks", "requests", "tools", "call")
}

// mayRetryAsTask reports whether a modern server has refused a call for want of tasks, and toolgate is to take the task.
// A modern client's own call gets the refusal, as the extension prescribes.
func (r *request) mayRetryAsTask(refusal wire.RawError) bool {
	needsTasks := refusal.Code() == mcp.CodeMissingRequiredClientCapabilities &&
		wire.HasExtension(rawjson.Get(refusal, "data", "requiredCapabilities"), wire.ExtensionTasks)
	if !needsTasks || r.tool == nil || r.asTask {
		return false
	}
	return !isClientsOwn(r.client, r.calledAs) || !r.client.Repeats()
}

// legacyTaskParams are the client's own, if it gave any.
func legacyTaskParams(client tool.Client) []byte {
	if client != nil && rawjson.IsObject(rawjson.Get(client.Params(), "task")) {
		return rawjson.Get(client.Params(), "task")
	}
	return []byte("{}")
}

// task is one that a call has started on a server.
type task struct {
	conn *conn
	id   string
	// origin is the request that started it.
	origin request
}

// ask sends a request about the task.
func (t *task) ask(ctx context.Context, method string, answers []byte) ([]byte, error) {
	r := t.origin
	r.method, r.tool, r.taskID, r.asTask = method, nil, t.id, true
	r.params = rawjson.Object{}.AddText("taskId", t.id).Bytes()
	result, err := t.conn.send(ctx, &r, answers, nil)
	if isUndelivered(err) {
		return nil, errors.New(err.Error()) // the call itself was delivered, so it must not be sent again
	}
	return result, err
}

func (t *task) report(ctx context.Context, state []byte) {
	if client := t.origin.client; client != nil {
		client.Notify(ctx, wire.TaskStatus, state)
	}
}

// cancel tells the server that nobody waits for the task any more.
func (t *task) cancel(ctx context.Context) {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
	defer stop()
	_, _ = t.ask(ctx, "tasks/cancel", nil) // it may have ended meanwhile
}

// awaitLegacyTask waits in tasks/result, on which the server also sends the task's questions.
func (c *conn) awaitLegacyTask(ctx context.Context, r request, created []byte) ([]byte, error) {
	t := &task{conn: c, id: rawjson.Text(created, "task", "taskId"), origin: r}
	if t.id == "" {
		return created, nil // it has run the call at once
	}
	t.report(ctx, rawjson.Get(created, "task"))
	result, err := t.ask(ctx, "tasks/result", nil)
	if err == nil {
		return wire.WithRelatedTask(result, ""), nil
	}
	if !isServerError(err) {
		t.cancel(ctx)
	}
	return nil, err
}

// awaitModernTask polls a task until it ends.
func (c *conn) awaitModernTask(ctx context.Context, r request, created []byte) ([]byte, error) {
	t := &task{conn: c, id: rawjson.Text(created, "taskId"), origin: r}
	if t.id == "" {
		return nil, errors.New("it answered with a task that has no id")
	}
	// Between polls, this keeps a connection that is being replaced from ending.
	waiting := &call{purpose: r.purpose, taskID: t.id}
	if err := c.register(waiting); err != nil {
		return nil, errors.New(err.Error())
	}
	defer c.unregister(waiting)
	t.report(ctx, created)
	state, err := t.poll(ctx)
	if err != nil {
		t.cancel(ctx)
		return nil, err
	}
	return outcomeOf(state)
}

// poll returns the task's last state. It puts the task's questions to the client meanwhile.
func (t *task) poll(ctx context.Context) ([]byte, error) {
	var answered []string
	interval, failures := defaultPollInterval, 0
	for {
		state, err := t.ask(ctx, "tasks/get", nil)
		if err != nil {
			failures++
			isLost := isServerError(err) || t.conn.lifetime.Err() != nil || failures >= maxFailedPolls
			if isLost {
				return nil, err
			}
		} else {
			failures = 0
			interval = pollInterval(state)
			if status := rawjson.Text(state, "status"); status != "working" && status != "input_required" {
				return state, nil
			}
			t.report(ctx, state)
		}
		// An answered question can still be listed for a while.
		questions := rawjson.Object{}.AddAll(rawjson.Get(state, "inputRequests"), answered...)
		if len(questions) == 0 {
			if pause.For(ctx, interval) != nil {
				return nil, context.Cause(ctx)
			}
			continue
		}
		keys, err := t.answer(ctx, questions.Bytes())
		if err != nil {
			return nil, err
		}
		answered = slices.Concat(answered, keys)
	}
}

// answer gives the task the client's answers, and returns their keys.
func (t *task) answer(ctx context.Context, questions []byte) (keys []string, err error) {
	answers, err := gatherInput(ctx, t.origin.client, questions)
	if err != nil {
		return nil, err
	}
	for key := range rawjson.Members(answers) {
		keys = append(keys, string(key))
	}
	if keys == nil {
		return nil, errors.New("its task asks for input that could not be had")
	}
	_, err = t.ask(ctx, "tasks/update", answers)
	return keys, err
}

func pollInterval(state []byte) time.Duration {
	var suggested float64
	_ = json.Unmarshal(rawjson.Get(state, "pollIntervalMs"), &suggested) // it need not suggest any
	suggested = min(suggested, float64(maxPollInterval.Milliseconds()))
	return max(minPollInterval, cmp.Or(time.Duration(suggested)*time.Millisecond, defaultPollInterval))
}

// outcomeOf returns what a modern task that has ended stands for: the call's result, or its error.
func outcomeOf(state []byte) ([]byte, error) {
	if failure := rawjson.Get(state, "error"); rawjson.IsObject(failure) {
		return nil, wire.RawError(failure)
	}
	if result := rawjson.Get(state, "result"); rawjson.IsObject(result) {
		if final, _ := finalResult(result); final != nil {
			return final, nil
		}
	}
	return nil, fmt.Errorf("its task ended as %.40q with no result (%.400q)", rawjson.Text(state, "status"), rawjson.Text(state, "statusMessage"))
}

// findTask returns the call that waits for a task, or nil, and a channel that is closed when that may have changed.
func (c *conn) findTask(id string) (*call, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, call := range c.calls {
		if id != "" && call.taskID == id {
			return call, nil
		}
	}
	return nil, c.nextCallEnd()
}

// answerForTask puts a legacy server's question to the caller whose task it names. It can come just before toolgate waits for that.
func (c *conn) answerForTask(ctx context.Context, id string, question *wire.Message) ([]byte, error) {
	deadline := time.After(attributionWait)
	for {
		owner, changed := c.findTask(id)
		if owner != nil && owner.client == nil {
			return nil, errNobody
		}
		if owner != nil {
			answer, err := c.askClient(ctx, owner, question)
			return wire.WithRelatedTask(answer, id), err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-deadline:
			return nil, errNobody
		}
	}
}
