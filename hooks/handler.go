package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

var errNoModel = errors.New("it needs a model, and none is set")

// reply is what a handler of any type gave back.
type reply struct {
	stdout []byte
	// blocks is set by exit status 2, and message is then the reason. Otherwise a message is only shown.
	blocks  bool
	message string
}

// run runs one hook to its end or its timeout.
func (h *Hook) run(ctx context.Context, trigger *Trigger, input json.RawMessage) Outcome {
	ctx, cancel := context.WithTimeout(ctx, h.timeout())
	defer cancel()
	reply, err := h.handle(ctx, trigger, input)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("it timed out after %v", h.timeout())
	}
	var outcome Outcome
	if err == nil {
		outcome, err = h.interpret(reply)
	}
	if err != nil {
		outcome = h.failed(err)
	} else if outcome.Verdict != policy.Deny {
		h.noteSuccess()
	}
	if outcome.Verdict != "" {
		outcome.Hook, outcome.Source = h.Name(), h.Source
	}
	return outcome
}

// failed turns a hook's failure into an outcome. By default, a PreToolUse hook that fails blocks the call.
func (h *Hook) failed(err error) Outcome {
	message := fmt.Sprintf("The %s hook %q failed: %v", h.Event, h.Name(), err)
	blocks := h.OnFailure == "block" || (h.Event == PreToolUse && h.OnFailure != "continue")
	switch {
	case !blocks:
		return Outcome{Context: []string{message}}
	case errors.Is(err, errNoModel):
		return Outcome{Verdict: policy.Ask, Reason: message + "."}
	case h.Plugin != nil:
		return Outcome{Verdict: policy.Deny, Reason: fmt.Sprintf("%s. Fix the plugin %s, or switch it off in enabledPlugins.", message, h.Plugin.ID)}
	default:
		return Outcome{Verdict: policy.Deny, Reason: fmt.Sprintf(`%s. Fix it in %s, or give it "onFailure": "continue".`, message, h.Source)}
	}
}

func (h *Hook) handle(ctx context.Context, trigger *Trigger, input json.RawMessage) (reply, error) {
	if err := h.check(); err != nil {
		return reply{}, err
	}
	switch h.Type {
	case "http":
		return h.post(ctx, h.environ(trigger.Env), input)
	case "mcp_tool":
		return h.callTool(ctx, trigger.Invoker, input)
	case "prompt", "agent":
		return h.askModel(ctx, trigger.Judge, input)
	default:
		return h.execute(ctx, trigger, input)
	}
}

func (h *Hook) post(ctx context.Context, env tool.Env, input json.RawMessage) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.URL, bytes.NewReader(input))
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range h.Headers {
		request.Header.Set(name, os.Expand(value, func(variable string) string {
			if !slices.Contains(h.AllowedEnvVars, variable) {
				return ""
			}
			return env.Get(variable)
		}))
	}
	// A redirect would take the call's input to a place that the settings do not name.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return reply{}, fmt.Errorf("it answered %s", response.Status)
	}
	body := output{stop: func(error) {}}
	_, err = io.Copy(&body, response.Body)
	return reply{stdout: body.data}, err
}

func (h *Hook) callTool(ctx context.Context, invoker tool.Invoker, input json.RawMessage) (reply, error) {
	name := h.Tool
	if h.Server != "" && h.Server != "toolgate" {
		name = "mcp__" + h.Server + "__" + h.Tool
	}
	result := invoker.Call(ctx, tool.Call{Tool: name, Input: substitute(h.Input, input), FromHook: true, Uncapped: true})
	if result.IsError {
		return reply{}, errors.New(result.String())
	}
	return reply{stdout: []byte(result.String())}, nil
}

// substitute fills ${a.b} in a template's strings from the hook's input. A string that is only that takes the value's type.
func substitute(template, input []byte) []byte {
	switch {
	case len(template) == 0:
		return nil
	case template[0] == '{':
		var filled rawjson.Object
		for key, value := range rawjson.Members(template) {
			filled = filled.Add(string(key), substitute(value, input))
		}
		return filled.Bytes()
	case template[0] == '[':
		var filled [][]byte
		for value := range rawjson.Elements(template) {
			filled = append(filled, substitute(value, input))
		}
		return rawjson.Array(filled)
	case template[0] != '"':
		return template
	}
	var text strings.Builder
	rest := rawjson.Text(template)
	for {
		before, after, _ := strings.Cut(rest, "${")
		path, after, found := strings.Cut(after, "}")
		if !found {
			return rawjson.String(text.String() + rest)
		}
		value := rawjson.Get(input, strings.Split(path, ".")...)
		isWholeString := "${"+path+"}" == rawjson.Text(template)
		if value != nil && isWholeString {
			return value
		}
		text.WriteString(before + plainText(value))
		rest = after
	}
}

// plainText is a string's content, or any other value's JSON.
func plainText(value []byte) string {
	if len(value) > 0 && value[0] == '"' {
		return rawjson.Text(value)
	}
	return string(value)
}

func (h *Hook) askModel(ctx context.Context, judge Judge, input json.RawMessage) (reply, error) {
	if judge == nil {
		return reply{}, errNoModel
	}
	prompt := h.Prompt
	if !strings.Contains(prompt, "$ARGUMENTS") {
		prompt += "\n\n$ARGUMENTS"
	}
	ok, reason, err := judge(ctx, h.Hook, strings.ReplaceAll(prompt, "$ARGUMENTS", string(input)))
	if ok || err != nil {
		return reply{}, err
	}
	return reply{blocks: true, message: reason}, nil
}
