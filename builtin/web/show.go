package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media"
)

// How much text goes into a result, a model's prompt, and an error.
const (
	partBytes   = 28_000
	promptBytes = 200_000
	errorBytes  = 2_000
)

func (w *Web) show(ctx context.Context, call *tool.Call, p *page, in fetchInput) (*tool.Result, error) {
	switch {
	case p.status >= http.StatusMultipleChoices:
		body, _ := termtext.Clip(p.text, errorBytes)
		return tool.Failure(strings.TrimSpace(fmt.Sprintf("HTTP %d %s from %s\n\n%s", p.status, http.StatusText(p.status), p.url, body))), nil
	case p.kind == media.PDF:
		return w.showPDF(ctx, p, in.Offset)
	case p.kind == media.Image:
		picture, err := media.ReadImage(p.data)
		if err != nil {
			return nil, err
		}
		return &tool.Result{Content: picture.Blocks()}, nil
	case p.text == "" && p.cut != "":
		return nil, fmt.Errorf("it has no text in its first %s; save it to a file with Bash and Read that", p.cut)
	case p.text == "":
		return tool.Textf("HTTP %d, with no text. If the page is drawn by JavaScript, look for an API or a raw copy.", p.status), nil
	}
	total := utf8.RuneCountInString(p.text)
	if in.Offset >= total {
		return nil, fmt.Errorf("offset %d is past the end: the text has %d characters", in.Offset, total)
	}
	rest := p.text
	for range in.Offset {
		_, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	result, covered := w.answer(ctx, call, in.Prompt, rest)
	if end := in.Offset + utf8.RuneCountInString(covered); end < total {
		result.Add(fmt.Sprintf("[Characters %d-%d of %d. Continue with offset=%d.]", in.Offset, end, total, end))
	}
	if p.cut != "" {
		result.Add("[The download was cut at " + p.cut + ". For what lies beyond, save the URL to a file with Bash and Read that.]")
	}
	return result, nil
}

// answer gives the start of text, or a model's answer over it, and says how much of text that covers.
func (w *Web) answer(ctx context.Context, call *tool.Call, prompt, text string) (result *tool.Result, covered string) {
	var failure error
	if prompt != "" && w.options.Answer != nil {
		covered = firstPart(text, promptBytes)
		answer, ok, err := w.options.Answer(ctx, call, prompt, covered)
		if ok && err == nil {
			result = tool.Text(answer)
			result.Add("[A model's answer. Leave out prompt for the page itself.]")
			return result, covered
		}
		failure = err
	}
	covered = firstPart(text, partBytes)
	result = tool.Text(covered)
	if failure != nil {
		result.Add(fmt.Sprintf("[This is the page itself, as the model could not answer: %v]", failure))
	}
	return result, covered
}

// firstPart cuts text to limit bytes, at the end of a line if one is near.
func firstPart(text string, limit int) string {
	part, cut := termtext.Clip(text, limit)
	if end := strings.LastIndexByte(part, '\n'); cut && end > limit*9/10 {
		return part[:end+1]
	}
	return part
}

func (w *Web) showPDF(ctx context.Context, p *page, skip int) (*tool.Result, error) {
	const pagesPerCall = 10
	skip = min(skip, 1<<30)
	document, err := w.options.PDF.Read(ctx, p.data, media.Pages{First: skip + 1, Last: skip + pagesPerCall})
	if err != nil {
		return nil, err
	}
	result := &tool.Result{Content: document.Blocks}
	if shown := document.Shown; shown.Last < document.Total {
		result.Add(fmt.Sprintf("[Pages %d-%d of %d. Continue with offset=%d.]", shown.First, shown.Last, document.Total, shown.Last))
	}
	return result, nil
}
