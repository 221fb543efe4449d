package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// editDiffLines bounds the diff in a result: the model knows what it sent.
const editDiffLines = 7

type editInput struct {
	FilePath   string `json:"file_path" desc:"Absolute, or relative to the current directory"`
	OldString  string `json:"old_string" desc:"The exact text to replace"`
	NewString  string `json:"new_string" desc:"The text to put in its place"`
	ReplaceAll bool   `json:"replace_all,omitempty" desc:"Replace every occurrence"`
}

type editResponse struct {
	FilePath        string `json:"filePath"`
	OldString       string `json:"oldString"`
	NewString       string `json:"newString"`
	OriginalFile    string `json:"originalFile"`
	StructuredPatch []hunk `json:"structuredPatch"`
	UserModified    bool   `json:"userModified"`
	ReplaceAll      bool   `json:"replaceAll"`
}

func (f *Files) editTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "Edit", Aliases: []string{"FileEdit", "MultiEdit"}, Rules: tool.EditRules,
		Description: "Replace exact text in a file. old_string must match one place, indentation included and without Read's line numbers: " +
			"add nearby lines to make it unique, or set replace_all. An empty old_string creates a new file. " +
			"Line endings, encoding and mode are kept. Use NotebookEdit for .ipynb.",
		Family: family, Destructive: true, NeedsWorkspace: true,
	}, func(_ context.Context, call *tool.Call, in editInput) (*tool.Plan, error) {
		path, err := call.Path(in.FilePath)
		if err != nil {
			return nil, err
		}
		revise := func(old *original) (*revision, error) { return edit(call, old, in) }
		// Whether an edit matches tells what the file holds, so it is a read as well.
		return f.plan(call, path, revise, effect.Writes(path), effect.Reads(path)), nil
	})
}

func edit(call *tool.Call, old *original, in editInput) (next *revision, err error) {
	for _, text := range []*string{&in.OldString, &in.NewString} {
		*text, err = call.Secrets.Restore(old.text, *text)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case in.OldString == in.NewString:
		return nil, errors.New("old_string and new_string are the same, so there is nothing to change")
	case isNotebook(old.path):
		return nil, fmt.Errorf("%s is a notebook; use NotebookEdit", old.path.Given)
	case in.OldString == "" && len(old.text) > 0:
		return nil, fmt.Errorf("old_string is empty but %s has content; give the text to replace, or use Write", old.path.Given)
	case in.OldString == "":
		text := []byte(in.NewString)
		next = &revision{text: text, supplied: true, result: tool.Textf("Created %s (%s).", old.path.Given, plural(countLines(text), "line"))}
	case !old.exists:
		return nil, notFound(call, old.path)
	default:
		next, err = replace(old, in)
		if err != nil {
			return nil, err
		}
	}
	next.result.Response = tool.Respond(func() editResponse {
		return editResponse{old.path.Given, in.OldString, in.NewString, string(old.text), next.diffFrom(old), false, in.ReplaceAll}
	})
	return next, nil
}

func replace(old *original, in editInput) (*revision, error) {
	text := old.text
	if err := checkFits(text, in.NewString); err != nil {
		return nil, err
	}
	spans, loose := locate(text, in.OldString, in.ReplaceAll)
	switch {
	case len(spans) == 0:
		return nil, fmt.Errorf("old_string was not found in %s. %s", old.path.Given, explainMiss(text, in.OldString))
	case len(spans) > maxPlaces:
		return nil, fmt.Errorf("old_string matches more than %d places, the limit for one edit; add nearby text, or use a shell command such as sed", maxPlaces)
	case len(spans) > 1 && loose:
		return nil, fmt.Errorf("old_string matches only if quote styles are ignored, and then in %s; copy the file's own quotes", places(text, spans))
	case len(spans) > 1 && !in.ReplaceAll:
		return nil, fmt.Errorf("old_string matches %s; add nearby lines to pick one, or set replace_all", places(text, spans))
	}
	size := len(text) + len(spans)*max(0, len(in.NewString)-len(in.OldString))
	if size > atomicfile.MaxSize {
		return nil, fmt.Errorf("the file would grow past the limit of %d MB", atomicfile.MaxSize>>20)
	}
	crlf := strings.Contains(in.NewString, "\n") && usesCRLF(text)
	out := make([]byte, 0, size+len(spans)*strings.Count(in.NewString, "\n"))
	var firstDiff string
	done := 0
	replaced := make([]replacedSpan, len(spans))
	for i, at := range spans {
		replacement := in.NewString
		if loose {
			replacement = keepQuotes(string(text[at.start:at.end]), in.OldString, replacement)
		}
		// If old_string has carriage returns, the model is choosing the line endings itself.
		if !strings.Contains(in.OldString, "\r") {
			replacement = keepEndings(text[at.start:at.end], replacement, crlf)
		}
		touchesNext := i+1 < len(spans) && spans[i+1].start <= at.end+1
		if replacement == "" && !touchesNext {
			at = withOwnNewline(text, at)
		}
		if i == 0 {
			firstDiff = describe(text, at, replacement)
		}
		out = append(out, text[done:at.start]...)
		out = append(out, replacement...)
		done = at.end
		replaced[i] = replacedSpan{span: at, growth: len(out) - at.end}
	}
	summary := "Edited " + old.path.Given
	if len(spans) > 1 {
		summary += fmt.Sprintf(" in %d places. The first", len(spans))
	} else if loose {
		summary += ", taking straight and curly quotes as equal"
	}
	return &revision{text: append(out, text[done:]...), result: tool.Text(summary + ":\n" + firstDiff), places: replaced}, nil
}

// withOwnNewline extends a span that is all of its lines, so that removing it leaves no blank one.
func withOwnNewline(text []byte, at span) span {
	startsLine := at.start == 0 || text[at.start-1] == '\n'
	if startsLine && text[at.end-1] != '\n' {
		for _, ending := range []string{"\n", "\r\n"} {
			if bytes.HasPrefix(text[at.end:], []byte(ending)) {
				return span{at.start, at.end + len(ending)}
			}
		}
	}
	return at
}

// describe is a short diff of one replacement.
func describe(text []byte, at span, replacement string) string {
	// Of a very long line, only what is near the change is shown.
	const margin = 80
	start := max(0, at.start-margin)
	start += lineStart(text[start:], at.start-start)
	end := lineEnd(text[:min(len(text), at.end+margin)], at.end)
	hunks := diff(text[start:end], fmt.Appendf(nil, "%s%s%s", text[start:at.start], replacement, text[at.end:end]), 0)
	skipped := lineNumber(text, start) - 1
	for i := range hunks {
		hunks[i].OldStart += skipped
		hunks[i].NewStart += skipped
	}
	return excerpt(unified(hunks), editDiffLines)
}

func places(text []byte, spans []span) string {
	const most = 5
	var lines []string
	for _, at := range spans[:min(len(spans), most)] {
		lines = append(lines, fmt.Sprint(lineNumber(text, at.start)))
	}
	if len(spans) > most {
		lines = append(lines, "…")
	}
	return fmt.Sprintf("%d places (lines %s)", len(spans), strings.Join(lines, ", "))
}
