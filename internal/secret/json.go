package secret

import (
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// JSON returns a valid JSON value with the secrets in its decoded strings, keys and numbers masked.
// A masker with no patterns returns value itself if that has none. Any other result is on one line.
func (m *Masker) JSON(value []byte) []byte {
	if len(value) == 0 || m.patterns == NoPatterns && !m.hasValueIn(value) {
		return value
	}
	return m.appendJSON(make([]byte, 0, len(value)), value)
}

func (m *Masker) hasValueIn(value []byte) bool {
	if len(m.values) == 0 {
		return false
	}
	for text := range rawjson.Texts(value) {
		if len(m.Find(text)) > 0 {
			return true
		}
	}
	return false
}

func (m *Masker) appendJSON(out, value []byte) []byte {
	switch value[0] {
	case '{':
		var object rawjson.Object
		for key, member := range rawjson.Members(value) {
			if m.HidesField(key, member) {
				member = rawjson.String(Placeholder)
			}
			object = object.Add(m.Text(string(key)), m.appendJSON(nil, member))
		}
		return append(out, object.Bytes()...)
	case '[':
		var elements [][]byte
		for element := range rawjson.Elements(value) {
			elements = append(elements, m.appendJSON(nil, element))
		}
		return append(out, rawjson.Array(elements)...)
	}
	text := string(value)
	if value[0] == '"' {
		text = rawjson.Text(value)
	}
	if masked := m.Text(text); masked != text {
		return rawjson.AppendString(out, masked)
	}
	return append(out, value...)
}

// HidesField reports whether the whole value of a JSON object's member is to be masked, because of its key.
func (m *Masker) HidesField(key, value []byte) bool {
	isKeyword := value[0] == 't' || value[0] == 'f' || value[0] == 'n'
	return m.patterns&Labelled != 0 && !isKeyword && IsName(string(key)) && !namesVariable(value)
}

// namesVariable recognises a value such as "Bearer ${TOKEN}", which only says where a secret is.
func namesVariable(value []byte) bool {
	text := strings.TrimPrefix(rawjson.Text(value), "Bearer ")
	hasDefault := strings.Contains(text, ":-")
	return strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") && !hasDefault
}
