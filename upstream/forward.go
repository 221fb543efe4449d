package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/trace"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// maxInputRounds bounds how often a modern server may come back for more input on one request.
const maxInputRounds = 32

// errand is a request on its way to a server.
type errand struct {
	method string
	// params is an object without _meta.
	params []byte
	client tool.Client
	// account names whom it is made for.
	account string
	// For tools/call these are set in place of params.
	tool      *entry
	arguments []byte
	// purpose is set by forward.
	purpose string
}

// forward sends a request and returns its result. It tries a second connection only if the first never took the request.
func (s *server) forward(ctx context.Context, e errand) ([]byte, error) {
	ctx, cancel := s.withCallTimeout(ctx)
	defer cancel()
	e.purpose = e.method
	if e.tool != nil {
		e.purpose = e.tool.name
	}
	mayAsk := s.turns.required(e.purpose)
	if mayAsk {
		if err := s.turns.take(ctx); err != nil {
			return nil, err
		}
		defer s.turns.release()
	}
	for retried := false; ; retried = true {
		c, err := s.connectIfWorking(ctx)
		if err == nil && mayAsk {
			c, err = s.connectForQuestions(ctx, c, e)
		}
		if err == nil && e.tool != nil {
			err = e.tool.checkUnchanged()
		}
		if err != nil {
			return nil, err
		}
		c.noteAccount(e.account)
		result, err := c.converse(ctx, e)
		_, answered := errors.AsType[wire.RawError](err)
		switch {
		case err == nil || answered:
			s.failures.Store(0)
			return result, err
		case isUndelivered(err):
			if c.retire(err); !retried {
				continue
			}
		case e.method == "tools/call" && errors.Is(ctx.Err(), context.Canceled):
			err = errors.New("the call was cut short by a cancellation or by toolgate's shutdown. It may have had its effect")
		case e.method == "tools/call" && !errors.Is(err, ErrLoginNeeded):
			err = fmt.Errorf("%w. The call may have had its effect, so it was not repeated", err)
		}
		return nil, s.maskError(err)
	}
}

func (s *server) withCallTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := time.Duration(cmp.Or(s.config.Timeout, int(s.hub.defaultTimeout.Load()))) * time.Millisecond
	if limit == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf(`it did not answer within %v; its "timeout" sets the limit`, limit))
}

// converse makes one request, repeating it with the client's answers for as long as a modern server asks for input.
func (c *conn) converse(ctx context.Context, e errand) ([]byte, error) {
	if !c.modern {
		c.syncLogLevel(ctx)
	}
	var answers, state []byte
	for range maxInputRounds {
		result, err := c.request(ctx, &call{client: e.client, purpose: e.purpose, tool: e.tool}, e.method, func(params rawjson.Object, id []byte) rawjson.Object {
			if e.tool != nil {
				params = params.AddText("name", e.tool.name).Add("arguments", e.arguments)
			}
			return params.AddAll(e.params).Add("inputResponses", answers).Add("requestState", state).Add("_meta", c.meta(e.client, id, trace.Parent(ctx)))
		})
		if err != nil {
			return nil, err
		}
		if !rawjson.IsObject(result) {
			return nil, errors.New("its result is not an object")
		}
		if !c.modern {
			return result, nil
		}
		switch final, kind := completed(result); {
		case final != nil:
			return final, nil
		case kind != "input_required":
			return nil, fmt.Errorf("its result is of the type %.40q, which toolgate does not relay", kind)
		}
		if answers, err = gatherInput(ctx, e.client, rawjson.Get(result, "inputRequests")); err != nil {
			return nil, err
		}
		state = rawjson.Get(result, "requestState")
	}
	return nil, fmt.Errorf("it asked for input more than %d times", maxInputRounds)
}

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

// meta is the _meta of a request: the client's own keys, and the protocol's as this connection needs them.
func (c *conn) meta(client tool.Client, id []byte, traceparent string) []byte {
	meta := make(rawjson.Object, 0, 256)
	if traceparent != "" {
		meta = meta.AddText("traceparent", traceparent)
	}
	capabilities := []byte("{}")
	if client != nil {
		for key, value := range rawjson.Members(rawjson.Get(client.Params(), "_meta")) {
			switch string(key) {
			case "progressToken":
				meta = meta.Add("progressToken", id)
			case "traceparent":
				if traceparent == "" {
					meta = meta.Add("traceparent", value)
				}
			case mcp.MetaKeyProtocolVersion, mcp.MetaKeyClientInfo, mcp.MetaKeyClientCapabilities, mcp.MetaKeyLogLevel:
			default:
				meta = meta.Add(string(key), value)
			}
		}
		if c.modern {
			capabilities = relayable(client.Capabilities())
			if level := client.LogLevel(); level != "" {
				meta = meta.AddText(mcp.MetaKeyLogLevel, level)
			}
		}
	}
	if c.modern {
		meta = c.modernMeta(meta, capabilities)
	}
	if len(meta) == 0 {
		return nil
	}
	return meta.Bytes()
}

// relayable drops the tasks extension, whose requests toolgate does not route.
func relayable(capabilities []byte) []byte {
	if !rawjson.IsObject(capabilities) {
		return []byte("{}")
	}
	if !bytes.Contains(capabilities, []byte("tasks")) {
		return capabilities
	}
	kept := rawjson.Object{}.AddAll(capabilities, "tasks", "extensions")
	return kept.Add("extensions", rawjson.Set(rawjson.Get(capabilities, "extensions"), "io.modelcontextprotocol/tasks", nil)).Bytes()
}

// completed returns a modern server's final result, less what describes the hop, in the space of result. Of any other it returns the type.
func completed(result []byte) (final []byte, kind string) {
	buffer := wire.Borrow()
	defer buffer.Release()
	out := rawjson.Object(buffer.Bytes)
	for key, value := range rawjson.Members(result) {
		switch string(key) {
		case "resultType":
			if string(value) != `"complete"` && string(value) != "null" {
				return nil, rawjson.Text(value)
			}
		case "cacheScope":
		case "_meta":
			out = out.Add("_meta", without(value, mcp.MetaKeyServerInfo))
		default:
			out = out.Add(string(key), value)
		}
	}
	buffer.Bytes = out.Bytes()
	return append(result[:0], buffer.Bytes...), ""
}

// without returns an object less one member, or nil if that leaves none.
func without(object []byte, key string) []byte {
	if rest := rawjson.Object(nil).AddAll(object, key); rest != nil {
		return rest.Bytes()
	}
	return nil
}

// syncLogLevel gives a legacy server the most detailed level that any client has asked for. The door filters for each.
func (c *conn) syncLogLevel(ctx context.Context) {
	level := c.server.hub.logLevel.Load()
	if level == nil || c.modern || !c.offers("logging") {
		return
	}
	if rank := int32(wire.LogRank(*level)); c.logRank.Swap(rank) != rank {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		_, _ = c.request(ctx, &call{}, "logging/setLevel", members(rawjson.Object{}.AddText("level", *level).Bytes()))
	}
}

func milliseconds(text string) int64 {
	value, _ := strconv.ParseInt(text, 10, 64)
	return max(value, 0)
}
