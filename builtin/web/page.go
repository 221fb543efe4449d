package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/toolgate/toolgate/internal/media"
)

const (
	maxText  = 16 << 20
	maxMedia = 48 << 20
	sniffLen = 8 << 10
)

// page is one response, ready to show. It is immutable.
type page struct {
	url    string
	status int
	// location is set for a redirect, which has no content.
	location string
	size     int
	// cut is set when the body went on past maxText.
	cut  bool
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
	if location := response.Header.Get("Location"); p.status/100 == 3 && location != "" {
		next, err := to.Parse(location)
		if err != nil {
			return nil, fmt.Errorf("it redirects to an invalid URL: %w", withoutURL(err))
		}
		p.location = next.String()
		return p, nil
	}
	var body bytes.Buffer
	readTo := func(limit int) (more bool, err error) {
		if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(limit+1-body.Len()))); err != nil {
			return false, fmt.Errorf("the download broke off after %d bytes: %w", body.Len(), err)
		}
		p.size = min(body.Len(), limit)
		return body.Len() > limit, nil
	}
	if _, err := readTo(sniffLen); err != nil {
		return nil, err
	}
	if p.kind = media.Sniff(body.Bytes()); p.kind != media.Other {
		more, err := readTo(maxMedia)
		if more {
			return nil, fmt.Errorf("the file is over %d MB; download it with Bash and Read it", maxMedia>>20)
		}
		p.data = bytes.Clone(body.Bytes())
		return p, err
	}
	contentType := cmp.Or(response.Header.Get("Content-Type"), strings.Split(http.DetectContentType(body.Bytes()), ";")[0])
	if strings.ContainsRune(decode(body.Bytes(), contentType), 0) && !isHTML(contentType) {
		return nil, fmt.Errorf("HTTP %d with binary data (%.80s); download it with Bash", p.status, contentType)
	}
	if p.cut, err = readTo(maxText); err != nil {
		return nil, err
	}
	p.text = decode(body.Bytes()[:p.size], contentType)
	if isHTML(contentType) {
		p.text, err = w.convert(ctx, p.text, to.URL)
	}
	return p, err
}

func isHTML(contentType string) bool {
	contentType = strings.ToLower(contentType)
	return strings.HasPrefix(contentType, "text/html") || strings.HasPrefix(contentType, "application/xhtml")
}

// decode goes by a BOM, then the header, then a meta tag or XML declaration. Text that declares nothing is UTF-8.
func decode(body []byte, contentType string) string {
	declared := encodingIn(contentType)
	if declared == nil && isHTML(contentType) {
		declared = metaEncoding(body)
	}
	if declared == nil {
		declared = xmlEncoding(body)
	}
	// These decoders replace what they cannot read, and so never fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(cmp.Or(declared, unicode.UTF8).NewDecoder()), body)
	return string(text)
}

func encodingIn(contentType string) encoding.Encoding {
	if declared, _, certain := charset.DetermineEncoding(nil, contentType); certain {
		return declared
	}
	return nil
}

// xmlEncoding is the one that an XML declaration names. The parser asks for it, unless it is UTF-8.
func xmlEncoding(body []byte) (declared encoding.Encoding) {
	decoder := xml.NewDecoder(bytes.NewReader(body[:min(len(body), sniffLen)]))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		// A declaration that could be read byte by byte is not in UTF-16, whatever it says.
		if found, name := charset.Lookup(label); !strings.HasPrefix(name, "utf-16") {
			declared = found
		}
		return input, nil
	}
	_, _ = decoder.RawToken() // other text declares nothing
	return declared
}

// metaEncoding looks through the whole head, where charset's own scan would stop after 1 KB.
func metaEncoding(body []byte) encoding.Encoding {
	for tokens := html.NewTokenizer(bytes.NewReader(body)); tokens.Next() != html.ErrorToken; {
		name, more := tokens.TagName()
		if string(name) == "body" {
			break
		}
		for more && string(name) == "meta" {
			var key, value []byte
			key, value, more = tokens.TagAttr()
			if string(key) == "charset" {
				value = append([]byte("text/html; charset="), value...)
			}
			// A tag that could be read byte by byte is not in UTF-16, whatever it says.
			if declared := encodingIn(string(value)); declared != nil && !bytes.Contains(bytes.ToLower(value), []byte("utf-16")) {
				return declared
			}
		}
	}
	return nil
}
