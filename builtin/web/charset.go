package web

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"io"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode goes by a BOM, then the header, then a meta tag or XML declaration. Text that declares nothing is UTF-8.
func decode(body []byte, contentType string) string {
	declared, _ := charset.Lookup(charsetIn(contentType))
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

// charsetIn finds the label in a content type. Like a browser, and unlike package mime, it tolerates bad syntax around it.
func charsetIn(contentType string) string {
	for _, rest := range strings.Split(strings.ToLower(contentType), "charset")[1:] {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(rest), "="); ok {
			for label := range strings.FieldsFuncSeq(rest, func(r rune) bool { return strings.ContainsRune("\"';, \t\r\n", r) }) {
				return label
			}
		}
	}
	return ""
}

// declaredWithin is the encoding meant by a label in the text itself. A label that could be read as ASCII is wrong if it says UTF-16.
func declaredWithin(label string) encoding.Encoding {
	switch declared, name := charset.Lookup(label); name {
	case "utf-16be", "utf-16le":
		return unicode.UTF8
	case "x-user-defined":
		return charmap.Windows1252
	default:
		return declared
	}
}

// xmlEncoding is the one that an XML declaration names. The parser asks for it, unless it is UTF-8.
func xmlEncoding(body []byte) (declared encoding.Encoding) {
	decoder := xml.NewDecoder(bytes.NewReader(body[:min(len(body), sniffLen)]))
	decoder.CharsetReader = func(label string, input io.Reader) (io.Reader, error) {
		declared = declaredWithin(label)
		return input, nil
	}
	_, _ = decoder.RawToken() // other text declares nothing
	return declared
}

// metaEncoding looks through the first kilobyte, as charset's own scan does, and then through the rest of the head.
func metaEncoding(body []byte) encoding.Encoding {
	tokens := newTokenizer(string(body))
	read, inBody := 0, false
	for read < 1024 || !inBody {
		if tokens.Next() == html.ErrorToken {
			break
		}
		read += len(tokens.Raw())
		switch name, _ := tokens.TagName(); string(name) {
		case "body":
			inBody = true
		case "meta":
			if declared := declaredWithin(metaLabel(tokens)); declared != nil {
				return declared
			}
		}
	}
	return nil
}

// metaLabel returns the name of the charset that the current token, a meta tag, declares.
func metaLabel(tokens tokenizer) string {
	attributes := map[string]string{}
	for more := true; more; {
		var key, value []byte
		key, value, more = tokens.TagAttr()
		attributes[string(key)] = string(value)
	}
	if attributes["charset"] == "" && strings.EqualFold(attributes["http-equiv"], "content-type") {
		return charsetIn(attributes["content"])
	}
	return attributes["charset"]
}
