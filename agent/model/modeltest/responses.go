package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// responseItem is an item of a Responses request's input.
type responseItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id"`
	Role      string          `json:"role"`
	Content   json.RawMessage `json:"content"`
	Encrypted string          `json:"encrypted_content"`
	CallID    string          `json:"call_id"`
	Name      string          `json:"name"`
	Arguments string          `json:"arguments"`
	Output    json.RawMessage `json:"output"`
}

func readResponses(r *Request) error {
	var body struct {
		Model        string   `json:"model"`
		Instructions string   `json:"instructions"`
		Stream       bool     `json:"stream"`
		Store        *bool    `json:"store"`
		Include      []string `json:"include"`
		Tools        []struct {
			Type       string       `json:"type"`
			Name       string       `json:"name"`
			Strict     *bool        `json:"strict"`
			Parameters objectSchema `json:"parameters"`
		} `json:"tools"`
		Input []responseItem `json:"input"`
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		return err
	}
	isStored := body.Store == nil || *body.Store
	if !body.Stream || isStored || !slices.Contains(body.Include, "reasoning.encrypted_content") {
		return errors.New("this server only streams, and stores nothing, so reasoning must be asked for")
	}
	r.Model, r.System = body.Model, body.Instructions
	for _, t := range body.Tools {
		r.Tools = append(r.Tools, t.Name)
		isStrict := t.Strict == nil || *t.Strict
		if t.Type != "function" || t.Parameters.Type != "object" || isStrict {
			return fmt.Errorf("%s must be a function that is not strict, and whose parameters have the type object", t.Name)
		}
	}
	for i, item := range body.Input {
		switch item.Type {
		case "reasoning":
			isFollowed := i+1 < len(body.Input) && body.Input[i+1].ID != ""
			if item.Encrypted == "" || !isFollowed {
				return fmt.Errorf("input.%d: an item of type 'reasoning' needs its content, and the item that followed it", i)
			}
			r.add(model.Assistant, model.Block{Type: model.TypeReasoningItem, Thinking: item.Encrypted})
		case "function_call":
			r.add(model.Assistant, model.Block{Type: model.TypeCall, ID: item.CallID, Name: item.Name, Input: []byte(item.Arguments)})
		case "function_call_output":
			r.add(model.User, model.Block{Type: model.TypeResult, CallID: item.CallID, Content: responseParts(item.Output)})
		case "message", "":
			r.add(item.Role, responseParts(item.Content)...)
		default:
			return fmt.Errorf("input.%d: the type %q is not known", i, item.Type)
		}
	}
	return nil
}

// responseParts reads a string, or a list of texts and images.
func responseParts(content []byte) (blocks []model.Block) {
	if rawjson.IsString(content) {
		return []model.Block{model.Text(rawjson.Text(content))}
	}
	for part := range rawjson.Elements(content) {
		if rawjson.Text(part, "type") == "input_image" {
			mediaType, data, _ := strings.Cut(strings.TrimPrefix(rawjson.Text(part, "image_url"), "data:"), ";base64,")
			blocks = append(blocks, model.Block{Type: model.TypeImage, Source: &model.Image{Type: "base64", MediaType: mediaType, Data: data}})
		} else {
			blocks = append(blocks, model.Text(rawjson.Text(part, "text")))
		}
	}
	return blocks
}

func (s *Server) writeResponses(out stream, r *Request, reply Reply) {
	send := func(kind, format string, args ...any) {
		out.send(kind, `{"type":%q,%s}`, kind, fmt.Sprintf(format, args...))
	}
	var items []string
	item := func(deltaKind, streamed, whole string) {
		send("response.output_item.added", `"output_index":%d,"item":{"type":%q}`, len(items), rawjson.Text([]byte(whole), "type"))
		for _, piece := range halves(streamed) {
			send(deltaKind, `"output_index":%d,"delta":%s`, len(items), quote(piece))
		}
		send("response.output_item.done", `"output_index":%d,"item":%s`, len(items), whole)
		items = append(items, whole)
	}
	head := fmt.Sprintf(`"id":%q,"object":"response","model":%s,"error":null`, s.newID("resp"), quote(r.Model))
	send("response.created", `"response":{%s,"status":"in_progress","output":[]}`, head)
	if reply.Thinking != "" {
		item("response.reasoning_summary_text.delta", "", fmt.Sprintf(`{"type":"reasoning","id":%q,"summary":[],"encrypted_content":%s}`, s.newID("rs"), quote(reply.Thinking)))
	}
	if reply.Text != "" {
		item("response.output_text.delta", reply.Text, fmt.Sprintf(
			`{"type":"message","id":%q,"role":"assistant","phase":"commentary","content":[{"type":"output_text","text":%s,"annotations":[]}]}`, s.newID("msg"), quote(reply.Text)))
	}
	for _, call := range reply.Calls {
		item("response.function_call_arguments.delta", call.Input, fmt.Sprintf(
			`{"type":"function_call","id":%q,"call_id":%q,"name":%s,"arguments":%s}`, s.newID("fc"), s.newID("call"), quote(call.Name), quote(call.Input)))
	}
	status, details := "completed", "null"
	switch {
	case reply.Drop:
		return
	case reply.CutOff:
		status, details = "incomplete", `{"reason":"max_output_tokens"}`
	case reply.Declined:
		status, details = "incomplete", `{"reason":"content_filter"}`
	}
	send("response."+status, `"response":{%s,"status":%q,"incomplete_details":%s,"output":[%s],"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		head, status, details, strings.Join(items, ","), reply.InputTokens, outputTokens)
}
