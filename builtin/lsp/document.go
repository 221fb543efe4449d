package lsp

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

const (
	maxFileSize = 8 << 20
	maxOpen     = 10
	// Past maxUnloaded folders with new files, as after a checkout, one fresh start replaces a load for each.
	maxUnloaded = 10
)

// source is a file's text, as lines with no final newline.
type source []string

// read splits a file into lines as the server does.
func (d definition) read(path fspath.Path) (source, error) {
	data, err := atomicfile.ReadWhole(path, maxFileSize)
	if err != nil {
		return nil, err
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it substitutes, and never fails
	text := string(data)
	// In the protocol a carriage return ends a line even alone, but not to these servers.
	if !slices.Contains([]string{gopls, rustAnalyzer}, d.name) {
		text = strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
	}
	return strings.Split(text, "\n"), nil
}

func (s source) line(index int) string {
	if index < 0 || index >= len(s) {
		return ""
	}
	return s[index]
}

// at is the position that follows prefix on a line.
func at(line int, prefix string) position {
	return position{line, len(utf16.Encode([]rune(prefix)))}
}

// before is the part of a line ahead of a position.
func (s source) before(p position) string {
	line, units := s.line(p.Line), 0
	for i, r := range line {
		if units >= p.Character {
			return line[:i]
		}
		units += utf16.RuneLen(r)
	}
	return line
}

// label gives a position as line:character, counting characters, not UTF-16 units, from 1.
func (s source) label(p position) string {
	if s == nil {
		return fmt.Sprintf("%d:%d", p.Line+1, p.Character+1)
	}
	return fmt.Sprintf("%d:%d", p.Line+1, utf8.RuneCountInString(s.before(p))+1)
}

// document is a file that the server has been given.
type document struct {
	path   fspath.Path
	source source
	// version is the server's when the document was last sent.
	version int
}

func (d *document) id() documentID { return documentID{URI: uriOf(d.path.Real)} }

// refresh tells the server what has changed on disk. It returns false if the server must be replaced instead.
func (s *server) refresh(guard tool.Guard) bool {
	if !s.alive() {
		return false
	}
	if !s.initialized {
		return true
	}
	changes := s.files.changes()
	for _, c := range changes {
		// The sandbox masks only the denied files that were there when it started.
		isNewlyHidden := c.Type != deleted && guard.Hides(c.path, false)
		if listsPackages(c.path) || isNewlyHidden {
			return false
		}
		if c.Type == created && s.definition.name == gopls && s.definition.language(c.path) != "" {
			s.unloaded[filepath.Dir(c.path)] = c.URI
		}
	}
	if len(s.unloaded) > maxUnloaded {
		return false
	}
	// Open documents are compared, not watched: they may lie outside the root.
	for _, d := range slices.Clone(s.documents) {
		if now, err := s.definition.read(d.path); err != nil {
			s.close(d)
		} else if !slices.Equal(now, d.source) {
			d.source = now
			s.version++
			s.resend(d)
		}
	}
	if len(changes) > 0 {
		s.version++
		s.notify("workspace/didChangeWatchedFiles", struct {
			Changes []change `json:"changes"`
		}{changes})
	}
	return true
}

// open makes sure that the server has a file.
func (s *server) open(path fspath.Path) (*document, error) {
	if i := slices.IndexFunc(s.documents, func(d *document) bool { return d.path.Real == path.Real }); i >= 0 {
		d := s.documents[i]
		s.documents = append(slices.Delete(s.documents, i, i+1), d)
		return d, nil
	}
	text, err := s.definition.read(path)
	if err != nil {
		return nil, err
	}
	if len(s.documents) == maxOpen {
		s.close(s.documents[0])
	}
	d := &document{path: path, source: text}
	s.documents = append(s.documents, d)
	s.version++
	s.send(d)
	return d, nil
}

func (s *server) send(d *document) {
	type item struct {
		documentID
		LanguageID string `json:"languageId"`
		Text       string `json:"text"`
	}
	d.version = s.version
	s.inbox.expect(d.path.Real, true)
	s.notify("textDocument/didOpen", struct {
		TextDocument item `json:"textDocument"`
	}{item{documentID{d.id().URI, d.version}, s.definition.language(d.path.Real), strings.Join(d.source, "\n")}})
}

// resend closes a document and opens it again, which every server takes, and answers with fresh diagnostics.
func (s *server) resend(d *document) {
	s.notify("textDocument/didClose", documentParams{d.id()})
	s.send(d)
}

func (s *server) close(d *document) {
	s.documents = slices.DeleteFunc(s.documents, func(other *document) bool { return other == d })
	s.inbox.expect(d.path.Real, false)
	s.notify("textDocument/didClose", documentParams{d.id()})
}
