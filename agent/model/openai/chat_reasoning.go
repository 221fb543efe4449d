package openai

import (
	"bytes"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/agent/model"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Fields that other servers add to Chat Completions, and that must go back to them.
const (
	// reasoningDetails is OpenRouter's list of signed or encrypted reasoning.
	reasoningDetails = "reasoning_details"
	// extraContent holds Gemini's thought_signature, on a call or a message.
	extraContent = "extra_content"
)

// reasoningBuilder gathers a reply's reasoning, in each form that it comes in.
type reasoningBuilder struct {
	// text came in the field textField.
	text      strings.Builder
	textField string
	// details is nil until the field has come. Some models want even an empty list back.
	details []*detail
	extra   []byte
}

// detail is an entry of reasoning_details. One of text comes in pieces, and its signature last.
type detail struct {
	fields []byte
	text   strings.Builder
}

// add takes in a chunk's delta, and returns how many bytes it kept.
func (b *reasoningBuilder) add(delta []byte) (kept int) {
	for _, field := range []string{"reasoning_content", "reasoning"} {
		if text := rawjson.Text(delta, field); text != "" {
			b.textField = field
			b.text.WriteString(text)
			kept += len(text)
			break
		}
	}
	if extra := rawjson.Get(delta, extraContent); rawjson.IsObject(extra) {
		b.extra = extra
	}
	list := rawjson.Get(delta, reasoningDetails)
	if b.details == nil && bytes.HasPrefix(list, []byte("[")) {
		b.details = []*detail{}
	}
	for piece := range rawjson.Elements(list) {
		kept += b.addDetail(piece)
	}
	return kept
}

func (b *reasoningBuilder) addDetail(piece []byte) (kept int) {
	text := rawjson.Text(piece, textKey(piece))
	if len(b.details) == 0 || !continues(b.details[len(b.details)-1].fields, piece) {
		first := &detail{fields: piece}
		first.text.WriteString(text)
		b.details = append(b.details, first)
		return len(piece)
	}
	last := b.details[len(b.details)-1]
	last.text.WriteString(text)
	for _, key := range []string{"signature", "format", "id"} {
		if rawjson.Text(last.fields, key) == "" && rawjson.Text(piece, key) != "" {
			last.fields = rawjson.Set(last.fields, key, rawjson.Get(piece, key))
			kept += len(rawjson.Get(piece, key))
		}
	}
	return kept + len(text)
}

// textKey names the field of a detail that is streamed. It is "" for one that comes whole.
func textKey(detail []byte) string {
	switch rawjson.Text(detail, "type") {
	case "reasoning.text":
		return "text"
	case "reasoning.summary":
		return "summary"
	}
	return ""
}

// continues reports whether piece is more of the detail before it.
func continues(before, piece []byte) bool {
	isSameKind := textKey(piece) != "" && textKey(piece) == textKey(before)
	isSameIndex := bytes.Equal(rawjson.Get(before, "index"), rawjson.Get(piece, "index"))
	isSigned := rawjson.Text(before, "signature") != ""
	return isSameKind && isSameIndex && !isSigned
}

// lacksSignature reports whether a detail is text that its maker would refuse, since it checks a signature that did not come.
func lacksSignature(detail []byte) bool {
	makerChecks := slices.Contains([]string{"anthropic-claude-v1", "google-gemini-v1"}, rawjson.Text(detail, "format"))
	return makerChecks && textKey(detail) == "text" && rawjson.Text(detail, "signature") == ""
}

func (b *reasoningBuilder) blocks() (blocks []model.Block) {
	var details [][]byte
	for _, d := range b.details {
		switch key := textKey(d.fields); {
		case lacksSignature(d.fields):
		case key == "":
			details = append(details, d.fields)
		default:
			details = append(details, rawjson.Set(d.fields, key, rawjson.String(d.text.String())))
		}
	}
	// The text repeats the details, if there are any, without their signatures.
	if b.text.Len() > 0 && len(b.details) == 0 {
		blocks = append(blocks, model.Block{Type: model.TypeReasoning, Name: b.textField, Thinking: b.text.String()})
	}
	if b.details != nil {
		blocks = append(blocks, model.Block{Type: model.TypeReasoning, Name: reasoningDetails, Extra: field(reasoningDetails, rawjson.Array(details))})
	}
	if b.extra != nil {
		blocks = append(blocks, model.Block{Type: model.TypeReasoning, Name: extraContent, Extra: field(extraContent, b.extra)})
	}
	return blocks
}

// field returns an object of one member.
func field(key string, value []byte) []byte { return rawjson.Object{}.Add(key, value).Bytes() }
