package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/gateway/server/conform"
	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// exchange is the client as a running call sees it. It implements [tool.Client].
// A modern client answers questions by repeating its request, so one exchange can span several.
type exchange struct {
	// pause is set if the call can outlive its request: until a modern client repeats that, or as a task.
	pause     park.Pause[step, []byte]
	takesTask bool

	mu       sync.Mutex // guards the fields below
	request  *request
	progress int
	// task is set once the call goes on as one.
	task *task
}

// step is how far a call has come: to its result, its error, questions for the client, or a task.
type step struct {
	result    []byte
	err       error
	questions map[string]tool.ClientRequest
	exchange  *exchange
	task      *task
}

func (e *exchange) current() *request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.request
}

func (e *exchange) Capabilities() json.RawMessage { return e.current().capabilities }
func (e *exchange) Params() json.RawMessage       { return e.current().Params }
func (e *exchange) Repeats() bool                 { return e.current().modern }
func (e *exchange) TakesTask() bool               { return e.takesTask }
func (e *exchange) LogLevel() string              { return e.current().logLevel }

func (e *exchange) Session() string {
	if session := e.current().session; session != nil {
		return session.id
	}
	return ""
}

func (e *exchange) Notify(ctx context.Context, method string, params json.RawMessage) {
	if method == wire.TaskStatus {
		e.reportTask(ctx, params)
		return
	}
	r := e.current()
	params = conform.Notification(method, params, r.revision)
	if params == nil || r.lifetime.Err() != nil {
		return
	}
	switch method {
	case "notifications/progress":
		token := rawjson.Get(r.meta, "progressToken")
		if token == nil {
			return
		}
		params = rawjson.Set(params, "progressToken", token)
	case "notifications/message":
		wantsNoLogs := r.modern && r.logLevel == ""
		if wantsNoLogs || !r.takesLog(params) {
			return
		}
	}
	_ = r.out.send(&wire.Message{Method: method, Params: params}) // a client that has gone misses nothing it needs
}

// reportTask takes in the state of an upstream's task. At the first, a client that takes tasks is given one.
func (e *exchange) reportTask(ctx context.Context, state []byte) {
	if !e.takesTask {
		return
	}
	e.mu.Lock()
	isFirst := e.task == nil
	if isFirst {
		e.task = newTask()
	}
	t := e.task
	e.mu.Unlock()
	t.setMessage(rawjson.Text(state, "statusMessage"))
	if isFirst {
		_, _ = e.pause(ctx, step{task: t}) // it fails only if the call is cancelled
	}
}

// report sends a built-in's output as progress.
func (e *exchange) report(message string) {
	e.mu.Lock()
	e.progress++
	count := strconv.AppendInt(nil, int64(e.progress), 10)
	e.mu.Unlock()
	e.Notify(context.Background(), "notifications/progress", rawjson.Object{}.Add("progress", count).AddText("message", message).Bytes())
}

func (e *exchange) Request(ctx context.Context, questions map[string]tool.ClientRequest) (map[string]json.RawMessage, error) {
	valid := make(map[string]tool.ClientRequest, len(questions))
	for key, question := range questions {
		params, err := conform.Request(question.Method, question.Params, e.current().revision)
		if err != nil {
			return nil, err
		}
		valid[key] = tool.ClientRequest{Method: question.Method, Params: params}
	}
	return e.put(ctx, valid)
}

// put asks the client questions that are known to be valid.
func (e *exchange) put(ctx context.Context, questions map[string]tool.ClientRequest) (map[string]json.RawMessage, error) {
	e.mu.Lock()
	r, t := e.request, e.task
	e.mu.Unlock()
	canWait := !r.modern || e.pause != nil
	for _, question := range questions {
		if !canWait || !wire.Supports(r.capabilities, question.Method, question.Params) {
			return nil, wire.Errorf(jsonrpc.CodeMethodNotFound, "the client does not support %s", question.Method)
		}
	}
	if t != nil {
		return t.ask(ctx, questions)
	}
	answers := make(map[string]json.RawMessage, len(questions))
	if r.modern {
		responses, err := e.pause(ctx, step{questions: questions, exchange: e})
		for key, response := range rawjson.Members(responses) {
			answers[string(key)] = response
		}
		return answers, err
	}
	for key, question := range questions {
		answer, err := r.session.request(ctx, r.out, question)
		if err != nil {
			return nil, err
		}
		answers[key] = answer
	}
	return answers, nil
}

