package audit

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
)

const (
	// cutMark begins the note that ends a string or list cut short.
	cutMark = "…[cut "

	// A command is kept whole up to the length that the rules analyse; other strings are only a sample.
	maxCommandBytes = 16 << 10
	maxStringBytes  = 1 << 10
	maxInputBytes   = 32 << 10
	// lookAhead is how far past a cut the text is searched, for a secret that the cut would divide.
	lookAhead = 256
)

// inputWriter writes a call's input on one line, with its secrets masked and its bulk cut.
type inputWriter struct {
	masker *secret.Masker
	// stop is the length of output at which the remaining fields and items are left out.
	stop int
}

// appendInput appends what the log keeps of an input, which is valid JSON.
func appendInput(out, input []byte, masker *secret.Masker) []byte {
	w := inputWriter{masker: masker, stop: len(out) + maxInputBytes}
	return w.appendValue(out, input, maxStringBytes)
}

func (w inputWriter) appendValue(out, value []byte, maxString int) []byte {
	switch value[0] {
	case '"':
		return w.appendString(out, value[1:len(value)-1], maxString)
	case '{':
		return w.appendObject(out, value)
	case '[':
		return w.appendArray(out, value, maxString)
	default:
		return append(out, value[:min(len(value), maxString)]...)
	}
}

func (w inputWriter) appendObject(out, object []byte) []byte {
	out = append(out, '{')
	for key, member := range rawjson.Members(object) {
		if len(out)+len(key) > w.stop {
			out = append(out, `"`+cutMark+`fields]":null`...)
			break
		}
		out = append(rawjson.AppendString(out, string(key)), ':')
		switch {
		case w.masker.HidesField(key, member):
			out = rawjson.AppendString(out, secret.Placeholder)
		case string(key) == "command":
			out = w.appendValue(out, member, maxCommandBytes)
		default:
			out = w.appendValue(out, member, maxStringBytes)
		}
		out = append(out, ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}

func (w inputWriter) appendArray(out, array []byte, maxString int) []byte {
	out = append(out, '[')
	for element := range rawjson.Elements(array) {
		if len(out) > w.stop {
			out = append(out, `"`+cutMark+`items]"`...)
			break
		}
		out = append(w.appendValue(out, element, maxString), ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), ']')
}

// appendString is given the inside of a JSON string, still escaped.
func (w inputWriter) appendString(out, escaped []byte, limit int) []byte {
	kept := escaped[:cutPoint(escaped, limit)]
	searched := escaped[:cutPoint(escaped, limit+lookAhead)]
	if w.masker.MayHold(searched) || !utf8.Valid(kept) {
		start := decode(kept)
		masked := w.masker.Prefix(start+decode(searched[len(kept):]), len(start))
		out = rawjson.AppendString(out, masked)
		out = out[:len(out)-1] // the closing quote comes after the note
	} else {
		out = append(append(out, '"'), kept...)
	}
	if len(kept) < len(escaped) {
		out = append(out, cutNote(len(escaped)-len(kept))...)
	}
	return append(out, '"')
}

func decode(escaped []byte) string {
	return rawjson.Text(slices.Concat([]byte(`"`), escaped, []byte(`"`)))
}

func cutNote(bytesCut int) string {
	return cutMark + strconv.Itoa(bytesCut) + " bytes]"
}

// cutPoint is the last place within limit that splits neither an escape nor a character.
func cutPoint(escaped []byte, limit int) int {
	if len(escaped) <= limit {
		return len(escaped)
	}
	const longestEscape = len(`\u0000`)
	if slash := bytes.LastIndexByte(escaped[limit-longestEscape:limit], '\\'); slash >= 0 {
		return len(bytes.TrimRight(escaped[:limit-longestEscape+slash], `\`))
	}
	for limit > 0 && !utf8.RuneStart(escaped[limit]) {
		limit--
	}
	return limit
}
