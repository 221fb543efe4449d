package web

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/net/html"
)

const (
	// maxAttributes bounds one tag, since the tokenizer holds about 300 bytes for each of a tag's attributes.
	maxAttributes = 5000
	// readSize is how much the tokenizer is given at a time. Twice that is too short for a tag to pass the limit.
	readSize = 4 << 10

	htmlSpace = " \t\n\r\f"
)

var errTooManyAttributes = fmt.Errorf("a tag has more than %d attributes", maxAttributes)

// tokenizer is an HTML tokenizer that stops, with errTooManyAttributes, early in a tag that has too many.
// The library's own limit is on a token's length, which would also refuse a long text, script or inline image.
type tokenizer struct {
	*html.Tokenizer
	input *guardedInput
}

func newTokenizer(source string) tokenizer {
	input := &guardedInput{source: source}
	return tokenizer{html.NewTokenizer(input), input}
}

// Next moves to the next token.
func (t tokenizer) Next() html.TokenType {
	kind := t.Tokenizer.Next()
	t.input.tokenStart += len(t.Raw())
	t.input.tokenChecked = false
	return kind
}

// guardedInput hands out a page in small pieces, and checks a token once that has turned out to be long.
type guardedInput struct {
	source string
	// read counts the bytes handed out, and tokenStart those before the token that is being read.
	read, tokenStart int
	tokenChecked     bool
}

func (in *guardedInput) Read(buffer []byte) (int, error) {
	if in.read == len(in.source) {
		return 0, io.EOF
	}
	if !in.tokenChecked && in.read-in.tokenStart > readSize {
		in.tokenChecked = true
		if countAttributes(in.source[in.tokenStart:]) > maxAttributes {
			return 0, errTooManyAttributes
		}
	}
	n := copy(buffer[:min(len(buffer), readSize)], in.source[in.read:])
	in.read += n
	return n, nil
}

// countAttributes counts those of the start tag that text begins with, if it does. It stops once past maxAttributes.
func countAttributes(text string) int {
	isStartTag := len(text) > 1 && text[0] == '<' && isASCIILetter(text[1])
	if !isStartTag {
		return 0
	}
	rest := skipUntil(text, htmlSpace+"/>")
	count := 0
	for ; count <= maxAttributes; count++ {
		rest = strings.TrimLeft(rest, htmlSpace+"/")
		if rest == "" || rest[0] == '>' {
			break
		}
		// A name may start with any byte, even "=".
		rest = strings.TrimLeft(skipUntil(rest[1:], htmlSpace+"/>="), htmlSpace)
		if value, ok := strings.CutPrefix(rest, "="); ok {
			rest = skipValue(strings.TrimLeft(value, htmlSpace))
		}
	}
	return count
}

func skipValue(text string) string {
	if strings.HasPrefix(text, `"`) || strings.HasPrefix(text, "'") {
		_, rest, _ := strings.Cut(text[1:], text[:1])
		return rest
	}
	return skipUntil(text, htmlSpace+">")
}

// skipUntil returns text from the first of the given bytes on.
func skipUntil(text, stops string) string {
	if at := strings.IndexAny(text, stops); at >= 0 {
		return text[at:]
	}
	return ""
}

func isASCIILetter(c byte) bool { return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
