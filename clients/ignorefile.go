package clients

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// ignoreKey is the one key of an ignore file. Its value is the list of the file's lines.
const ignoreKey = "ignore"

func isIgnoreFile(path string) bool {
	name := filepath.Base(path)
	return name == ".gitignore" || name == "exclude"
}

// ignoreEditor adds and removes lines in one of git's ignore files.
type ignoreEditor struct {
	// lines have their line endings.
	lines   []string
	newline string
}

func newIgnoreEditor(text []byte) *ignoreEditor {
	return &ignoreEditor{lines: slices.Collect(strings.Lines(string(text))), newline: config.Newline(text)}
}

func (e *ignoreEditor) Bytes() []byte { return []byte(strings.Join(e.lines, "")) }

func (e *ignoreEditor) Has(...string) bool { return true }

func (e *ignoreEditor) IsEmpty(...string) bool { return len(e.lines) == 0 }

func (e *ignoreEditor) Get(...string) json.RawMessage { return rawjson.Encode(e.patterns()) }

func (e *ignoreEditor) patterns() []string {
	patterns := make([]string, len(e.lines))
	for i, line := range e.lines {
		patterns[i] = strings.TrimRight(line, "\r\n")
	}
	return patterns
}

func (e *ignoreEditor) Append(_ []string, patterns ...string) error {
	last := len(e.lines) - 1
	if last >= 0 && !strings.HasSuffix(e.lines[last], "\n") {
		e.lines[last] += e.newline
	}
	for _, pattern := range patterns {
		e.lines = append(e.lines, pattern+e.newline)
	}
	return nil
}

// Drop removes one line for each pattern: a second was written by someone else.
func (e *ignoreEditor) Drop(_ []string, patterns ...string) error {
	for _, pattern := range patterns {
		if at := slices.Index(e.patterns(), pattern); at >= 0 {
			e.lines = slices.Delete(e.lines, at, at+1)
		}
	}
	return nil
}

func (e *ignoreEditor) Set([]string, json.RawMessage) error { return errors.ErrUnsupported }

func (e *ignoreEditor) Remove(...string) error { return errors.ErrUnsupported }
