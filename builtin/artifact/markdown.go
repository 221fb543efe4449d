package artifact

import (
	"bytes"
	"fmt"
	"io"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/renderer"
	"github.com/yuin/goldmark/v2/renderer/html"
)

const maxCells = 100_000

// markdownHead makes rendered Markdown a page that is pleasant to read.
const markdownHead = `<!doctype html><meta name="viewport" content="width=device-width, initial-scale=1"><style>
:root{color-scheme:light dark;background:Canvas}body{font:16px/1.6 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem;overflow-wrap:break-word}
h1,h2,h3{line-height:1.25}pre{padding:.8rem;overflow:auto;background:#8882;border-radius:6px}code{font-size:.9em}img{max-width:100%}
table{border-collapse:collapse}td,th{padding:.35rem .8rem;border:1px solid #8885}blockquote{margin-left:0;padding-left:1rem;border-left:3px solid #8885}
</style>`

// render makes a page of Markdown. Two things can swell a small file without bound: short rows in a wide table, and references to a long link.
func render(markdown []byte) ([]byte, error) {
	if cells(markdown) > maxCells {
		return nil, fmt.Errorf("its tables have over %d cells; split it, or write it as HTML", maxCells)
	}
	page := bytes.NewBufferString(markdownHead)
	bounded := func(next html.NodeRenderer) html.NodeRenderer {
		return html.NodeRendererFunc(func(w io.Writer, source []byte, n ast.Node, entering bool, c renderer.Context) (ast.WalkStatus, error) {
			if page.Len() > maxHTMLBytes {
				return ast.WalkStop, fmt.Errorf("its page would be over %d MB; split it, or repeat fewer links", maxHTMLBytes>>20)
			}
			return next.Render(w, source, n, entering, c)
		})
	}
	document := parser.New(parser.WithExtensions(extension.NewGFMParser()), parser.WithAutoHeadingID()).Parse(markdown)
	// HTML in it is kept: the page is sandboxed like any other.
	err := html.New(html.WithExtensions(extension.NewGFMHTMLRenderer()), html.WithUnsafe(),
		html.WithNodeRendererDecorator(ast.KindLink, bounded), html.WithNodeRendererDecorator(ast.KindImage, bounded),
	).Render(page, markdown, document)
	return page.Bytes(), err
}

// cells returns an upper bound on the table cells that the parser will make. After a row of dashes, the parser pads each line to that row's width, until an empty line.
func cells(markdown []byte) (count int) {
	width := 0
	for line := range bytes.Lines(markdown) {
		line = bytes.Trim(line, " \t\r\n")
		if len(line) == 0 {
			width = 0
		} else if len(bytes.TrimLeft(line, ">|:- \t\r\v\f")) == 0 {
			width = max(width, bytes.Count(bytes.Trim(line, "|"), []byte("|"))+1)
		}
		count += width
	}
	return count
}
