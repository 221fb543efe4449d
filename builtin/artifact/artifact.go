// Package artifact provides the Artifact tool, which turns a workspace file into a private page in the console.
package artifact

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	maxHTMLBytes = 4 << 20
	// maxMarkdownBytes is lower, to bound the time that rendering takes.
	maxMarkdownBytes = 256 << 10
)

// Publish stores a page, in place of any earlier one from the same path, and says where its owner finds it.
type Publish func(ctx context.Context, owner *tool.Account, path, title, page string) (where string, err error)

type input struct {
	Path  string `json:"file_path" desc:"An .html or .md file"`
	Title string `json:"title,omitempty" desc:"Default: the file's name"`
}

// Tool returns the Artifact tool.
func Tool(publish Publish) *tool.Tool {
	spec := tool.Spec{
		Name: "Artifact", Family: "notify", Deferred: true, Idempotent: true, NeedsWorkspace: true,
		Description: "Publish an HTML or Markdown file as a page in toolgate's console that only the user can open. Publishing it again updates the page. " +
			"The page can load nothing, so put styles, scripts and images (data: URLs) inside it. Scripts run only when the user says so.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
		path, err := call.Path(in.Path)
		if err != nil {
			return nil, err
		}
		suffix := strings.ToLower(filepath.Ext(path.Given))
		if !slices.Contains([]string{".html", ".htm", ".md", ".markdown"}, suffix) {
			return nil, fmt.Errorf("%s is not an .html or .md file; write the page to one first", path.Given)
		}
		title := termtext.Line(cmp.Or(strings.TrimSpace(in.Title), filepath.Base(path.Given)), 120)
		return &tool.Plan{
			Effects: []effect.Effect{effect.Reads(path), {Kind: effect.Use}},
			Preview: func() string { return fmt.Sprintf("Publish %s as the private page %q", path.Given, title) },
			Run: func(ctx context.Context) (*tool.Result, error) {
				page, err := readPage(path, strings.HasPrefix(suffix, ".m"))
				if err != nil {
					return nil, err
				}
				where, err := publish(ctx, call.Conversation.Account, path.Real, title, page)
				if err != nil {
					return nil, err
				}
				return tool.Textf("Published %q. %s", title, where), nil
			},
		}, nil
	})
}

func readPage(path fspath.Path, isMarkdown bool) (string, error) {
	limit := int64(maxHTMLBytes)
	if isMarkdown {
		limit = maxMarkdownBytes
	}
	data, err := atomicfile.ReadWhole(path, limit)
	if err != nil {
		return "", err
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it substitutes, and never fails
	if isMarkdown {
		data, err = render(data)
		if err != nil {
			return "", fmt.Errorf("%s: %w", path.Given, err)
		}
	}
	// A database's text is UTF-8 with no NUL.
	return strings.ReplaceAll(strings.ToValidUTF8(string(data), "\uFFFD"), "\x00", "\uFFFD"), nil
}