// statePrefix tells our requestState from one that an upstream would have made.
const statePrefix = "toolgate."

// runExchange runs work, which may put questions to the client. For a modern
// client the work is parked at a question, and the repeated request rejoins it.
func (s *Server) runExchange(ctx context.Context, r *request, work func(context.Context, *exchange) ([]byte, error)) ([]byte, error) {
	var state string
	if r.modern {
		state = rawjson.Text(r.requestState)
	}
	takesTask := r.takesTask()
	answersByRepeating := r.modern && (state != "" || canAnswer(r.capabilities))
	mayPark := takesTask || answersByRepeating
	if !mayPark {
		return work(ctx, &exchange{request: r})
	}
	var running *park.Job[step, []byte]
	if state != "" {
		if !isOurs(state) {
			return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "requestState is not one that this server gave; send the request again without it")
		}
		running = s.rejoin(r, state)
		if running == nil {
			// Expired, used, or given for another call: the answers that came with it count for nothing.
			r.Params = rawjson.Object{}.AddAll(r.Params, "requestState", "inputResponses").Bytes()
		}
	}
	if running == nil {
		running = park.Start(ctx, func(ctx context.Context, pause park.Pause[step, []byte]) step {
			result, err := work(ctx, &exchange{request: r, pause: pause, takesTask: takesTask})
			return step{result: result, err: err}
		})
	}
	next, done := running.Next(ctx)
	switch {
	case next.task != nil:
		return s.continueAsTask(r, next.task, running)
	case done && next.err == nil && takesTask && !r.modern:
		return r.state.tasks.addFinished(r, next.result), nil
	case done:
		return next.result, next.err
	}
	state = markAsOurs(rand.Text())
	s.parked.Put(r.account.Name, parkingKey(r, state), running)
	return rawjson.Object{}.AddText("resultType", "input_required").
		Add("inputRequests", tool.JSON(next.questions)).
		AddText("requestState", state).Bytes(), nil
}

// rejoin gives the parked call its answers and its new request. It returns nil if there is none for this state.
func (s *Server) rejoin(r *request, state string) *park.Job[step, []byte] {
	running := s.parked.Take(r.account.Name, parkingKey(r, state))
	if running == nil {
		return nil
	}
	e := running.Paused().exchange
	e.mu.Lock()
	e.request = r
	e.mu.Unlock()
	running.Answer(rawjson.Get(r.Params, "inputResponses"))
	return running
}

// parkingKey binds a state to the request that it was given for.
func parkingKey(r *request, state string) string {
	subject, _ := wire.Subject(r.Method, r.Params)
	return rawjson.Digest(state, r.Method, subject, rawjson.Canonical(r.arguments))
}

// markAsOurs adds a checksum to a nonce. With it a stale state, whose question is asked again,
// can be told from one that never came from here, which is an error. It is no signature, and grants nothing.
func markAsOurs(nonce string) string {
	return statePrefix + nonce + "." + rawjson.Digest(statePrefix, nonce)[:8]
}

func isOurs(state string) bool {
	const nonceLength = 26
	return len(state) > len(statePrefix)+nonceLength && state == markAsOurs(state[len(statePrefix):][:nonceLength])
}

// canAnswer reports whether a client takes any kind of question.
func canAnswer(capabilities []byte) bool {
	for key := range rawjson.Members(capabilities) {
		if name := string(key); name == "elicitation" || name == "sampling" || name == "roots" {
			return true
		}
	}
	return false
}
