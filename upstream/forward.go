package upstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// maxInputRounds bounds how often a modern server may come back for more input on one request.
const maxInputRounds = 32

// request is a request on its way to a server.
type request struct {
	method string
	// params is an object without _meta. For tools/call, tool and arguments are set in its place.
	params    []byte
	tool      *entry
	arguments []byte
	// calledAs is the name that the caller gave the tool.
	calledAs string
	// asTask lets the server answer with a task, or on a legacy connection asks it to.
	asTask bool
	// taskID is set for a request about a task that a call has started.
	taskID string

	client tool.Client
	// account names whom it is made for.
	account string
	// purpose becomes that of its call. It is set by forward.
	purpose string
}

// forward sends a caller's request and returns its result. It tries a second connection only if the first never took the request.
func (s *server) forward(ctx context.Context, r request) ([]byte, error) {
	ctx, cancel := s.withCallTimeout(ctx)
	defer cancel()
	r.purpose = r.method
	if r.tool != nil {
		r.purpose = r.tool.name
	}
	mayAsk := s.turns.required(r.purpose)
	if mayAsk {
		if err := s.turns.take(ctx); err != nil {
			return nil, err
		}
		defer s.turns.release()
	}
	for isRetry := false; ; isRetry = true {
		c, err := s.connectFor(ctx, r, mayAsk)
		if err != nil {
			return nil, s.maskError(err)
		}
		c.noteAccount(r.account)
		result, err := c.do(ctx, r)
		if err == nil || isServerError(err) {
			s.failures.Store(0)
			s.crash.Store(nil)
			return result, err
		}
		if !isUndelivered(err) {
			if !errors.Is(ctx.Err(), context.Canceled) && !errors.Is(err, ErrLoginNeeded) {
				s.crash.Store(new(s.maskError(err).Error()))
			}
			return nil, s.maskError(describeUnanswered(ctx, r, err))
		}
		c.retire(err)
		if isRetry {
			return nil, s.maskError(err)
		}
	}
}

// connectFor returns the connection on which to send a request.
func (s *server) connectFor(ctx context.Context, r request, mayAsk bool) (*conn, error) {
	c, err := s.connectIfWorking(ctx)
	if err == nil && mayAsk {
		c, err = s.connectForQuestions(ctx, c, r)
	}
	if err == nil {
		err = c.awaitRoots(ctx, r.client)
	}
	if err == nil && r.tool != nil {
		err = r.tool.checkUnchanged()
	}
	return c, err
}

// describeUnanswered warns the model that a tool call which was sent, and got no response, may have run.
func describeUnanswered(ctx context.Context, r request, err error) error {
	switch {
	case r.tool == nil:
		return err
	case errors.Is(ctx.Err(), context.Canceled):
		return errors.New("the call was cut short by a cancellation or by toolgate's shutdown. It may have had its effect")
	case errors.Is(err, ErrLoginNeeded), errors.Is(err, errMissingScope):
		return err
	default:
		return fmt.Errorf("%w. The call may have had its effect, so it was not repeated", err)
	}
}

// isServerError reports whether err is the server's own JSON-RPC error, and not a failure to get an answer.
func isServerError(err error) bool {
	_, ok := errors.AsType[wire.RawError](err)
	return ok
}

func (s *server) withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(cmp.Or(s.config.Timeout, int(s.hub.defaultTimeout.Load()))) * time.Millisecond
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf(`it did not answer within %v; its "timeout" sets the limit`, limit))
}

// do makes one request and returns its final result. It repeats the request for as long as the server wants something first.
func (c *conn) do(ctx context.Context, r request) ([]byte, error) {
	if !c.modern {
		c.syncLogLevel(ctx)
	}
	r.asTask = c.startsTask(&r)
	var answers, state []byte
	for range maxInputRounds {
		result, err := c.send(ctx, &r, answers, state)
		if err != nil {
			if !c.meetDemand(ctx, &r, err) {
				return nil, err
			}
			continue
		}
		if !c.modern && r.asTask {
			return c.awaitLegacyTask(ctx, r, result)
		}
		if !c.modern {
			return result, nil
		}
		final, resultType := finalResult(result)
		switch {
		case final != nil:
			return final, nil
		case resultType == "task" && r.tool != nil:
			return c.awaitModernTask(ctx, r, result)
		case resultType != "input_required":
			return nil, fmt.Errorf("its result is of the type %.40q, which toolgate does not relay", resultType)
		}
		answers, err = gatherInput(ctx, r.client, rawjson.Get(result, "inputRequests"))
		if err != nil {
			return nil, err
		}
		state = rawjson.Get(result, "requestState")
	}
	return nil, fmt.Errorf("it asked for input more than %d times", maxInputRounds)
}

