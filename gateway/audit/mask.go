package audit

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/rawjson"
)

const (
	masked = "[masked]"
	// CutMark begins the note that ends a string or list cut short.
	CutMark = "…[cut "

	// A command is kept whole up to the length that the rules analyse; other strings are only a sample.
	maxCommandBytes = 16 << 10
	maxStringBytes  = 1 << 10
	maxInputBytes   = 32 << 10
	minSecretBytes  = 8
)

// Masker hides secrets: known values, the values of telling names, and the usual shapes of keys.
type Masker struct {
	known []string
}

// NewMasker returns a masker that also hides the values of env's secret-looking variables.
func NewMasker(env map[string]string) *Masker {
	m := &Masker{}
	for name, value := range env {
		if len(value) >= minSecretBytes && IsSecretName(name) && !strings.HasPrefix(value, "/") {
			m.known = append(m.known, value)
		}
	}
	return m
}

// IsSecretName reports whether a field, header or variable of this name is likely to hold a secret.
func IsSecretName(name string) bool {
	name = strings.ToLower(name)
	for _, part := range [...]string{"secret", "passw", "passphrase", "credential", "authorization", "cookie", "apikey", "accesskey", "privatekey", "database_url"} {
		if strings.Contains(name, part) {
			return true
		}
	}
	for _, suffix := range [...]string{"token", "_key", "-key", "_pass", "_pwd", "_pat"} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// secretShapes each keep their first group and mask the rest of the match.
var secretShapes = sync.OnceValue(func() []*regexp.Regexp {
	const name = `(?:secret|passw(?:or)?d|passphrase|credentials?|token|api[_-]?key|[_-]key|_pass|_pwd)`
	const value = `(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&;,)]+)`
	return []*regexp.Regexp{
		regexp.MustCompile(`(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)`),
		regexp.MustCompile(`(?i)(\b(?:authorization|cookie)["']?\s*[:=]\s*["']?)[^\n"']+`),
		regexp.MustCompile(`(?i)(\bbearer\s+)[\w.~+/=-]{8,}`),
		regexp.MustCompile(`(://[^\s/:@]*:)[^\s/]+(@)`),
		regexp.MustCompile(`(\s(?:-u|--user)[ =]["']?[^\s:]+:)[^\s"']+`),
		regexp.MustCompile(`(?i)(` + name + `["']?[ \t]*[:=][ \t]*)` + value),
		regexp.MustCompile(`(?i)(--[\w-]*` + name + `[ \t]+)` + value),
		regexp.MustCompile(`()\b(?:[sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|npm_\w{30,}|tg_\w{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`),
	}
})

// Text masks the secrets in text.
func (m *Masker) Text(text string) string {
	if !m.suspects([]byte(text)) {
		return text
	}
	for _, secret := range m.known {
		text = strings.ReplaceAll(text, secret, masked)
	}
	for _, shape := range secretShapes() {
		text = shape.ReplaceAllString(text, "${1}"+masked+"${2}")
	}
	return text
}

// hints are pieces of which every match of secretShapes has one, by their first two letters.
var hints = sync.OnceValue(func() *[32][32][]string {
	table := new([32][32][]string)
	for hint := range strings.SplitSeq("secret,pass,credential,token,key,pwd,authorization,cookie,bearer,://,-u,sk-,sk_,rk_,rk-,ghp_,gho_,ghu_,ghs_,ghr_,github_pat,glpat,xox,akia,asia,aiza,npm_,tg_,eyj", ",") {
		table[hint[0]&31][hint[1]&31] = append(table[hint[0]&31][hint[1]&31], hint)
	}
	return table
})

// suspects spares nearly all text the cost of the regular expressions.
func (m *Masker) suspects(text []byte) bool {
	if len(text) < minSecretBytes {
		return false
	}
	table := hints()
	for i := range len(text) - 1 {
		for _, hint := range table[text[i]&31][text[i+1]&31] {
			if len(text)-i >= len(hint) && bytes.EqualFold(text[i:i+len(hint)], []byte(hint)) {
				return true
			}
		}
	}
	return slices.ContainsFunc(m.known, func(secret string) bool { return bytes.Contains(text, []byte(secret)) })
}

// AppendJSON appends a valid JSON value on one line, with its secrets masked and its bulk cut.
func (m *Masker) AppendJSON(out, value []byte) []byte {
	return m.appendValue(out, value, maxStringBytes, len(out)+maxInputBytes)
}

func (m *Masker) appendValue(out, value []byte, maxString, stop int) []byte {
	separator := value[0]
	switch value[0] {
	case '"':
		return m.appendString(out, value, maxString)
	case '{':
		for key, member := range rawjson.Members(value) {
			out, separator = append(out, separator), ','
			if len(out)+len(key) > stop {
				out = append(out, `"`+CutMark+`fields]":null`...)
				break
			}
			out = append(rawjson.AppendString(out, string(key)), ':')
			switch {
			case member[0] != 't' && member[0] != 'f' && member[0] != 'n' && IsSecretName(string(key)) && !namesVariable(member):
				out = append(out, `"`+masked+`"`...)
			case string(key) == "command":
				out = m.appendValue(out, member, maxCommandBytes, stop)
			default:
				out = m.appendValue(out, member, maxStringBytes, stop)
			}
		}
	case '[':
		for element := range rawjson.Elements(value) {
			out, separator = append(out, separator), ','
			if len(out) > stop {
				out = append(out, `"`+CutMark+`items]"`...)
				break
			}
			out = m.appendValue(out, element, maxString, stop)
		}
	default:
		return append(out, value[:min(len(value), maxString)]...)
	}
	if separator != ',' {
		out = append(out, separator)
	}
	return append(out, value[len(value)-1])
}

// namesVariable knows a value such as "Bearer ${TOKEN}", which only says where a secret is.
func namesVariable(value []byte) bool {
	text := strings.TrimPrefix(rawjson.Text(value), "Bearer ")
	return strings.HasPrefix(text, "${") && strings.HasSuffix(text, "}") && !strings.Contains(text, ":-")
}

func (m *Masker) appendString(out, quoted []byte, limit int) []byte {
	body := quoted[1 : len(quoted)-1]
	kept := body[:cutPoint(body, limit)]
	if m.suspects(kept) || !utf8.Valid(kept) {
		out = rawjson.AppendString(out, m.Text(rawjson.Text(slices.Concat(quoted[:1], kept, quoted[:1]))))
		out = out[:len(out)-1]
	} else {
		out = append(append(out, '"'), kept...)
	}
	if len(kept) < len(body) {
		out = append(strconv.AppendInt(append(out, CutMark...), int64(len(body)-len(kept)), 10), " bytes]"...)
	}
	return append(out, '"')
}

// cutPoint is the last place within limit that splits neither an escape nor a character.
func cutPoint(body []byte, limit int) int {
	if len(body) <= limit {
		return len(body)
	}
	const longestEscape = len(`\u0000`)
	if slash := bytes.LastIndexByte(body[limit-longestEscape:limit], '\\'); slash >= 0 {
		return len(bytes.TrimRight(body[:limit-longestEscape+slash], `\`))
	}
	for limit > 0 && !utf8.RuneStart(body[limit]) {
		limit--
	}
	return limit
}
