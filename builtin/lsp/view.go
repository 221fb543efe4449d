package lsp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/tool"
)

const (
	snippetWidth = 160
	messageWidth = 600
)

// view is the one way by which a server's locations reach a result, each as far as the caller's rules allow.
type view struct {
	call  *tool.Call
	files map[string]*viewedFile
}

type viewedFile struct {
	path tool.Path
	name string
	// A hidden file is never mentioned. One that is merely not readable without asking, such as a library's, is named but not quoted.
	hidden, readable bool
	text             source
}

func newView(call *tool.Call) *view { return &view{call, map[string]*viewedFile{}} }

func (v *view) file(uri string) *viewedFile {
	if v.files[uri] != nil {
		return v.files[uri]
	}
	f := &viewedFile{name: termtext.Line(uri, messageWidth)}
	v.files[uri] = f
	if name := pathOf(uri); name != "" {
		var err error
		f.path, err = v.call.Path(name)
		f.hidden = err != nil || v.call.Guard.Hides(f.path.Real, false) || v.call.Guard.Hides(f.path.Given, false)
		f.readable = !f.hidden && v.call.Guard.Check(tool.Reads(f.path)) == nil
		if dir := v.call.Conversation.Dir(); tool.Within(dir, name) {
			name, _ = filepath.Rel(dir, name)
		}
		f.name = termtext.Line(name, messageWidth)
	}
	return f
}

func (f *viewedFile) source() source {
	if f.text == nil && f.readable {
		f.text, _ = readSource(f.path) // without it, a place is shown with no snippet
	}
	return f.text
}

// place is a location, with the symbol there if one is known.
type place struct {
	location
	symbol string
}

// list renders places in order of file and line.
func (v *view) list(places []place) (lines []string) {
	slices.SortStableFunc(places, func(a, b place) int {
		return cmp.Or(strings.Compare(a.URI, b.URI), a.Range.Start.Line-b.Range.Start.Line, a.Range.Start.Character-b.Range.Start.Character)
	})
	hid := false
	for _, p := range slices.Compact(places) {
		if v.file(p.URI).hidden {
			hid = true
		} else {
			lines = append(lines, v.place(p))
		}
	}
	if hid {
		lines = append(lines, "[Results in files that the rules hide are left out.]")
	}
	return lines
}

func (v *view) place(p place) string {
	f, start := v.file(p.URI), p.Range.Start
	line := f.name + ":" + f.source().label(start)
	if p.symbol != "" {
		line += " (" + termtext.Line(p.symbol, snippetWidth) + ")"
	}
	if snippet := strings.TrimSpace(f.source().line(start.Line)); snippet != "" {
		line += ": " + termtext.Line(snippet, snippetWidth)
	}
	return line
}

func (v *view) diagnostic(d *document, item diagnostic) string {
	severity := "error"
	if item.Severity == severityWarning {
		severity = "warning"
	}
	message := termtext.Summary(item.Message, messageWidth)
	return fmt.Sprintf("%s:%s: %s: %s", v.file(d.id().URI).name, d.source.label(item.Range.Start), severity, message)
}
