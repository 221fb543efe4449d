package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/media"
)

const (
	maxText  = 16 << 20
	maxMedia = 48 << 20
	sniffLen = 8 << 10
	// A body over largeBody is read only once Web.largeBodies has room for it.
	largeBody = 1 << 20
)

// page is one response, ready to show. It is immutable.
type page struct {
	url    string
	status int
	// location is set for a redirect, which has no content.
	location string
	size     int
	// cut says which limit the content went on past, if any.
	cut  string
	kind media.Kind
	// data is an image or a PDF; text is anything else.
	data []byte
	text string
}

func (w *Web) download(ctx context.Context, to target) (*page, error) {
	response, err := w.routes().send(ctx, to)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	p := &page{url: to.String(), status: response.StatusCode}
	if location := response.Header.Get("Location"); isRedirect(p.status) && location != "" {
		next, err := to.Parse(location)
		if err != nil {
			return nil, fmt.Errorf("it redirects to an invalid URL: %w", withoutURL(err))
		}
		p.location = next.String()
		return p, nil
	}
	// The transport asks for gzip alone, and removes the header as it unpacks. Like a browser, go on if the value is no coding at all.
	if coding := strings.ToLower(response.Header.Get("Content-Encoding")); slices.Contains([]string{"br", "zstd", "deflate", "compress", "x-gzip"}, coding) {
		return nil, fmt.Errorf("HTTP %d, compressed with %s, which was not asked for; download it with Bash", p.status, coding)
	}
	return p, w.read(ctx, p, response)
}

// read fills in a page's content.
func (w *Web) read(ctx context.Context, p *page, response *http.Response) error {
	body := &body{source: response.Body}
	if _, err := body.readTo(sniffLen); err != nil {
		return err
	}
	contentType := cmp.Or(response.Header.Get("Content-Type"), strings.Split(http.DetectContentType(body.Bytes()), ";")[0])
	limit := maxText
	p.kind = media.Sniff(body.Bytes())
	if p.kind != media.Other {
		limit = maxMedia
	} else if !isHTML(contentType) && strings.ContainsRune(decode(body.Bytes(), contentType), 0) {
		return fmt.Errorf("HTTP %d with binary data (%.80s); download it with Bash", p.status, contentType)
	}
	more, err := body.readTo(largeBody)
	if more {
		if err := w.largeBodies.Acquire(ctx, 1); err != nil {
			return err
		}
		defer w.largeBodies.Release(1)
		more, err = body.readTo(limit)
	}
	p.size = min(body.Len(), limit)
	switch {
	case err != nil:
		return err
	case p.kind != media.Other && more:
		return fmt.Errorf("the file is over %d MB; download it with Bash and Read it", maxMedia>>20)
	case p.kind != media.Other:
		p.data = bytes.Clone(body.Bytes())
		return nil
	case more:
		p.cut = fmt.Sprintf("%d MB", maxText>>20)
	}
	p.text = decode(body.Bytes()[:p.size], contentType)
	if !isHTML(contentType) {
		return nil
	}
	p.text, more, err = w.convert(ctx, p.text, response.Request.URL)
	if more {
		p.cut = fmt.Sprintf("%d tags, texts and lines", maxPieces)
	}
	return err
}

// body is as much of a response as has been read.
type body struct {
	bytes.Buffer
	source io.Reader
}

// readTo reads on until the body has more than limit bytes, or has ended.
func (b *body) readTo(limit int) (more bool, err error) {
	if _, err := b.ReadFrom(io.LimitReader(b.source, int64(limit+1-b.Len()))); err != nil {
		return false, fmt.Errorf("the download broke off after %d bytes: %w", b.Len(), err)
	}
	return b.Len() > limit, nil
}

func isRedirect(status int) bool {
	return slices.Contains([]int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}, status)
}

func isHTML(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/xhtml")
}
