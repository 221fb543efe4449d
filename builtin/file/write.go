package file

import (
	"context"
	"fmt"
	"os"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

type writeInput struct {
	FilePath string `json:"file_path" desc:"Absolute, or relative to the current directory"`
	Content  string `json:"content" desc:"The whole new content"`
}

type writeResponse struct {
	Type            string  `json:"type"`
	FilePath        string  `json:"filePath"`
	Content         string  `json:"content"`
	StructuredPatch []hunk  `json:"structuredPatch"`
	OriginalFile    *string `json:"originalFile"`
}

func (f *Files) writeTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: "Write", Aliases: []string{"FileWrite"}, Rules: tool.EditRules,
		Description: "Create a file, with any missing folders, or replace all of its content. " +
			"An existing file must have been Read in full, and not have changed since; it keeps its line endings, encoding and mode. " +
			"Use Edit to change part of a file.",
		Family: family, Destructive: true, Idempotent: true, NeedsWorkspace: true,
	}, func(_ context.Context, call *tool.Call, in writeInput) (*tool.Plan, error) {
		path, err := call.Path(in.FilePath)
		if err != nil {
			return nil, err
		}
		if os.IsPathSeparator(in.FilePath[len(in.FilePath)-1]) {
			return nil, fmt.Errorf("%s names a directory; add a file name", in.FilePath)
		}
		return f.plan(call, path, func(old *original) (*revision, error) { return f.write(call, old, in.Content) }, effect.Writes(path)), nil
	})
}

func (f *Files) write(call *tool.Call, old *original, content string) (*revision, error) {
	if err := f.checkSeen(call, old, true); err != nil {
		return nil, err
	}
	content, err := call.Secrets.Restore(old.text, content)
	if err != nil {
		return nil, err
	}
	if err := checkFits(old.text, content); err != nil {
		return nil, err
	}
	text := []byte(keepEndings(old.text, content, usesCRLF(old.text)))
	verb := "Created"
	if old.exists {
		verb = "Overwrote"
	}
	result := tool.Textf("%s %s (%s).", verb, old.path.Given, plural(countLines(text), "line"))
	result.Response = tool.Respond(func() writeResponse {
		if !old.exists {
			return writeResponse{"create", old.path.Given, content, []hunk{}, nil}
		}
		return writeResponse{"update", old.path.Given, content, diff(old.text, text, contextLines), new(string(old.text))}
	})
	return &revision{text: text, supplied: true, result: result}, nil
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
