package server

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/park"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// exchange is the client as a running call sees it. It implements [tool.Client].
// A modern client answers questions by repeating its request, so one exchange can span several.
type exchange struct {
	// pause is set if the call can be parked until a modern client repeats its request.
	pause park.Pause[step, []byte]

	mu       sync.Mutex // guards the fields below
	request  *request
	progress int
}

// step is how far a call has come: to its result, its error, or questions for the client.
type step struct {
	result    []byte
	err       error
	questions map[string]tool.ClientRequest
	exchange  *exchange
}

func (e *exchange) current() *request {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.request
}

func (e *exchange) Capabilities() json.RawMessage { return e.current().capabilities }
func (e *exchange) Params() json.RawMessage       { return e.current().Params }
func (e *exchange) Repeats() bool                 { return e.current().modern }
func (e *exchange) LogLevel() string              { return e.current().logLevel }

func (e *exchange) Session() string {
	if session := e.current().session; session != nil {
		return session.id
	}
	return ""
}

func (e *exchange) Notify(_ context.Context, method string, params json.RawMessage) {
	r := e.current()
	if r.lifetime.Err() != nil {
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

// report sends a built-in's output as progress.
func (e *exchange) report(message string) {
	e.mu.Lock()
	e.progress++
	count := strconv.AppendInt(nil, int64(e.progress), 10)
	e.mu.Unlock()
	e.Notify(context.Background(), "notifications/progress", rawjson.Object{}.Add("progress", count).AddText("message", message).Bytes())
}

func (e *exchange) Request(ctx context.Context, questions map[string]tool.ClientRequest) (map[string]json.RawMessage, error) {
	r := e.current()
	canWait := !r.modern || e.pause != nil
	for _, question := range questions {
		if !canWait || !wire.Supports(r.capabilities, question.Method, question.Params) {
			return nil, wire.Errorf(jsonrpc.CodeMethodNotFound, "the client does not support %s", question.Method)
		}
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
	state := rawjson.Text(r.requestState)
	mayPark := r.modern && (state != "" || canAnswer(r.capabilities))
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
			result, err := work(ctx, &exchange{request: r, pause: pause})
			return step{result: result, err: err}
		})
	}
	next, done := running.Next(ctx)
	if done {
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
