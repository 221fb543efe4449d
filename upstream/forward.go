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
			return result, err
		}
		if !isUndelivered(err) {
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

// do makes one request, repeating it with the client's answers for as long as a modern server asks for input.
func (c *conn) do(ctx context.Context, r request) ([]byte, error) {
	if !c.modern {
		c.syncLogLevel(ctx)
	}
	var answers, state []byte
	for range maxInputRounds {
		writeParams := func(params rawjson.Object, id []byte) rawjson.Object {
			if r.tool != nil {
				params = params.AddText("name", r.tool.name).Add("arguments", r.arguments)
			}
			params = params.AddAll(r.params).Add("inputResponses", answers).Add("requestState", state)
			return params.Add("_meta", c.meta(r.client, id, trace.Parent(ctx)))
		}
		result, err := c.roundTrip(ctx, &call{client: r.client, purpose: r.purpose, tool: r.tool}, r.method, writeParams)
		if err != nil {
			return nil, err
		}
		if !rawjson.IsObject(result) {
			return nil, errors.New("its result is not an object")
		}
		if !c.modern {
			return result, nil
		}
		final, resultType := finalResult(result)
		if final != nil {
			return final, nil
		}
		if resultType != "input_required" {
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
