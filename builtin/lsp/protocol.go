package lsp

import (
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"
)

// position counts from 0, and characters in UTF-16 units.
type position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

type span struct {
	Start position `json:"start"`
}

type location struct {
	URI   string `json:"uri"`
	Range span   `json:"range"`
}

type documentID struct {
	URI     string `json:"uri"`
	Version int    `json:"version,omitempty"`
}

type documentParams struct {
	TextDocument documentID `json:"textDocument"`
}

type positionParams struct {
	TextDocument documentID      `json:"textDocument"`
	Position     position        `json:"position"`
	Context      json.RawMessage `json:"context,omitempty"`
}

// symbol is a DocumentSymbol, a SymbolInformation or a CallHierarchyItem.
type symbol struct {
	Name           string
	Kind           int
	ContainerName  string
	URI            string
	SelectionRange span
	Location       *location
	Children       []symbol
}

func (s symbol) where() location {
	if s.Location != nil {
		return *s.Location
	}
	return location{s.URI, s.SelectionRange}
}

func (s symbol) String() string {
	kinds := strings.Fields(`symbol file module namespace package class method property field constructor enum interface function
		variable constant string number boolean array object key null member struct event operator type`)
	if s.Kind < 0 || s.Kind >= len(kinds) {
		s.Kind = 0
	}
	return kinds[s.Kind] + " " + s.Name
}

type diagnostic struct {
	Range    span
	Severity int
	Message  string
}

const (
	severityError   = 1
	severityWarning = 2
)

// oneOrMany is a result that may be a list, a single value or null.
type oneOrMany[T any] []T

func (l *oneOrMany[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		*l = make([]T, 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]T)(l))
}

// markup is a string, or an object with one as its value.
type markup struct{ Value string }

func (m *markup) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &m.Value)
	}
	return json.Unmarshal(data, (*struct{ Value string })(m))
}

func uriOf(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// pathOf returns "" for what is not a file's URI.
func pathOf(uri string) string {
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "file" {
		return ""
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		return filepath.Clean(drive)
	}
	return filepath.Clean(u.Path)
}

const clientCapabilities = `{
	"workspace": {"configuration": true, "workspaceFolders": true, "symbol": {},
		"didChangeWatchedFiles": {"dynamicRegistration": true, "relativePatternSupport": true}},
	"textDocument": {"hover": {"contentFormat": ["markdown", "plaintext"]}, "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
		"definition": {}, "references": {}, "implementation": {}, "callHierarchy": {}, "diagnostic": {}, "publishDiagnostics": {"versionSupport": true}},
	"window": {"workDoneProgress": true},
	"experimental": {"serverStatusNotification": true}}`
