package clients

import (
	"encoding/json"
	"path/filepath"

	"github.com/toolgate/toolgate/internal/rawjson"
)

// scriptKey is the one key of a script, which is all init's. Its value is the text.
const scriptKey = "script"

func isScript(path string) bool { return filepath.Ext(path) == ".js" }

// scriptEditor replaces or removes the whole of a file.
type scriptEditor struct{ text []byte }

func (e *scriptEditor) Bytes() []byte { return e.text }

func (e *scriptEditor) Has(...string) bool { return len(e.text) > 0 }

func (e *scriptEditor) IsEmpty(...string) bool { return len(e.text) == 0 }

func (e *scriptEditor) Get(...string) json.RawMessage {
	if e.IsEmpty() {
		return nil
	}
	return rawjson.String(string(e.text))
}

func (e *scriptEditor) Set(_ []string, value json.RawMessage) error {
	e.text = []byte(rawjson.Text(value))
	return nil
}

func (e *scriptEditor) Remove(...string) error {
	e.text = nil
	return nil
}
