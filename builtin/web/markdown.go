package web

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/collapse"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"golang.org/x/net/html"
)

// convert runs toMarkdown on a goroutine of its own, since not all of its steps can be interrupted.
func (w *Web) convert(ctx context.Context, source string, location *url.URL) (string, bool, error) {
	if err := w.converting.Acquire(ctx, 1); err != nil {
		return "", false, err
	}
	var text string
	var cut bool
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
			w.converting.Release(1)
			done <- err
		}()
		text, cut, err = toMarkdown(ctx, source, location)
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", false, fmt.Errorf("the HTML could not be converted (%w); download it with Bash", err)
		}
		return text, cut, nil
	case <-ctx.Done():
		return "", false, ctx.Err()
	}
}

// toMarkdown renders a page's main content for a model, which needs nothing escaped.
func toMarkdown(ctx context.Context, source string, location *url.URL) (text string, cut bool, err error) {
	document, cut, err := parse(source)
	if err != nil {
		return "", false, err
	}
	title, content := extract(document, location)
	markdown, err := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		basePlugin{ctx.Err},
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithHorizontalRule("---"),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		strikethrough.NewStrikethroughPlugin(),
	)).ConvertNode(content)
	if err != nil {
		return "", false, err
	}
	text = string(markdown)
	startsWithHeading := strings.Contains("\n"+text[:min(len(text), 500)], "\n#")
	if title != "" && text != "" && !startsWithHeading {
		text = "# " + title + "\n\n" + text
	}
	return text, cut, ctx.Err()
}

// basePlugin stands in for the converter's own, which turns < and > into entities, and takes quadratic time to join texts.
type basePlugin struct {
	// cancelled gives an error once the rendering is no longer wanted.
	cancelled func() error
}

// Name implements [converter.Plugin].
func (basePlugin) Name() string { return "base" }

// Init implements [converter.Plugin].
func (p basePlugin) Init(c *converter.Converter) error {
	c.Register.PreRenderer(func(_ converter.Context, content *html.Node) {
		collapse.Collapse(content, &collapse.DomFuncs{IsBlockNode: isBlock})
	}, converter.PriorityLate)
	c.Register.Renderer(func(ctx converter.Context, w converter.Writer, n *html.Node) converter.RenderStatus {
		switch {
		case p.cancelled() != nil:
			return converter.RenderSuccess
		case n.Data == "table":
			return renderTable(ctx, w, n)
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	for _, tag := range furtherBlocks {
		c.Register.TagType(tag, converter.TagTypeBlock, converter.PriorityStandard)
	}
	c.Register.PostRenderer(squeeze, converter.PriorityStandard)
	return nil
}

// furtherBlocks are the elements that stand on lines of their own, beyond those that the converter knows.
var furtherBlocks = [...]string{"tr", "td", "th", "caption", "dt", "dd", "summary", "legend"}

func isBlock(n *html.Node) bool {
	return n.Type == html.ElementNode && (dom.NameIsBlockNode(n.Data) || slices.Contains(furtherBlocks[:], n.Data))
}

// squeeze drops spaces at the ends of lines, and all but one of a run of empty lines. The converter has code blocks on one line until later.
func squeeze(_ converter.Context, markdown []byte) []byte {
	squeezed := make([]byte, 0, len(markdown))
	for line := range bytes.Lines(markdown) {
		line = bytes.TrimRight(line, " \n")
		if len(line) > 0 || !bytes.HasSuffix(squeezed, []byte("\n\n")) {
			squeezed = append(append(squeezed, line...), '\n')
		}
	}
	return bytes.TrimSpace(squeezed)
}
