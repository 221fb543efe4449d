package file

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const (
	utf8BOM = "\uFEFF"
	// sniffSize is how much of a file is searched for a NUL, the sign of binary data.
	sniffSize = 8 << 10
)

// format is how a file stores its text. A byte order mark decides; all else is UTF-8.
type format struct {
	bom   string
	utf16 encoding.Encoding
}

func formatOf(data []byte) format {
	switch {
	case bytes.HasPrefix(data, []byte(utf8BOM)):
		return format{bom: utf8BOM}
	case bytes.HasPrefix(data, []byte("\xFF\xFE")):
		return format{"\xFF\xFE", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)}
	case bytes.HasPrefix(data, []byte("\xFE\xFF")):
		return format{"\xFE\xFF", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)}
	}
	return format{}
}

// decode returns the text without its mark. Invalid UTF-8 is left as it is.
func (f format) decode(data []byte) []byte {
	data = data[len(f.bom):]
	if f.utf16 != nil {
		data, _ = f.utf16.NewDecoder().Bytes(data) // it substitutes, and never fails
	}
	return data
}

func (f format) encode(text []byte) []byte {
	if f.bom == "" {
		return text
	}
	text = bytes.TrimPrefix(text, []byte(utf8BOM))
	if f.utf16 != nil {
		text, _ = f.utf16.NewEncoder().Bytes(text) // it substitutes, and never fails
	}
	return slices.Concat([]byte(f.bom), text)
}

func isBinary(text []byte) bool {
	return bytes.IndexByte(text[:min(len(text), sniffSize)], 0) >= 0
}

// checkFits refuses to mix UTF-8 into a file that is in some other encoding.
func checkFits(text []byte, addition string) error {
	if strings.IndexFunc(addition, func(r rune) bool { return r >= utf8.RuneSelf }) < 0 || utf8.Valid(text) {
		return nil
	}
	return errors.New("the file is not valid UTF-8 (it may be in an encoding such as Latin-1 or GBK), so non-ASCII text would corrupt it; keep to ASCII, or convert the file first with iconv")
}

// usesCRLF reports whether most lines end in CRLF.
func usesCRLF(text []byte) bool {
	return bytes.IndexByte(text, '\r') >= 0 && 2*bytes.Count(text, []byte("\r\n")) > bytes.Count(text, []byte("\n"))
}

// keepEndings gives each line of a replacement the ending that it had in the replaced text, and
// a new line the file's usual one. A replacement that has CRLFs of its own is left alone.
func keepEndings(replaced []byte, replacement string, crlf bool) string {
	withCR := bytes.Count(replaced, []byte("\r\n"))
	switch {
	case strings.Contains(replacement, "\r\n"), withCR == 0 && !crlf:
		return replacement
	case withCR == bytes.Count(replaced, []byte("\n")) && (crlf || withCR > 0):
		return strings.ReplaceAll(replacement, "\n", "\r\n")
	}
	endings := map[string][]bool{} // for each line's text, whether it ended in CRLF each time
	for line := range strings.Lines(string(replaced)) {
		if line, ended := strings.CutSuffix(line, "\n"); ended {
			line, hadCR := strings.CutSuffix(line, "\r")
			endings[line] = append(endings[line], hadCR)
		}
	}
	var out strings.Builder
	for line := range strings.Lines(replacement) {
		line, ended := strings.CutSuffix(line, "\n")
		out.WriteString(line)
		if !ended {
			break
		}
		needsCR := crlf && withCR > 0
		if had := endings[line]; len(had) > 0 {
			needsCR, endings[line] = had[0], had[1:]
		}
		if needsCR {
			out.WriteByte('\r')
		}
		out.WriteByte('\n')
	}
	return out.String()
}
