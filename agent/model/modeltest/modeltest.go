// Package modeltest is a scripted model server for tests and benchmarks. It speaks the Messages API,
// Responses and Chat Completions, and answers 400 to what their documentation forbids.
package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/agent/model"
)

// Script answers a request. It is called from several goroutines when several agents run.
type Script func(*Request) Reply

// Reply is what the server sends.
type Reply struct {
	Thinking, Text string
	Calls          []Call
	// CutOff ends the reply at the output limit, and Drop ends the stream before the reply is complete.
	CutOff, Drop bool
	// Declined ends it as a refusal.
	Declined bool
	// Status, if set, makes the reply an error with the message Text.
	Status     int
	RetryAfter string
	// InputTokens is the usage reported. By default it is a quarter of the request's bytes.
	InputTokens int
	// Fingerprint is the system_fingerprint of a Chat Completions server.
	Fingerprint string
}

// Call is a tool call. Input need not be valid.
type Call struct{ Name, Input string }

// Say is a reply of text alone.
func Say(text string) Reply { return Reply{Text: text} }

// Use is a reply of one call.
func Use(name, input string) Reply { return Reply{Calls: []Call{{name, input}}} }

// InOrder gives each request the next reply, and an error once there are none.
func InOrder(replies ...Reply) Script {
	var mu sync.Mutex
	return func(*Request) (next Reply) {
		mu.Lock()
		defer mu.Unlock()
		if len(replies) == 0 {
			return Reply{Status: http.StatusBadRequest, Text: "the script has no more replies"}
		}
		next, replies = replies[0], replies[1:]
		return next
	}
}

// Request is what the model received, in one form for all APIs.
type Request struct {
	Time   time.Time
	Header http.Header
	Body   []byte

	Model, System string
	Tools         []string
	Messages      []model.Message
}

// Results returns the tool results that the model has not yet answered.
func (r *Request) Results() (results []model.Block) {
	for _, block := range r.Messages[len(r.Messages)-1].Content {
		if block.Type == model.TypeResult {
			results = append(results, block)
		}
	}
	return results
}

// Last is all the text of the last message, that of its results included.
func (r *Request) Last() string {
	var texts []string
	for _, result := range r.Results() {
		texts = append(texts, model.JoinText(result.Content))
	}
	return strings.TrimSpace(strings.Join(append(texts, model.JoinText(r.Messages[len(r.Messages)-1].Content)), "\n"))
}

// Turn counts the model's replies in the conversation so far.
func (r *Request) Turn() (replies int) {
	for _, message := range r.Messages {
		if message.Role == model.Assistant {
			replies++
		}
	}
	return replies
}

// Server is a running script.
type Server struct {
	*httptest.Server
	script Script

	mu       sync.Mutex // guards the fields below
	requests []*Request
	faults   []string
	lastID   int
}

// Start serves a script on loopback until Close.
func Start(script Script) *Server {
	s := &Server{script: script}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/messages", s.handle(readMessages, s.writeMessages))
	mux.HandleFunc("POST /v1/chat/completions", s.handle(readChat, s.writeChat))
	mux.HandleFunc("POST /v1/responses", s.handle(readResponses, s.writeResponses))
	s.Server = httptest.NewServer(mux)
	return s
}

// Env holds the variables that point both providers at the server.
func (s *Server) Env() []string {
	return []string{"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_API_KEY=scripted", "OPENAI_BASE_URL=" + s.URL + "/v1", "OPENAI_API_KEY=scripted"}
}

// Requests lists the valid requests so far.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Faults says what was wrong with each of the others.
func (s *Server) Faults() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.faults)
}

func (s *Server) handle(read func(*Request) error, write func(stream, *Request, Reply)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		request := &Request{Time: time.Now(), Header: r.Header}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		request.Body = body
		err = read(request)
		if err == nil {
			err = checkConversation(request)
		}
		s.mu.Lock()
		if err != nil {
			s.faults = append(s.faults, err.Error())
		} else {
			s.requests = append(s.requests, request)
		}
		s.mu.Unlock()
		if err != nil {
			fail(w, Reply{Status: http.StatusBadRequest, Text: err.Error()})
			return
		}
		reply := s.script(request)
		if reply.Status != 0 {
			fail(w, reply)
			return
		}
		reply.InputTokens = cmp.Or(reply.InputTokens, len(request.Body)/4)
		w.Header().Set("Content-Type", "text/event-stream")
		write(stream{w}, request, reply)
	}
}

func (s *Server) newID(prefix string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	return fmt.Sprintf("%s_%04d", prefix, s.lastID)
}

func fail(w http.ResponseWriter, reply Reply) {
	if reply.RetryAfter != "" {
		w.Header().Set("Retry-After", reply.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(reply.Status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, quote(reply.Text))
}

// checkConversation applies the rules that the APIs share.
func checkConversation(r *Request) error {
	userIsFirstAndLast := len(r.Messages) > 0 && r.Messages[0].Role == model.User && r.Messages[len(r.Messages)-1].Role == model.User
	if r.Model == "" || !userIsFirstAndLast {
		return errors.New("a request needs a model, and messages that start and end with the user's")
	}
	for i, name := range r.Tools {
		hasValidLength := name != "" && len(name) <= 64
		hasValidLetters := strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") == ""
		isRepeated := slices.Index(r.Tools, name) != i
		if !hasValidLength || !hasValidLetters || isRepeated {
			return fmt.Errorf("tools.%d: the name %q is not valid, or not unique", i, name)
		}
	}
	var open []string
	for i, message := range r.Messages {
		for _, block := range message.Content {
			if block.Type != model.TypeResult {
				if len(open) > 0 {
					break
				}
				continue
			}
			at := slices.Index(open, block.CallID)
			if at < 0 {
				return fmt.Errorf("messages.%d: the result %s answers no call of the message before", i, block.CallID)
			}
			open = slices.Delete(open, at, at+1)
		}
		if len(open) > 0 {
			return fmt.Errorf("messages.%d: it must start with the results of %v", i, open)
		}
		for _, call := range message.Calls() {
			if !json.Valid(call.Input) || call.Input[0] != '{' {
				return fmt.Errorf("messages.%d: the input of %s is not a JSON object", i, call.ID)
			}
			open = append(open, call.ID)
		}
	}
	return nil
}

// add joins neighbouring messages of one role, as the APIs do.
func (r *Request) add(role string, blocks ...model.Block) {
	if last := len(r.Messages) - 1; last >= 0 && r.Messages[last].Role == role {
		r.Messages[last].Content = append(r.Messages[last].Content, blocks...)
	} else {
		r.Messages = append(r.Messages, model.Message{Role: role, Content: blocks})
	}
}

// stream writes server-sent events.
type stream struct{ w io.Writer }

func (s stream) send(event, format string, args ...any) {
	if event != "" {
		fmt.Fprintf(s.w, "event: %s\n", event)
	}
	fmt.Fprintf(s.w, "data: "+format+"\n\n", args...)
}

// halves splits a text in two, so that a client has to join the pieces.
func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func quote(text string) []byte {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
