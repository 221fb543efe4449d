package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/toolgate/toolgate/agent/model"
)

func readChat(r *Request) error {
	type function struct {
		Name       string       `json:"name"`
		Arguments  string       `json:"arguments"`
		Parameters objectSchema `json:"parameters"`
	}
	type entry struct {
		ID       string   `json:"id"`
		Type     string   `json:"type"`
		Function function `json:"function"`
	}
	var body struct {
		Model    string  `json:"model"`
		Stream   bool    `json:"stream"`
		Tools    []entry `json:"tools"`
		Messages []struct {
			Role      string  `json:"role"`
			Content   content `json:"content"`
			Reasoning string  `json:"reasoning_content"`
			Calls     []entry `json:"tool_calls"`
			CallID    string  `json:"tool_call_id"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	hasEmptyTools := body.Tools != nil && len(body.Tools) == 0
	if !body.Stream || hasEmptyTools {
		return errors.New("this server only streams, and tools must not be an empty list")
	}
	r.Model = body.Model
	for _, t := range body.Tools {
		r.Tools = append(r.Tools, t.Function.Name)
		if t.Type != "function" || t.Function.Parameters.Type != "object" {
			return fmt.Errorf("%s must be a function whose parameters have the type object", t.Function.Name)
		}
	}
	for i, message := range body.Messages {
		blocks := message.Content.blocks()
		if len(blocks)+len(message.Calls) == 0 {
			return fmt.Errorf("messages.%d: content is required", i)
		}
		if message.Role != model.User && slices.ContainsFunc(blocks, func(b model.Block) bool { return b.Type != model.TypeText }) {
			return fmt.Errorf("messages.%d: only a user's message may hold an image", i)
		}
		if message.Reasoning != "" {
			blocks = slices.Insert(blocks, 0, model.Block{Type: model.TypeReasoning, Thinking: message.Reasoning})
		}
		for _, call := range message.Calls {
			blocks = append(blocks, model.Block{Type: model.TypeCall, ID: call.ID, Name: call.Function.Name, Input: []byte(call.Function.Arguments)})
		}
		switch message.Role {
		case "system":
			r.System += model.JoinText(blocks)
		case "tool":
			r.add(model.User, model.Block{Type: model.TypeResult, CallID: message.CallID, Content: blocks})
		default:
			r.add(message.Role, blocks...)
		}
	}
	return nil
}

func (s *Server) writeChat(out stream, r *Request, reply Reply) {
	head := fmt.Sprintf(`"id":%q,"object":"chat.completion.chunk","created":1,"model":%s,"system_fingerprint":%q`, s.newID("chatcmpl"), quote(r.Model), reply.Fingerprint)
	delta := func(format string, args ...any) {
		out.send("", `{%s,"choices":[{"index":0,"delta":{%s},"finish_reason":null}],"usage":null}`, head, fmt.Sprintf(format, args...))
	}
	delta(`"role":"assistant"`)
	if reply.Thinking != "" {
		delta(`"reasoning_content":%s`, quote(reply.Thinking))
	}
	for _, piece := range halves(reply.Text) {
		delta(`"content":%s`, quote(piece))
	}
	reason := "stop"
	for i, call := range reply.Calls {
		delta(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%s,"arguments":""}}]`, i, s.newID("call"), quote(call.Name))
		for _, piece := range halves(call.Input) {
			delta(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, quote(piece))
		}
		reason = "tool_calls"
	}
	if reply.Drop {
		return
	}
	if reply.Declined {
		reason = "content_filter"
	}
	if reply.CutOff {
		reason = "length"
	}
	out.send("", `{%s,"choices":[{"index":0,"delta":{},"finish_reason":%q}]}`, head, reason)
	out.send("", `{%s,"choices":[],"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}}`, head, reply.InputTokens, outputTokens, reply.InputTokens+outputTokens)
	out.send("", "[DONE]")
}
