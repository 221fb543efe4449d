package tui

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/toolgate/toolgate/internal/termtext"
)

// Past these limits text is shown as it is, since rendering it could take any amount of time or memory.
const (
	maxMarkdownBytes = 128 << 10
	maxTableCells    = 1 << 20
	maxLinkBytes     = 2000
	// narrowest is the least room that is left to nested blocks.
	narrowest = 12
)

// markdown renders a reply as it comes. Only its last block can still change, so those before are printed.
type markdown struct {
	parser  parser.Parser
	pending []byte
	// isRaw is set once the reply has passed a limit.
	isRaw bool
}

func (m *markdown) write(text string) { m.pending = append(m.pending, text...) }

func (m *markdown) parse(source []byte) ast.Node {
	if m.parser == nil {
		m.parser = parser.New(parser.WithExtensions(
			extension.NewTableParser(), extension.NewStrikethroughParser(), extension.NewTaskListItemParser()))
	}
	return m.parser.Parse(source)
}

func (m *markdown) checkLimits() {
	// A table's short rows are padded to the width of its head.
	cells := bytes.Count(m.pending, []byte("|")) * bytes.Count(m.pending, []byte("\n"))
	m.isRaw = m.isRaw || len(m.pending) > maxMarkdownBytes || cells > maxTableCells
}

// advance prints the blocks that are complete, and returns the rest as it stands.
func (m *markdown) advance(s *screen) []line {
	m.checkLimits()
	// Half a line may yet turn out to belong to the block before it.
	done := bytes.LastIndexByte(m.pending, '\n') + 1
	if !m.isRaw && done > 0 {
		done = m.startOfLastBlock(m.pending[:done])
	}
	m.print(s, m.pending[:done])
	m.pending = m.pending[done:]
	if m.isRaw {
		return m.render(lastOf(m.pending, s.width*s.height), s.width)
	}
	return m.render(m.pending, s.width)
}

func (m *markdown) startOfLastBlock(source []byte) int {
	last := m.parse(source).LastChild()
	if last == nil || last.Pos() < 0 {
		return 0
	}
	return bytes.LastIndexByte(source[:min(last.Pos(), len(source))], '\n') + 1
}

// finish prints what is left of the reply.
func (m *markdown) finish(s *screen) {
	m.checkLimits()
	m.print(s, m.pending)
	m.pending, m.isRaw = nil, false
}

func (m *markdown) print(s *screen, source []byte) {
	lines := m.render(source, s.width)
	if len(lines) > 0 && !m.isRaw {
		s.gap()
	}
	s.print(lines...)
}

func (m *markdown) render(source []byte, width int) []line {
	switch {
	case len(source) == 0:
		return nil
	case m.isRaw:
		return styledLines(plain, string(source))
	}
	return renderer{source}.blocks(m.parse(source), width, true)
}

// renderer turns the nodes of a parsed source into lines.
type renderer struct{ source []byte }

func (r renderer) blocks(parent ast.Node, width int, spaced bool) (lines []line) {
	for child := range parent.Children() {
		if spaced && len(lines) > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, r.block(child, width)...)
	}
	return lines
}

// nested renders a node's children behind a margin, or without it where there is no room left.
func (r renderer) nested(parent ast.Node, width int, spaced bool, first, rest line) []line {
	if width-first.width() < narrowest {
		return r.blocks(parent, width, spaced)
	}
	lines := r.blocks(parent, width-first.width(), spaced)
	if len(lines) == 0 {
		return []line{first}
	}
	return indent(lines, first, rest)
}

func (r renderer) block(node ast.Node, width int) []line {
	switch node := node.(type) {
	case *ast.Heading:
		if node.Level == 1 {
			return wrapAll(r.inline(node, bold.and(underline)), width)
		}
		return wrapAll(r.inline(node, bold), width)
	case *ast.CodeBlock:
		return r.code(node)
	case *ast.HTMLBlock:
		return styledLines(plain, node.Value.Str(r.source))
	case *ast.LinkReferenceDefinition:
		return styledLines(dim, "["+node.Label.Value(r.source)+"]: "+node.Destination.Value(r.source))
	case *ast.ThematicBreak:
		return []line{styled(dim, strings.Repeat("─", min(width, 40)))}
	case *ast.Blockquote:
		return r.nested(node, width, true, styled(dim, "▎ "), styled(dim, "▎ "))
	case *ast.List:
		return r.list(node, width)
	case *gfm.Table:
		return r.table(node, width)
	}
	return wrapAll(r.inline(node, plain), width)
}

// code is neither wrapped nor indented, so that it can be copied.
func (r renderer) code(node *ast.CodeBlock) []line {
	text := node.Value.Str(r.source)
	if language, _ := node.Language(r.source); language == "diff" || language == "patch" {
		return diffLines(text)
	}
	return styledLines(cyan, text)
}

func (r renderer) list(list *ast.List, width int) (lines []line) {
	number := list.Start
	for item := range list.Children() {
		marker := "• "
		if list.IsOrdered() {
			marker = fmt.Sprintf("%d. ", number)
			number++
		}
		if status, isTask := extension.TaskStatusOf(item); isTask && status == extension.TaskStatusCompleted {
			marker = doneMark
		} else if isTask {
			marker = openMark
		}
		if !list.IsTight && len(lines) > 0 {
			lines = append(lines, nil)
		}
		first := styled(plain, marker)
		lines = append(lines, r.nested(item, width, !list.IsTight, first, spaces(first.width()))...)
	}
	return lines
}

// inline renders the text in a node. Its line breaks stay, as models expect in a terminal.
func (r renderer) inline(node ast.Node, st style) []line {
	out := inlineWriter{source: r.source, lines: []line{nil}}
	out.children(node, st)
	return out.lines
}

type inlineWriter struct {
	source []byte
	lines  []line
}

func (w *inlineWriter) text(st style, text string) {
	for i, part := range strings.Split(text, "\n") {
		if i > 0 {
			w.lines = append(w.lines, nil)
		}
		last := len(w.lines) - 1
		w.lines[last] = append(w.lines[last], styled(st, part)...)
	}
}

func (w *inlineWriter) children(parent ast.Node, st style) {
	for child := range parent.Children() {
		w.node(child, st)
	}
}

func (w *inlineWriter) node(node ast.Node, st style) {
	switch node := node.(type) {
	case *ast.Text:
		w.text(st, node.Value.Value(w.source))
		if node.SoftLineBreak() || node.HardLineBreak() {
			w.text(st, "\n")
		}
	case *ast.CodeSpan:
		w.text(st.and(cyan), node.Value.Value(w.source))
	case *ast.RawHTML:
		w.text(st, node.Value.Value(w.source))
	case *ast.AutoLink:
		w.text(st.and(underline), node.Label.Value(w.source))
	case *ast.Link:
		w.link(node, st, node.Destination.Value(w.source))
	case *ast.Image:
		w.link(node, st, node.Destination.Value(w.source))
	case *ast.Emphasis:
		w.children(node, st.and(italic))
	case *ast.Strong:
		w.children(node, st.and(bold))
	case *gfm.Strikethrough:
		w.children(node, st.and(struck))
	default:
		w.children(node, st)
	}
}

// link always shows where it leads.
func (w *inlineWriter) link(node ast.Node, st style, destination string) {
	w.children(node, st.and(underline))
	if destination != "" {
		w.text(dim, " ("+termtext.Line(destination, maxLinkBytes)+")")
	}
}
