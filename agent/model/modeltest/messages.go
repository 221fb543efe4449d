package modeltest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// content is a list of blocks, or a string that stands for one.
type content []struct {
	model.Block
	Content  content `json:"content"`
	ImageURL struct {
		URL string `json:"url"`
	} `json:"image_url"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		data = fmt.Appendf(nil, `[{"type":"text","text":%s}]`, data)
	}
	type plain content
	return json.Unmarshal(data, (*plain)(c))
}

func (c content) blocks() (blocks []model.Block) {
	for _, part := range c {
		block := part.Block
		block.Content = part.Content.blocks()
		if kind, data, ok := strings.Cut(strings.TrimPrefix(part.ImageURL.URL, "data:"), ";base64,"); ok {
			block = model.Block{Type: model.TypeImage, Source: &model.Image{Type: "base64", MediaType: kind, Data: data}}
		}
		blocks = append(blocks, block)
	}
	return blocks
}

type objectSchema struct {
	Type string `json:"type"`
}

func readMessages(r *Request) error {
	var body struct {
		Model     string  `json:"model"`
		MaxTokens int     `json:"max_tokens"`
		Stream    bool    `json:"stream"`
		System    content `json:"system"`
		Tools     []struct {
			Name   string       `json:"name"`
			Schema objectSchema `json:"input_schema"`
		} `json:"tools"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
	}
	err := json.Unmarshal(r.Body, &body)
	switch {
	case err != nil:
		return err
	case r.Header.Get("Anthropic-Version") == "" || r.Header.Get("X-Api-Key")+r.Header.Get("Authorization") == "":
		return errors.New("the anthropic-version header and a key are required")
	case body.MaxTokens < 1 || !body.Stream:
		return errors.New("max_tokens is required, and this server only streams")
	case bytes.Count(r.Body, []byte(`"cache_control":{`)) > 4:
		return errors.New("at most 4 blocks may have cache_control")
	}
	r.Model, r.System = body.Model, model.JoinText(body.System.blocks())
	for _, t := range body.Tools {
		r.Tools = append(r.Tools, t.Name)
		if t.Schema.Type != "object" {
			return fmt.Errorf("the input_schema of %s must have the type object", t.Name)
		}
	}
	for i, message := range body.Messages {
		blocks := message.Content.blocks()
		if message.Role == "system" {
			continue
		}
		if len(blocks) == 0 {
			return fmt.Errorf("messages.%d: the content is empty", i)
		}
		if err := r.checkBlocks(blocks); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		r.add(message.Role, blocks...)
	}
	return nil
}

func (r *Request) checkBlocks(blocks []model.Block) error {
	for _, block := range blocks {
		switch {
		case block.Type == model.TypeText && strings.TrimSpace(block.Text) == "":
			return errors.New("text blocks must not be blank")
		case block.Type == model.TypeImage && !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, block.Source.MediaType):
			return fmt.Errorf("%s is not an image type that is accepted", block.Source.MediaType)
		case block.Type == model.TypeThinking && block.Signature != r.sign(block.Thinking):
			return errors.New("the signature of a thinking block is not valid for this conversation")
		case block.Type == model.TypeReasoning:
			return errors.New("there is no block of the type reasoning")
		}
		if err := r.checkBlocks(block.Content); err != nil {
			return err
		}
	}
	return nil
}

// sign binds thinking to its text and to what came before it.
func (r *Request) sign(thinking string) string {
	return rawjson.Digest(thinking, r.System, strings.Join(r.Tools, ","), fmt.Sprint(len(r.Messages)))
}

func (s *Server) writeMessages(out stream, r *Request, reply Reply) {
	out.send("message_start", `{"type":"message_start","message":{"id":%q,"type":"message","role":"assistant","model":%s,"content":[],`+
		`"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":1}}}`, s.newID("msg"), quote(r.Model), reply.InputTokens)
	out.send("ping", `{"type":"ping"}`)
	index := 0
	delta := func(kind, field string, pieces ...string) {
		for _, piece := range pieces {
			out.send("content_block_delta", `{"type":"content_block_delta","index":%d,"delta":{"type":%q,%q:%s}}`, index, kind, field, quote(piece))
		}
	}
	start := func(block string) {
		out.send("content_block_start", `{"type":"content_block_start","index":%d,"content_block":%s}`, index, block)
	}
	stop := func() {
		out.send("content_block_stop", `{"type":"content_block_stop","index":%d}`, index)
		index++
	}
	if reply.Thinking != "" {
		start(`{"type":"thinking","thinking":"","signature":""}`)
		delta("thinking_delta", "thinking", halves(reply.Thinking)...)
		delta("signature_delta", "signature", r.sign(reply.Thinking))
		stop()
	}
	if reply.Text != "" {
		start(`{"type":"text","text":""}`)
		delta("text_delta", "text", halves(reply.Text)...)
		stop()
	}
	reason := model.StopEnd
	for _, call := range reply.Calls {
		start(fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":{}}`, s.newID("toolu"), quote(call.Name)))
		delta("input_json_delta", "partial_json", halves(call.Input)...)
		stop()
		reason = model.StopCalls
	}
	if reply.Drop {
		return
	}
	if reply.Declined {
		reason = model.StopRefusal
	}
	if reply.CutOff {
		reason = model.StopMaxTokens
	}
	out.send("message_delta", `{"type":"message_delta","delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":%d}}`, reason, outputTokens)
	out.send("message_stop", `{"type":"message_stop"}`)
}

// outputTokens is the usage reported for every reply.
const outputTokens = 20
