// Package model is what the agent and the model providers say to each other.
// Messages have the form of Anthropic's Messages API, in transcripts and headless output too.
package model

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Model is a language model behind an API. It is safe for concurrent use.
type Model interface {
	Info() Info
	// Complete streams one reply. It calls progress for every event, with any new text.
	Complete(ctx context.Context, request Request, progress func(text string)) (*Reply, error)
}

// Info is a model's name, limits and price.
type Info struct {
	// Provider and Name are the two halves of PROVIDER/NAME.
	Provider, Name string
	ContextTokens  int
	// MaxOutputTokens is 0 to leave the limit to the provider.
	MaxOutputTokens int
	// Thinking asks for adaptive thinking from a model that does not think by default.
	Thinking bool
	// Effort is how much the model should reason, or "" to leave that to the provider.
	Effort string
	// Price is nil when it is not known.
	Price *Price
}

func (i Info) String() string { return i.Provider + "/" + i.Name }

// Price is in US dollars for a million tokens.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
	// Long, if set, is the price of a whole request whose prompt has more than LongAbove tokens.
	Long      *Price
	LongAbove int64
}

// Request is all that a model is shown.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// Retrying, if set, is told why when the request is first turned away and will be repeated.
	Retrying func(cause string)
}

// Tool is a tool's definition.
type Tool struct {
	Name, Description string
	Schema            json.RawMessage
}

// The roles of a message.
const (
	User      = "user"
	Assistant = "assistant"
)

// Message is one side's turn.
type Message struct {
	Role    string  `json:"role"`
	Content []Block `json:"content"`
}

// The types of block.
const (
	TypeText     = "text"
	TypeImage    = "image"
	TypeCall     = "tool_use"
	TypeResult   = "tool_result"
	TypeThinking = "thinking"
	TypeRedacted = "redacted_thinking"
	// TypeReasoning is the thinking of a Chat Completions server, which came in the field Name: as text in Thinking, or as JSON in Extra.
	TypeReasoning = "reasoning"
	// TypeReasoningItem is the thinking of a Responses server. Extra is the whole item.
	TypeReasoningItem = "reasoning_item"
)

// Block is a part of a message. Its type says which fields are set.
type Block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	// IsPrompt tells a prompt from the other text on the user's side, such as what hooks add. No API is sent it.
	IsPrompt bool `json:"is_prompt,omitempty"`

	Thinking  string `json:"thinking,omitempty"`
	Signature string `json:"signature,omitempty"`
	Data      string `json:"data,omitempty"`

	ID    string          `json:"id,omitempty"`
	Name  string          `json:"name,omitempty"`
	Input json.RawMessage `json:"input,omitempty"`
	// Problem says why a call cannot be made as it came. Its Input is then an empty object.
	Problem string `json:"-"`

	CallID  string  `json:"tool_use_id,omitempty"`
	Content []Block `json:"content,omitempty"`
	IsError bool    `json:"is_error,omitempty"`

	Source *Image `json:"source,omitempty"`

	// Extra is an object of fields that came with the block, and that its server wants back unchanged.
	Extra json.RawMessage `json:"extra,omitempty"`
}

// IsThinking reports whether the block is a model's own reasoning, which no other model can read.
func (b Block) IsThinking() bool {
	return slices.Contains([]string{TypeThinking, TypeRedacted, TypeReasoning, TypeReasoningItem}, b.Type)
}

// Image is a picture, with its data in base64.
type Image struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

// URL returns the picture as a data URL.
func (i *Image) URL() string { return "data:" + i.MediaType + ";base64," + i.Data }

// Text returns a text block.
func Text(text string) Block { return Block{Type: TypeText, Text: text} }

// UserText returns a user's message of one text block.
func UserText(text string) Message { return Message{Role: User, Content: []Block{Text(text)}} }

// Call returns the block for a tool call whose arguments are as the model wrote them.
func Call(id, name, arguments string) Block {
	call := Block{Type: TypeCall, ID: id, Name: name, Input: json.RawMessage("{}")}
	arguments = strings.TrimSpace(arguments)
	if arguments == "" {
		return call
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(arguments), &fields); err != nil || fields == nil {
		call.Problem = fmt.Sprintf("The call did not run: its arguments are not a valid JSON object. Send it again. They began: %.300s", arguments)
	} else {
		call.Input = json.RawMessage(arguments)
	}
	return call
}

// JoinText joins the text blocks among blocks.
func JoinText(blocks []Block) string {
	var texts []string
	for _, block := range blocks {
		if block.Type == TypeText {
			texts = append(texts, block.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Calls returns the message's tool calls.
func (m Message) Calls() (calls []Block) {
	for _, block := range m.Content {
		if block.Type == TypeCall {
			calls = append(calls, block)
		}
	}
	return calls
}

// The reasons why a reply ends.
const (
	StopEnd       = "end_turn"
	StopCalls     = "tool_use"
	StopMaxTokens = "max_tokens"
	StopRefusal   = "refusal"
)

// Reply is a model's answer to a request.
type Reply struct {
	ID    string `json:"id"`
	Model string `json:"model"`
	Message
	StopReason string `json:"stop_reason"`
	Usage      Usage  `json:"usage"`
	// FromOllama is set if the server is Ollama, which cuts a long prompt without saying so.
	FromOllama bool `json:"-"`
}

// Usage counts tokens. Input leaves out those read from or written to the cache.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
}

// Prompt counts the tokens that the model was shown.
func (u Usage) Prompt() int64 { return u.Input + u.CacheRead + u.CacheWrite }

// Total counts every token.
func (u Usage) Total() int64 { return u.Prompt() + u.Output }

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite}
}

// Cost is the price of one request's usage in US dollars.
func (p Price) Cost(u Usage) float64 {
	if p.Long != nil && u.Prompt() > p.LongAbove {
		return p.Long.Cost(u)
	}
	return (float64(u.Input)*p.Input + float64(u.Output)*p.Output + float64(u.CacheRead)*p.CacheRead + float64(u.CacheWrite)*p.CacheWrite) / 1e6
}
