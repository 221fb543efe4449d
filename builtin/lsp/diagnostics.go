package lsp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

const (
	tsserverRequest = "typescript.tsserverRequest"
	publishTimeout  = 30 * time.Second
	// quietPeriod is how long diagnostics with no version must go unreplaced before they count as final.
	quietPeriod = 500 * time.Millisecond
	// checkTimeout is how long a change waits for diagnostics, before and again after.
	checkTimeout = 5 * time.Second
	maxNewErrors = 10
)

// diagnose returns a document's errors and warnings as they now are. It asks for them where the server allows that, since nothing says when pushed ones are complete.
func (s *server) diagnose(ctx context.Context, d *document) (found []diagnostic, err error) {
	switch {
	case rawjson.IsObject(s.capabilities.DiagnosticProvider):
		var report struct{ Items []diagnostic }
		err = s.call(ctx, "textDocument/diagnostic", struct {
			documentParams
			Identifier string `json:"identifier,omitempty"`
		}{documentParams{d.id()}, rawjson.Text(s.capabilities.DiagnosticProvider, "identifier")}, &report)
		found = report.Items
	case slices.Contains(s.capabilities.ExecuteCommandProvider.Commands, tsserverRequest):
		found, err = s.askTSServer(ctx, d)
	default:
		found, err = s.awaitPublished(ctx, d)
	}
	found = slices.DeleteFunc(slices.Clone(found), func(d diagnostic) bool { return d.Severity > severityWarning })
	slices.SortStableFunc(found, func(a, b diagnostic) int { return a.Range.Start.Line - b.Range.Start.Line })
	return found, err
}

func (s *server) askTSServer(ctx context.Context, d *document) (found []diagnostic, err error) {
	for _, command := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		var reply struct {
			Body []struct {
				Start          struct{ Line, Offset int }
				Text, Category string
			}
		}
		params := fmt.Appendf(nil, `{"command":%q,"arguments":[%q,{"file":%s}]}`, tsserverRequest, command, tool.JSON(d.id().URI))
		if err := s.call(ctx, "workspace/executeCommand", json.RawMessage(params), &reply); err != nil {
			return nil, err
		}
		for _, item := range reply.Body {
			severity := severityWarning
			if item.Category == "error" {
				severity = severityError
			}
			found = append(found, diagnostic{span{position{item.Start.Line - 1, item.Start.Offset - 1}}, severity, item.Text})
		}
	}
	return found, nil
}

func (s *server) awaitPublished(ctx context.Context, d *document) ([]diagnostic, error) {
	if d.version != s.version {
		s.resend(d) // another file has changed, which this one may rest on
	}
	var last *publication
	fresh := func() bool {
		p := s.inbox.published[d.path.Real]
		if p == nil || p == last {
			return false
		}
		if p.Version != nil && *p.Version != d.version {
			return false
		}
		last = p
		return true
	}
	got, err := s.await(ctx, publishTimeout, fresh)
	for got && last.Version == nil {
		got, err = s.await(ctx, quietPeriod, fresh)
	}
	if err != nil {
		return nil, err
	}
	if last == nil {
		return nil, fmt.Errorf("%s sent no diagnostics for this file; run the compiler instead", s.definition.name)
	}
	return last.Diagnostics, nil
}

// problem is an error. Its identity leaves out the position, which an edit above it moves.
type problem struct {
	path, message, line string
	show                func() string
}

// problems lists the errors in a file and in the other open documents.
func (l *LSP) problems(ctx context.Context, call *tool.Call, path fspath.Path) (found []problem, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err = l.with(ctx, call, path, false, func(ctx context.Context, s *server) error {
		found = nil
		if _, err := s.open(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if loaded, err := s.load(ctx); !loaded {
			return cmp.Or(err, context.DeadlineExceeded)
		}
		view := newView(call, s.definition)
		for _, d := range slices.Backward(s.documents) {
			if !view.file(d.id().URI).readable {
				continue
			}
			diagnostics, err := s.diagnose(ctx, d)
			if err != nil {
				return err
			}
			now := *d // it is shown after the server has passed to another call
			for _, item := range diagnostics {
				if item.Severity != severityWarning {
					line, _ := termtext.Clip(now.source.line(item.Range.Start.Line), messageWidth)
					found = append(found, problem{d.path.Real, item.Message, line, func() string { return view.diagnostic(&now, item) }})
				}
			}
		}
		return nil
	})
	return found, err
}

// Observe is the file tools' observer. If the file's server is running, it returns
// a function to call after the change, which describes the errors that are new.
func (l *LSP) Observe(ctx context.Context, call *tool.Call, path fspath.Path) func() string {
	const unchecked = "[Not checked for new errors, as the language server was busy. LSP's diagnostics waits longer.]"
	before, err := l.problems(ctx, call, path)
	if errors.Is(err, context.DeadlineExceeded) {
		return func() string { return unchecked }
	}
	if err != nil {
		return nil
	}
	return func() string {
		after, err := l.problems(ctx, call, path)
		if err != nil {
			return unchecked
		}
		return describeNew(before, after)
	}
}

func describeNew(before, after []problem) string {
	// An old error cancels one on the same line of text if it can, and else one with the same message.
	for _, identity := range []func(problem) [3]string{
		func(p problem) [3]string { return [3]string{p.path, p.message, p.line} },
		func(p problem) [3]string { return [3]string{p.path, p.message} },
	} {
		without := func(these, those []problem) []problem {
			count := map[[3]string]int{}
			for _, p := range those {
				count[identity(p)]++
			}
			return slices.DeleteFunc(slices.Clone(these), func(p problem) bool {
				count[identity(p)]--
				return count[identity(p)] >= 0
			})
		}
		before, after = without(before, after), without(after, before)
	}
	if len(after) == 0 {
		return ""
	}
	lines := []string{"New errors after this change:"}
	for _, p := range after[:min(len(after), maxNewErrors)] {
		lines = append(lines, p.show())
	}
	if len(after) > maxNewErrors {
		lines = append(lines, fmt.Sprintf("[%d more. LSP's diagnostics lists a file's.]", len(after)-maxNewErrors))
	}
	return strings.Join(lines, "\n")
}
