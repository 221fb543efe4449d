// Package headless prints a run for a program, in the shapes of Claude Code's --output-format.
package headless

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/toolgate/toolgate/agent"
	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

// The output formats.
const (
	Text       = "text"
	JSON       = "json"
	StreamJSON = "stream-json"
)

// Printer follows one run. It is safe for concurrent use.
type Printer struct {
	Format    string
	SessionID string
	// Out takes the format, and Notes what is meant for a person.
	Out, Notes io.Writer
	// Terminal is set if a person reads Out.
	Terminal bool

	started time.Time
	mu      sync.Mutex // guards denials and the writers
	denials []denial
}

// Init describes the session in the first line of a stream.
type Init struct {
	Dir      string   `json:"cwd"`
	Tools    []string `json:"tools"`
	Servers  []Server `json:"mcp_servers"`
	Model    string   `json:"model"`
	Mode     string   `json:"permissionMode"`
	Commands []string `json:"slash_commands"`
	Skills   []string `json:"skills"`
	Agents   []string `json:"agents"`
}

// Server is an MCP server's name and state.
type Server struct {
	Name   string `json:"name"`
	Status string `json:"status"`
}

type denial struct {
	Tool  string          `json:"tool_name"`
	ID    string          `json:"tool_use_id"`
	Input json.RawMessage `json:"tool_input"`
}

// Start begins the run. describe is called only if the format needs it.
func (p *Printer) Start(describe func() Init) {
	p.started, p.denials = time.Now(), []denial{}
	if p.Format == StreamJSON {
		p.line("system", rawjson.Object{}.AddText("subtype", "init").AddAll(tool.JSON(describe())))
	}
}

// Observe takes the agent's events.
func (p *Printer) Observe(event agent.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if event.Kind == agent.Noticed {
		p.note(event.Text)
	}
	if event.Kind == agent.Returned && event.Result.Refused {
		p.denials = append(p.denials, denial{event.Call.Name, event.Call.ID, event.Call.Input})
		p.note(event.Call.Name + ": " + event.Result.String())
	}
	if p.Format != StreamJSON {
		return
	}
	fields := rawjson.Object{}.Add("parent_tool_use_id", []byte("null"))
	if event.Parent != "" {
		fields = rawjson.Object{}.AddText("parent_tool_use_id", event.Parent)
	}
	switch event.Kind {
	case agent.Replied:
		message := rawjson.Object{}.AddText("type", "message").AddAll(tool.JSON(event.Reply))
		p.line("assistant", fields.Add("message", message.Bytes()))
	case agent.Returned:
		response := rawjson.String(event.Result.String())
		if event.Result.Response != nil {
			response = event.Result.Response()
		}
		message := model.Message{Role: model.User, Content: []model.Block{event.Answer}}
		p.line("user", fields.Add("message", tool.JSON(message)).Add("tool_use_result", response))
	}
}

type result struct {
	Subtype    string                `json:"subtype"`
	IsError    bool                  `json:"is_error"`
	Result     *string               `json:"result,omitempty"`
	Errors     []string              `json:"errors,omitempty"`
	Structured json.RawMessage       `json:"structured_output,omitempty"`
	Turns      int                   `json:"num_turns"`
	Duration   int64                 `json:"duration_ms"`
	APITime    int64                 `json:"duration_api_ms"`
	StopReason string                `json:"stop_reason"`
	Cost       float64               `json:"total_cost_usd"`
	Usage      model.Usage           `json:"usage"`
	ByModel    map[string]modelUsage `json:"modelUsage"`
	Denials    []denial              `json:"permission_denials"`
}

type modelUsage struct {
	Input      int64   `json:"inputTokens"`
	Output     int64   `json:"outputTokens"`
	CacheRead  int64   `json:"cacheReadInputTokens"`
	CacheWrite int64   `json:"cacheCreationInputTokens"`
	Cost       float64 `json:"costUSD"`
	Unpriced   bool    `json:"priceUnknown,omitempty"`
}

// Finish prints the result. A failure is the caller's to report on stderr.
func (p *Printer) Finish(outcome agent.Outcome, failure error, charges []agent.Charge) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if outcome.Structured != nil {
		outcome.Text = string(outcome.Structured)
	}
	if p.Format == Text {
		return p.printText(outcome, failure)
	}
	total := agent.Sum(charges)
	r := result{
		Subtype: subtype(failure), IsError: failure != nil, Structured: outcome.Structured, Turns: outcome.Turns, StopReason: outcome.StopReason,
		Duration: time.Since(p.started).Milliseconds(), APITime: total.Took.Milliseconds(), Cost: total.USD, Usage: total.Usage,
		ByModel: byModel(charges), Denials: p.denials,
	}
	if failure == nil {
		r.Result = &outcome.Text
	} else {
		r.Errors = []string{failure.Error()}
	}
	return p.write("result", rawjson.Object{}.AddAll(tool.JSON(r)))
}

func (p *Printer) printText(outcome agent.Outcome, failure error) error {
	if failure != nil && outcome.StopReason != model.StopMaxTokens {
		return nil
	}
	if p.Terminal {
		outcome.Text = termtext.Safe(outcome.Text)
	}
	_, err := fmt.Fprintln(p.Out, outcome.Text)
	return err
}

func byModel(charges []agent.Charge) map[string]modelUsage {
	grouped := map[string][]agent.Charge{}
	for _, charge := range charges {
		grouped[charge.Model] = append(grouped[charge.Model], charge)
	}
	usages := map[string]modelUsage{}
	for name, group := range grouped {
		sum := agent.Sum(group)
		usages[name] = modelUsage{sum.Usage.Input, sum.Usage.Output, sum.Usage.CacheRead, sum.Usage.CacheWrite, sum.USD, sum.Unpriced}
	}
	return usages
}

func subtype(failure error) string {
	switch {
	case failure == nil:
		return "success"
	case errors.Is(failure, agent.ErrMaxTurns):
		return "error_max_turns"
	case errors.Is(failure, agent.ErrBudget):
		return "error_max_budget_usd"
	case errors.Is(failure, agent.ErrNoOutput):
		return "error_max_structured_output_retries"
	}
	return "error_during_execution"
}

func (p *Printer) note(text string) { fmt.Fprintln(p.Notes, "toolgate:", termtext.Safe(text)) }

// line writes a line of the stream. If the reader has gone, the result's line fails too, and that is reported.
func (p *Printer) line(kind string, fields rawjson.Object) { _ = p.write(kind, fields) }

func (p *Printer) write(kind string, fields rawjson.Object) error {
	object := rawjson.Object{}.AddText("type", kind).AddAll(fields.Bytes()).AddText("session_id", p.SessionID).AddText("uuid", uuid.NewString())
	line, err := json.Marshal(json.RawMessage(object.Bytes())) // puts a model's arguments on one line
	if err != nil {
		return err
	}
	if p.Terminal {
		line = []byte(termtext.Safe(string(line)))
	}
	_, err = p.Out.Write(append(line, '\n'))
	return err
}
