package rawjson

import (
	"bytes"
	"encoding/json"
)

// Encode writes plain data as JSON for a file that people read, with <, > and & left as they are.
func Encode[T any](value T) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what JSON cannot hold, such as TOML's nan, gives nil
	return bytes.TrimSpace(out.Bytes())
}
