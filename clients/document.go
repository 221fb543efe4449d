package clients

import (
	"encoding/json"
	"path/filepath"

	"github.com/toolgate/toolgate/config"
)

// maxJSONBytes is far above the limit for settings, since Claude Code keeps its history beside its servers.
const maxJSONBytes = 64 << 20

// editor changes a document and leaves the rest of it as it was written. Values are JSON in every format.
type editor interface {
	Has(key ...string) bool
	IsEmpty(key ...string) bool
	Get(key ...string) json.RawMessage
	Set(key []string, value json.RawMessage) error
	Remove(key ...string) error
	Bytes() []byte
}

// listEditor is an editor that can change a list item by item.
type listEditor interface {
	Append(key []string, items ...string) error
	Drop(key []string, items ...string) error
}

// document is a parsed file, and the way back to its encoding.
type document struct {
	editor editor
	encode func([]byte) ([]byte, error)
}

func isTOML(path string) bool { return filepath.Ext(path) == ".toml" }

// readFile returns nil if there is no file.
func readFile(path string) ([]byte, error) {
	if isTOML(path) {
		return config.ReadFile(path, config.MaxFileBytes)
	}
	return config.ReadFile(path, maxJSONBytes)
}

func parse(path string, data []byte) (*document, error) {
	text, encode, err := config.Decode(data)
	doc := &document{encode: encode}
	switch {
	case err != nil:
	case isIgnoreFile(path):
		doc.editor = newIgnoreEditor(text)
	case isScript(path):
		doc.editor = &scriptEditor{text}
	case isTOML(path):
		doc.editor, err = newTOMLEditor(text)
	default:
		doc.editor, err = config.NewEditor(text)
	}
	if err != nil {
		return nil, err
	}
	return doc, nil
}

// save returns the file's new bytes.
func (d *document) save() ([]byte, error) {
	text := d.editor.Bytes()
	if _, byLines := d.editor.(*tomlEditor); byLines {
		if _, err := decodeTOML(text); err != nil {
			return nil, err
		}
	}
	return d.encode(text)
}
