package lsp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	snippetWidth = 160
	messageWidth = 600
	maxResults   = 2000
)

// view renders a server's locations, showing of each file only what the caller's rules allow. Every location in a result goes through it.
type view struct {
	call       *tool.Call
	definition definition
	files      map[string]*viewedFile
	// text is that of the file last quoted. Results come file by file, and there may be many files.
	quoted *viewedFile
	text   source
}

type viewedFile struct {
	path fspath.Path
	name string
	// A hidden file is never mentioned. One that is merely not readable without asking, such as a library's, is named but not quoted.
	hidden, readable bool
}

func newView(call *tool.Call, d definition) *view {
	return &view{call: call, definition: d, files: map[string]*viewedFile{}}
}

// render gives a line for each of the first maxResults items.
func render[T any](items []T, line func(T) string) (lines []string) {
	for _, item := range items[:min(len(items), maxResults)] {
		lines = append(lines, line(item))
	}
	if len(items) > maxResults {
		lines = append(lines, fmt.Sprintf("[%d more are left out. Grep, or the compiler, gives them all.]", len(items)-maxResults))
	}
	return lines
}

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
		f.readable = !f.hidden && v.call.Guard.Check(effect.Reads(f.path)) == nil
		if dir := v.call.Conversation.Dir(); fspath.Within(dir, name) {
			name, _ = filepath.Rel(dir, name)
		}
		f.name = termtext.Line(name, messageWidth)
	}
	return f
}

func (v *view) source(f *viewedFile) source {
	if !f.readable {
		return nil
	}
	if v.quoted != f {
		v.quoted = f
		v.text, _ = v.definition.read(f.path) // without it, a place is shown with no snippet
	}
	return v.text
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
	places = slices.Compact(places)
	shown := slices.DeleteFunc(places, func(p place) bool { return v.file(p.URI).hidden })
	lines = render(shown, v.place)
	if len(shown) < len(places) {
		lines = append(lines, "[Results in files that the rules hide are left out.]")
	}
	return lines
}

func (v *view) place(p place) string {
	f, start := v.file(p.URI), p.Range.Start
	line := f.name + ":" + v.source(f).label(start)
	if p.symbol != "" {
		line += " (" + termtext.Line(p.symbol, snippetWidth) + ")"
	}
	if snippet, _ := termtext.Clip(strings.TrimSpace(v.source(f).line(start.Line)), utf8.UTFMax*(snippetWidth+1)); snippet != "" {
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
