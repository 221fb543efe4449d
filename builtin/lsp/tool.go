package lsp

import (
	"context"
	"errors"
	"strings"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

type input struct {
	Operation string `json:"operation" enum:"goToDefinition,findReferences,hover,documentSymbol,workspaceSymbol,goToImplementation,prepareCallHierarchy,incomingCalls,outgoingCalls,diagnostics"`
	FilePath  string `json:"filePath"`
	Symbol    string `json:"symbol,omitempty" desc:"A name, such as parse or Server.Start, in place of a position"`
	Line      int    `json:"line,omitempty" min:"0" desc:"From 1"`
	Character int    `json:"character,omitempty" min:"0" desc:"From 1"`
	Query     string `json:"query,omitempty" desc:"For workspaceSymbol"`
}

type response struct {
	Operation string `json:"operation"`
	FilePath  string `json:"filePath"`
	Result    string `json:"result"`
}

// Tools lists the family.
func (l *LSP) Tools() []*tool.Tool {
	return []*tool.Tool{tool.New(tool.Spec{
		Name: "LSP", Rules: tool.ReadRules, StartsProcess: true, Family: "lsp", ReadOnly: true, Idempotent: true, NeedsWorkspace: true, Unavailable: unavailable(l.config()),
		Description: "Ask a language server about code: definitions, references, types, callers and errors. More exact than Grep for a symbol. " +
			"Give symbol (with line, if the name is ambiguous), or line and character. documentSymbol and diagnostics need only filePath; " +
			"workspaceSymbol needs query and any file in the language. The first call may take a while. After it, Edit and Write report new errors.",
	}, l.prepare)}
}

func (l *LSP) prepare(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
	path, err := call.Path(in.FilePath)
	if err != nil {
		return nil, err
	}
	switch in.Operation {
	case "documentSymbol", "diagnostics":
	case "workspaceSymbol":
		if in.Query == "" && in.Symbol == "" {
			return nil, errors.New("workspaceSymbol needs query: a name, or part of one")
		}
	default:
		if in.Symbol == "" && (in.Line == 0 || in.Character == 0) {
			return nil, errors.New(in.Operation + " needs symbol, or both line and character, counted from 1")
		}
	}
	return &tool.Plan{
		Effects: []effect.Effect{effect.Reads(path)},
		Run:     func(ctx context.Context) (*tool.Result, error) { return l.run(ctx, call, path, in) },
	}, nil
}

func (l *LSP) run(ctx context.Context, call *tool.Call, path fspath.Path, in input) (*tool.Result, error) {
	// A wrong path should not cost the start of a server.
	if _, err := atomicfile.ReadWhole(path, maxFileSize); err != nil {
		return nil, err
	}
	var lines []string
	err := l.with(ctx, call, path, true, func(ctx context.Context, s *server) error {
		d, err := s.open(path)
		if err != nil {
			return err
		}
		loaded, err := s.load(ctx)
		if err != nil {
			return err
		}
		q := &query{server: s, document: d, view: newView(call, s.definition), in: in}
		lines, err = q.answer(ctx)
		if len(lines) == 0 {
			lines = []string{in.Operation + " found nothing."}
		}
		if !loaded {
			lines = append(lines, "[The server is still indexing, so this may be incomplete. Ask again later.]")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	result := tool.Text(strings.Join(lines, "\n"))
	result.Response = tool.Respond(func() response { return response{in.Operation, path.Given, result.String()} })
	return result, nil
}
