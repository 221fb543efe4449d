// Package audit writes one JSON line for each call, and reads them back.
package audit

import (
	"cmp"
	"encoding/json"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/internal/termtext"
)

// Version is the format of the lines written.
const Version = 1

// HookRulePrefix begins a record's Rule when a hook decided. The hook's name follows.
const HookRulePrefix = "hook: "

// AnswerTool is the tool of the line for an answer that was given in the console or a terminal.
const AnswerTool = "approval:answer"

// Outcome is how a call ended.
type Outcome string

// The outcomes. A line that stays Running belongs to a call whose process was killed.
const (
	Running   Outcome = "running"
	OK        Outcome = "ok"
	Failed    Outcome = "error"
	Refused   Outcome = "refused"
	Invalid   Outcome = "invalid"
	Cancelled Outcome = "cancelled"
)

// Record is one call.
type Record struct {
	Version      int       `json:"v"`
	Time         time.Time `json:"time"`
	ID           string    `json:"id"`
	Account      string    `json:"principal"`
	Conversation string    `json:"conversation"`
	// Parent is set on a sub-agent's line, and is the conversation that a person holds. Client is that one's program.
	Parent    string          `json:"parent,omitempty"`
	Client    string          `json:"client,omitempty"`
	Workspace string          `json:"workspace,omitempty"`
	Dir       string          `json:"dir,omitempty"`
	Mode      string          `json:"mode,omitempty"`
	Tool      string          `json:"tool"`
	Input     json.RawMessage `json:"input,omitempty"`
	// During is set on the line for something that a call met as it ran, and is that call's id. Effect says what it was.
	During string `json:"during,omitempty"`
	Effect string `json:"effect,omitempty"`
	// Hosts are those that such an effect connects to.
	Hosts []string `json:"hosts,omitempty"`
	// Decision is the verdict of the rules or a hook: allow, ask or deny.
	Decision string `json:"decision,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Source   string `json:"source,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Approval is the id of the approval asked for, Answer its verdict, and AnsweredBy who gave that.
	Approval   string `json:"approval,omitempty"`
	Answer     string `json:"answer,omitempty"`
	AnsweredBy string `json:"answered_by,omitempty"`
	// Error says in one line why the call failed.
	Error      string  `json:"error,omitempty"`
	Outcome    Outcome `json:"outcome"`
	DurationMS float64 `json:"duration_ms"`

	// begun is where the line of a running call was written.
	begun *position
	// key names its row in the database.
	key string
}

// endingWidth is the fixed size of a line's last two fields, so that they can be filled in later.
const endingWidth = len(`,"outcome":"cancelled","duration_ms":999999999.999}` + "\n")

// appendLine encodes by hand because it runs for every proxied call.
func (r *Record) appendLine(out []byte, masker *secret.Masker) []byte {
	out = strconv.AppendInt(append(out, `{"v":`...), Version, 10)
	out = append(r.Time.UTC().AppendFormat(append(out, `,"time":"`...), time.RFC3339Nano), '"')
	line := rawjson.Object(out)
	for _, field := range [...]struct{ name, value string }{
		{"id", r.ID}, {"principal", r.Account}, {"conversation", clip(r.Conversation)}, {"workspace", r.Workspace},
		{"parent", r.Parent}, {"client", r.Client},
		{"dir", r.Dir}, {"mode", r.Mode}, {"tool", clip(r.Tool)}, {"decision", r.Decision}, {"rule", masker.Text(clip(r.Rule))},
		{"during", r.During}, {"effect", masker.Text(clip(r.Effect))},
		{"source", r.Source}, {"reason", masker.Text(clip(r.Reason))}, {"approval", r.Approval}, {"answer", r.Answer}, {"answered_by", r.AnsweredBy},
	} {
		if field.value != "" {
			line = line.AddText(field.name, field.value)
		}
	}
	if r.Hosts != nil {
		hosts, _ := json.Marshal(r.Hosts) // strings always encode
		line = line.Add("hosts", hosts)
	}
	if r.Error != "" {
		line = line.AddText("error", r.maskedError(masker))
	}
	if r.Input != nil {
		line = appendInput(line.Add("input", []byte{}), r.Input, masker)
	}
	return r.appendEnding(line)
}

// maxFieldBytes bounds the fields that can hold a caller's text.
const maxFieldBytes = 4 << 10

func clip(text string) string {
	kept, _ := termtext.Clip(text, maxFieldBytes)
	if len(kept) == len(text) {
		return text
	}
	return kept + cutNote(len(text)-len(kept))
}

func (r *Record) appendEnding(out []byte) []byte {
	end := len(out) + endingWidth
	out = append(append(append(out, `,"outcome":"`...), r.Outcome...), `","duration_ms":`...)
	out = append(strconv.AppendFloat(out, min(r.DurationMS, 999999999), 'f', 3, 64), '}')
	for len(out) < end-1 {
		out = append(out, ' ')
	}
	return append(out, '\n')
}

// TopConversation is the conversation that a person holds, of which the call's may be a sub-agent's.
func (r *Record) TopConversation() string { return cmp.Or(r.Parent, r.Conversation) }

// SentAway reports whether the call was turned back only because its approval had no answer yet.
func (r *Record) SentAway() bool {
	return r.Outcome == Refused && r.Decision == "ask" && r.Approval != "" && r.Answer == ""
}
