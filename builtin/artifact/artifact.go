// Package artifact provides the Artifact tool, which turns a workspace file into a private page in the console.
package artifact

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/tool"
)

const (
	maxHTMLBytes = 4 << 20
	// maxMarkdownBytes is lower, to bound the time that rendering takes.
	maxMarkdownBytes = 256 << 10
)

// markdownHead makes rendered Markdown a page that is pleasant to read.
const markdownHead = `<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1"><style>
:root{color-scheme:light dark;background:Canvas}body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem;overflow-wrap:break-word}
h1,h2,h3{line-height:1.25}pre{padding:.8rem;overflow:auto;background:#8882;border-radius:6px}code{font-size:.9em}img{max-width:100%}
table{border-collapse:collapse}td,th{padding:.35rem .8rem;border:1px solid #8885}blockquote{margin-left:0;padding-left:1rem;border-left:3px solid #8885}
</style>`

// Publish stores a page, in place of any earlier one from the same path, and says where its owner finds it.
type Publish func(ctx context.Context, owner *tool.Principal, path, title, page string) (where string, err error)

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
			Effects: []tool.Effect{tool.Reads(path), {Kind: tool.Use}},
			Preview: func() string { return fmt.Sprintf("Publish %s as the private page %q", path.Given, title) },
			Run: func(ctx context.Context) (*tool.Result, error) {
				page, err := readPage(path, strings.HasPrefix(suffix, ".m"))
				if err != nil {
					return nil, err
				}
				where, err := publish(ctx, call.Conversation.Principal, path.Real, title, page)
				if err != nil {
					return nil, err
				}
				return tool.Textf("Published %q. %s", title, where), nil
			},
		}, nil
	})
}

func readPage(path tool.Path, isMarkdown bool) (string, error) {
	file, info, err := atomicfile.OpenRegular(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	limit := int64(maxHTMLBytes)
	if isMarkdown {
		limit = maxMarkdownBytes
	}
	data, err := atomicfile.ReadAll(file, info, limit)
	if err != nil {
		return "", err
	}
	data, _, _ = transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it substitutes, and never fails
	if isMarkdown {
		page := bytes.NewBufferString(markdownHead)
		document := parser.New(parser.WithExtensions(extension.NewGFMParser()), parser.WithAutoHeadingID()).Parse(data)
		// HTML in it is kept: the page is sandboxed like any other.
		if err := html.New(html.WithExtensions(extension.NewGFMHTMLRenderer()), html.WithUnsafe()).Render(page, data, document); err != nil {
			return "", err
		}
		data = page.Bytes()
	}
	// A database's text is UTF-8 with no NUL.
	return strings.ReplaceAll(strings.ToValidUTF8(string(data), "\uFFFD"), "\x00", "\uFFFD"), nil
}
