package web

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/strikethrough"
	"golang.org/x/net/html"
)

// convert runs toMarkdown on a goroutine of its own, since not all of its steps can be interrupted.
func (w *Web) convert(ctx context.Context, source string, location *url.URL) (string, error) {
	select {
	case w.converting <- struct{}{}:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("%v", cause)
			}
			<-w.converting
			done <- err
		}()
		text, err = toMarkdown(ctx, source, location)
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("the HTML could not be converted (%w); download it with Bash", err)
		}
		return text, nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// toMarkdown renders a page's main content for a model, which needs nothing escaped.
func toMarkdown(ctx context.Context, source string, location *url.URL) (string, error) {
	// With scripting off, what a page offers in noscript is parsed as content.
	document, err := html.ParseWithOptions(strings.NewReader(source), html.ParseOptionEnableScripting(false))
	if err != nil {
		return "", err
	}
	title, content := extract(document, location)
	c := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled), converter.WithPlugins(
		base.NewBasePlugin(),
		commonmark.NewCommonmarkPlugin(
			commonmark.WithListEndComment(false),
			commonmark.WithHorizontalRule("---"),
			commonmark.WithLinkEmptyHrefBehavior(commonmark.LinkBehaviorSkip),
			commonmark.WithLinkEmptyContentBehavior(commonmark.LinkBehaviorSkip),
		),
		strikethrough.NewStrikethroughPlugin(),
	))
	c.Register.Renderer(func(converter.Context, converter.Writer, *html.Node) converter.RenderStatus {
		if ctx.Err() != nil {
			return converter.RenderSuccess
		}
		return converter.RenderTryNext
	}, converter.PriorityEarly)
	c.Register.RendererFor("table", converter.TagTypeBlock, renderTable, converter.PriorityStandard)
	for _, tag := range []string{"tr", "td", "th", "caption", "dt", "dd", "summary", "legend"} {
		c.Register.TagType(tag, converter.TagTypeBlock, converter.PriorityStandard)
	}
	// The base plugin turns these into entities; the ampersand is hidden from it first, so that only its own are undone.
	hide, restore := strings.NewReplacer("&", "\x00"), strings.NewReplacer("&lt;", "<", "&gt;", ">", "\x00", "&")
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return hide.Replace(text) }, converter.PriorityEarly)
	c.Register.TextTransformer(func(_ converter.Context, text string) string { return restore.Replace(text) }, converter.PriorityLate)
	markdown, err := c.ConvertNode(content)
	if err != nil {
		return "", err
	}
	text := string(markdown)
	if start := text[:min(len(text), 500)]; title != "" && text != "" && !strings.Contains("\n"+start, "\n#") {
		text = "# " + title + "\n\n" + text
	}
	return text, ctx.Err()
}
