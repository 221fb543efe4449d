package search

import (
	"bytes"
	"errors"
	"io"
	"io/fs"

	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
)

// errDone ends the search of a file that has given all that is needed.
var errDone = errors.New("done")

// scanner searches one file after another. Each worker has its own.
type scanner struct {
	*grepSearch
	matcher *pattern.Matcher
	text    tree.Text
	printer printer
	scratch []byte
	// matches counts those in the current file.
	matches int
}

func newScanner(g *grepSearch) *scanner {
	s := &scanner{grepSearch: g, matcher: g.pattern.Matcher(g.ctx), text: tree.Text{KeepBinary: g.named}}
	s.printer = printer{query: g.query, matcher: s.matcher, name: g.name}
	return s
}

func (s *scanner) searchBatch(batch []target, out *output) {
	// Growing one buffer for all batches leaves far less garbage than growing one for each.
	out.text = s.scratch[:0]
	defer func() { s.scratch, out.text = out.text, bytes.Clone(out.text) }()
	for _, next := range batch {
		if s.enough(out.lines, len(out.text)) {
			return
		}
		s.matches = 0
		s.printer.startFile(next.path, out)
		switch err := s.searchFile(next); {
		case err == nil, errors.Is(err, io.EOF), errors.Is(err, errDone), errors.Is(err, fs.ErrNotExist):
		case errors.Is(err, tree.ErrBinary):
			s.skipped.binary.Store(true)
		default:
			s.skipped.unreadable.Store(true)
		}
		s.printer.endFile(s.matches)
	}
}

func (s *scanner) searchFile(next target) error {
	file, err := tree.Open(next.path)
	if err != nil {
		return err
	}
	defer file.Close()
	if next.spans != nil && next.stamp == file.Stamp && !s.hasContext() {
		return s.searchParts(file, next.spans)
	}
	s.text.Reset(file)
	if s.pattern.SpansLines {
		return s.searchWhole(file)
	}
	return s.searchLines(0)
}

// searchParts reads only the parts that may match.
func (s *scanner) searchParts(file tree.File, parts []span) error {
	for _, part := range parts {
		s.text.ResetRange(file, int64(part.Start), int64(part.End))
		if err := s.searchLines(int(part.Lines)); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return nil
}

// searchLines goes through text that follows the given number of lines.
func (s *scanner) searchLines(skipped int) error {
	s.printer.startText(skipped)
	for keep := 0; s.ctx.Err() == nil; {
		window, err := s.text.Next(keep)
		if err != nil {
			return err
		}
		for from := keep; ; {
			start, end, ok := s.matcher.NextLine(window, from)
			if !ok {
				break
			}
			from = end
			if !s.found(func() { s.printer.matchingLine(window, start, end) }) {
				return errDone
			}
		}
		if s.mode == modeContent {
			keep = s.printer.endWindow(window)
		}
	}
	return errDone
}

// searchWhole is for matches that can span lines.
func (s *scanner) searchWhole(file tree.File) error {
	// A large file is held in memory only if a first pass finds that it may match.
	const large = 256 << 10
	for file.Size > large {
		if s.ctx.Err() != nil {
			return errDone
		}
		window, err := s.text.Next(0)
		if err != nil {
			return err
		}
		if s.pattern.MayMatch(window) {
			s.text.Reset(file)
			break
		}
	}
	return s.text.All(s.searchSpans)
}

func (s *scanner) searchSpans(text []byte) error {
	s.printer.startText(0)
	for start, end := range s.matcher.Matches(text) {
		if start == len(text) && bytes.HasSuffix(text, []byte("\n")) {
			break // no line starts after the last newline
		}
		if !s.found(func() { s.printer.matchingSpan(text, start, end) }) || s.ctx.Err() != nil {
			return errDone
		}
	}
	s.printer.endWindow(text)
	return nil
}

// found counts a match, shows it if that is wanted, and reports whether to look for more.
func (s *scanner) found(show func()) bool {
	s.matches++
	switch {
	case s.mode != modeContent:
		return s.mode == modeCount
	case s.text.SawBinary && s.named:
		s.printer.binaryMatch()
		return false
	}
	show()
	return !s.printer.full()
}