// send makes one round trip. answers and state are for a modern server that has asked for input.
func (c *conn) send(ctx context.Context, r *request, answers, state []byte) ([]byte, error) {
	writeParams := func(params rawjson.Object, id []byte) rawjson.Object {
		if r.tool != nil {
			params = params.AddText("name", r.tool.name).Add("arguments", r.arguments)
		}
		if r.tool != nil && r.asTask && !c.modern {
			params = params.Add("task", legacyTaskParams(r.client))
		}
		params = params.AddAll(r.params).Add("inputResponses", answers).Add("requestState", state)
		return params.Add("_meta", c.meta(r, id, trace.Parent(ctx)))
	}
	result, err := c.roundTrip(ctx, &call{client: r.client, purpose: r.purpose, tool: r.tool, taskID: r.taskID}, r.method, writeParams)
	if err == nil && !rawjson.IsObject(result) {
		return nil, errors.New("its result is not an object")
	}
	return result, err
}

// meetDemand takes an error by which a server says what it needs before it runs a request. It reports whether to send that again.
func (c *conn) meetDemand(ctx context.Context, r *request, err error) bool {
	refusal, ok := errors.AsType[wire.RawError](err)
	switch {
	case !ok:
		return false
	case c.modern && r.mayRetryAsTask(refusal):
		r.asTask = true
		return true
	default:
		return offerURLs(ctx, r.client, refusal.URLElicitations())
	}
}

// offerURLs asks a modern client, which does not know the legacy error, to open its pages. It reports whether all were accepted.
func offerURLs(ctx context.Context, client tool.Client, elicitations [][]byte) bool {
	if len(elicitations) == 0 || client == nil || !client.Repeats() {
		return false
	}
	questions := map[string]tool.ClientRequest{}
	for i, params := range elicitations {
		questions["url-"+strconv.Itoa(i+1)] = tool.ClientRequest{Method: "elicitation/create", Params: rawjson.Set(params, "mode", []byte(`"url"`))}
	}
	answers, _ := client.Request(ctx, questions) // with no answers the error stands, and its text has the URLs
	for key := range questions {
		if rawjson.Text(answers[key], "action") != "accept" {
			return false
		}
	}
	return true
}

// gatherInput puts a modern server's inputRequests to the client, and returns the inputResponses.
func gatherInput(ctx context.Context, client tool.Client, requests []byte) ([]byte, error) {
	var questions map[string]tool.ClientRequest
	if requests == nil || json.Unmarshal(requests, &questions) != nil || len(questions) == 0 {
		return nil, pause.For(ctx, 50*time.Millisecond) // it only wants to be asked again
	}
	if client == nil {
		return nil, errors.New("it asks for input, and there is no MCP client to give it")
	}
	answers, err := client.Request(ctx, questions)
	if err != nil {
		return nil, fmt.Errorf("it asks for input that could not be had: %s", err.Error())
	}
	return tool.JSON(answers), nil
}

// syncLogLevel gives a legacy server the most detailed level that any client has asked for. The MCP server filters for each client.
func (c *conn) syncLogLevel(ctx context.Context) {
	level := c.server.hub.logLevel.Load()
	if level == nil || c.modern || !c.hasCapability("logging") {
		return
	}
	rank := int32(wire.LogRank(*level))
	previous := c.logRank.Swap(rank)
	if previous == rank {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	params := rawjson.Object{}.AddText("level", *level).Bytes()
	_, _ = c.roundTrip(ctx, &call{}, "logging/setLevel", fixedParams(params)) // the calls work without it
}

// milliseconds reads a variable's value. One that is no positive number is 0.
func milliseconds(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return max(value, 0)
}
