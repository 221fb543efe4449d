package wire

import (
	"bytes"
	"encoding/json"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// salvageWindow is how much of each end of a broken message is looked at.
const salvageWindow = 256

// SalvageID finds the id at the start or the end of a message that cannot be parsed, so that its sender is not left waiting.
func SalvageID(data []byte) []byte {
	head := data[:min(len(data), salvageWindow)]
	before, _, found := bytes.Cut(head, []byte(`"id"`))
	isAtTopLevel := bytes.Count(before, []byte("{")) == 1
	if found && isAtTopLevel {
		return idAfter(head[len(before):])
	}
	tail := bytes.TrimSpace(data[max(0, len(data)-salvageWindow):])
	at := bytes.LastIndex(tail, []byte(`"id"`))
	if at < 0 {
		return nil
	}
	isAtTopLevel = bytes.Count(tail[at:], []byte("}")) == 1 && bytes.HasSuffix(tail, []byte("}"))
	if !isAtTopLevel {
		return nil
	}
	return idAfter(tail[at:])
}

// SeemsResponse judges by its start whether a message that cannot be parsed is a response.
func SeemsResponse(data []byte) bool {
	head := data[:min(len(data), salvageWindow)]
	before, _, found := bytes.Cut(head, []byte(`"method"`))
	hasMethod := found && bytes.Count(before, []byte("{")) <= 1 // one nested deeper is a result's own
	hasParams := bytes.Contains(before, []byte(`"params"`))
	return rawjson.IsObject(head) && !hasMethod && !hasParams
}

// idAfter reads the value of a member that starts with the key "id".
func idAfter(member []byte) []byte {
	var id json.RawMessage
	_, value, _ := bytes.Cut(member, []byte(":"))
	err := json.NewDecoder(bytes.NewReader(value)).Decode(&id)
	if err != nil || !isID(id) {
		return nil
	}
	return id
}
