package lsp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxMentions is how many mentions of a name are tried, since some are in comments and strings.
const maxMentions = 20

// locate turns the input into a position. A name is looked for on the line given; else among
// the file's declarations, then its uses, and then the declarations of the whole project.
func (q *query) locate(ctx context.Context) (positionParams, error) {
	text, in := q.document.source, q.in
	here := func(p position) positionParams { return positionParams{TextDocument: q.document.id(), Position: p} }
	if in.Line > len(text) {
		return positionParams{}, fmt.Errorf("line %d is past the end of the file", in.Line)
	}
	if in.Symbol == "" {
		line := []rune(strings.TrimSuffix(text[in.Line-1], "\r"))
		if in.Character > len(line)+1 {
			return positionParams{}, fmt.Errorf("line %d has only %d characters; give symbol instead", in.Line, len(line))
		}
		return here(at(in.Line-1, string(line[:in.Character-1]))), nil
	}
	wanted := words(in.Symbol)
	if len(wanted) == 0 {
		return positionParams{}, fmt.Errorf("symbol must be a name, not %.80q", in.Symbol)
	}
	name := wanted[len(wanted)-1]
	if in.Line > 0 {
		found := text.mentions(in.Line-1, name)
		if len(found) == 0 {
			return positionParams{}, fmt.Errorf("line %d does not hold %.80q; leave out line to search the file", in.Line, name)
		}
		// The first mention that is qualified as wanted and not left of the given character, or else the first of all.
		fitsInput := func(p position) bool {
			upToEnd := text.before(p) + name
			return endsWith(words(upToEnd), wanted) && utf8.RuneCountInString(upToEnd) >= in.Character
		}
		return here(found[max(0, slices.IndexFunc(found, fitsInput))]), nil
	}
	declared, err := q.declaredIn(ctx, q.document, wanted)
	if err == nil && len(declared) == 0 {
		for _, p := range text.uses(wanted) {
			if definitions, _ := q.places(ctx, "textDocument/definition", here(p)); len(definitions) > 0 {
				return here(p), nil
			}
		}
		declared, err = q.declaredAnywhere(ctx, wanted)
	}
	if err != nil {
		return positionParams{}, err
	}
	return q.choose(declared, name)
}

func (q *query) declaredIn(ctx context.Context, d *document, wanted []string) ([]place, error) {
	symbols, err := q.server.symbols(ctx, d)
	declared := matching(symbols, nil, wanted)
	for i := range declared {
		declared[i].URI = d.id().URI
	}
	return declared, err
}

func (q *query) declaredAnywhere(ctx context.Context, wanted []string) ([]place, error) {
	symbols, err := q.workspaceSymbols(ctx, wanted[len(wanted)-1])
	if declared := matching(symbols, nil, wanted); err != nil || len(declared) > 0 || len(wanted) == 1 {
		return declared, err
	}
	// Some servers do not say whose member a symbol is, so find the owner and look in its outline.
	symbols, err = q.workspaceSymbols(ctx, wanted[len(wanted)-2])
	if err != nil {
		return nil, err
	}
	var declared []place
	for _, owner := range matching(symbols, nil, wanted[:len(wanted)-1]) {
		d, err := q.server.open(q.view.file(owner.URI).path)
		if err != nil {
			return nil, err
		}
		members, err := q.declaredIn(ctx, d, wanted)
		if err != nil {
			return nil, err
		}
		declared = append(declared, members...)
	}
	return slices.Compact(declared), nil
}

// choose takes the only declaration, opening its file.
func (q *query) choose(declared []place, name string) (positionParams, error) {
	if len(declared) == 0 {
		return positionParams{}, fmt.Errorf("no symbol %.80q was found in the file or the project; try workspaceSymbol or Grep", q.in.Symbol)
	}
	if len(declared) > 1 {
		lines := q.view.list(declared[:min(len(declared), maxMentions)])
		return positionParams{}, fmt.Errorf("%d symbols have that name; give the filePath and line of one:\n%s", len(declared), strings.Join(lines, "\n"))
	}
	d, err := q.server.open(q.view.file(declared[0].URI).path)
	if err != nil {
		return positionParams{}, err
	}
	// Some servers give the start of the whole declaration, not of its name.
	start := declared[0].Range.Start
	for _, p := range d.source.mentions(start.Line, name) {
		if p.Character >= start.Character {
			start = p
			break
		}
	}
	return positionParams{TextDocument: d.id(), Position: start}, nil
}

// matching finds the symbols whose full names end as wanted. If any has exactly that full name, members of the same name are left out.
func matching(symbols []symbol, outer, wanted []string) (found []place) {
	var exact []place
	for _, s := range symbols {
		full := slices.Concat(outer, words(s.ContainerName), words(s.Name))
		p := place{s.where(), s.String()}
		if slices.Equal(full, wanted) {
			exact = append(exact, p)
		} else if endsWith(full, wanted) {
			found = append(found, p)
		}
		found = append(found, matching(s.Children, full, wanted)...)
	}
	if len(exact) > 0 {
		return exact
	}
	return found
}

func inName(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

// words splits a qualified name, however a language spells it: (*T).M, T::m, T.m().
func words(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return !inName(r) })
}

func endsWith(full, end []string) bool {
	return len(full) >= len(end) && slices.Equal(full[len(full)-len(end):], end)
}

// mentions finds the first few places where name stands as a whole word on a line.
func (s source) mentions(index int, name string) (found []position) {
	line := s.line(index)
	for end := 0; len(found) < maxMentions; {
		offset := strings.Index(line[end:], name)
		if offset < 0 {
			break
		}
		start := end + offset
		end = start + len(name)
		previous, _ := utf8.DecodeLastRuneInString(line[:start])
		next, _ := utf8.DecodeRuneInString(line[end:])
		if !inName(previous) && !inName(next) {
			found = append(found, at(index, line[:start]))
		}
	}
	return found
}

// uses finds the first few places where a qualified name is written out.
func (s source) uses(wanted []string) (found []position) {
	name := wanted[len(wanted)-1]
	for i := 0; i < len(s) && len(found) < maxMentions; i++ {
		for _, p := range s.mentions(i, name) {
			if endsWith(words(s.before(p)+name), wanted) {
				found = append(found, p)
			}
		}
	}
	return found
}
