package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/termtext"
)

// query is one call of the tool.
type query struct {
	server   *server
	document *document
	view     *view
	in       input
}

func (q *query) answer(ctx context.Context) ([]string, error) {
	switch q.in.Operation {
	case "diagnostics":
		return q.diagnostics(ctx)
	case "documentSymbol":
		symbols, err := q.server.symbols(ctx, q.document)
		return render(outline(symbols, ""), func(e entry) string {
			return e.indent + q.document.source.label(e.where().Range.Start) + " " + termtext.Line(e.String(), snippetWidth)
		}), err
	case "workspaceSymbol":
		symbols, err := q.workspaceSymbols(ctx, cmp.Or(q.in.Query, q.in.Symbol))
		return render(symbols, func(s symbol) string { return q.view.place(place{s.where(), s.String()}) }), err
	}
	target, err := q.locate(ctx)
	if err != nil {
		return nil, err
	}
	var places []place
	switch q.in.Operation {
	case "hover":
		return q.hover(ctx, target)
	case "goToDefinition":
		places, err = q.places(ctx, "textDocument/definition", target)
	case "goToImplementation":
		places, err = q.places(ctx, "textDocument/implementation", target)
	case "findReferences":
		target.Context = json.RawMessage(`{"includeDeclaration":true}`)
		places, err = q.places(ctx, "textDocument/references", target)
	default:
		places, err = q.calls(ctx, target)
	}
	return q.view.list(places), err
}

func (q *query) diagnostics(ctx context.Context) ([]string, error) {
	found, err := q.server.diagnose(ctx, q.document)
	if len(found) == 0 {
		return []string{"No errors or warnings."}, err
	}
	return render(found, func(item diagnostic) string { return q.view.diagnostic(q.document, item) }), err
}

func (s *server) symbols(ctx context.Context, d *document) (symbols []symbol, err error) {
	err = s.call(ctx, "textDocument/documentSymbol", documentParams{d.id()}, &symbols)
	return symbols, err
}

// entry is a line of an outline.
type entry struct {
	symbol
	indent string
}

func outline(symbols []symbol, indent string) (entries []entry) {
	slices.SortStableFunc(symbols, func(a, b symbol) int { return a.where().Range.Start.Line - b.where().Range.Start.Line })
	for _, s := range symbols {
		entries = append(append(entries, entry{s, indent}), outline(s.Children, indent+"  ")...)
	}
	return entries
}

// workspaceSymbols silently drops symbols in files that may not be read: even a count would tell which names a file holds.
func (q *query) workspaceSymbols(ctx context.Context, name string) (symbols []symbol, err error) {
	err = q.server.call(ctx, "workspace/symbol", struct {
		Query string `json:"query"`
	}{name}, &symbols)
	return slices.DeleteFunc(symbols, func(s symbol) bool { return !q.view.file(s.where().URI).readable }), err
}

func (q *query) places(ctx context.Context, method string, target positionParams) (places []place, err error) {
	var locations oneOrMany[location]
	err = q.server.call(ctx, method, target, &locations)
	for _, l := range locations {
		places = append(places, place{location: l})
	}
	return places, err
}

func (q *query) hover(ctx context.Context, target positionParams) (lines []string, err error) {
	var hover struct{ Contents oneOrMany[markup] }
	if err := q.server.call(ctx, "textDocument/hover", target, &hover); err != nil {
		return nil, err
	}
	// A hover quotes the definition, with its comment and value. What has none, such as a keyword, may give an error.
	definitions, err := q.places(ctx, "textDocument/definition", target)
	if err != nil && (ctx.Err() != nil || !q.server.alive()) {
		return nil, err
	}
	if slices.ContainsFunc(definitions, func(p place) bool { return q.view.file(p.URI).hidden }) {
		return nil, errors.New("the symbol is defined in a file that the rules hide")
	}
	for _, part := range hover.Contents {
		if text := strings.TrimSpace(part.Value); text != "" {
			lines = append(lines, text)
		}
	}
	return lines, nil
}

// calls gives the function at target, the places that call it, or the functions that it calls.
func (q *query) calls(ctx context.Context, target positionParams) (places []place, err error) {
	var items []json.RawMessage
	if err := q.server.call(ctx, "textDocument/prepareCallHierarchy", target, &items); err != nil {
		return nil, err
	}
	for _, item := range items {
		var function symbol
		if err := json.Unmarshal(item, &function); err != nil {
			return nil, err
		}
		// What a hidden function calls is part of its text.
		if q.in.Operation == "prepareCallHierarchy" || q.view.file(function.URI).hidden {
			places = append(places, place{function.where(), function.String()})
			continue
		}
		var calls []struct {
			From, To   symbol
			FromRanges []span
		}
		if err := q.server.call(ctx, "callHierarchy/"+q.in.Operation, struct {
			Item json.RawMessage `json:"item"`
		}{item}, &calls); err != nil {
			return nil, err
		}
		for _, call := range calls {
			if call.To.URI != "" {
				places = append(places, place{call.To.where(), call.To.String()})
				continue
			}
			for _, site := range call.FromRanges {
				places = append(places, place{location{call.From.URI, site}, "in " + call.From.String()})
			}
		}
	}
	return places, nil
}
