package secret

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// Patterns is a set of ways to recognise a secret whose value is not known.
type Patterns uint8

const (
	// Keys are private keys, and the tokens of well-known services, which have a shape of their own.
	Keys Patterns = 1 << iota
	// Labelled are values that the text around them calls secret, as in password=x or a JSON field of that name.
	Labelled

	// NoPatterns leaves only the known values to be found.
	NoPatterns Patterns = 0
	// AllPatterns is for text that is only shown, where masking too much does little harm.
	AllPatterns = Keys | Labelled
)

// pattern is a regular expression whose one group is the secret.
type pattern struct {
	kind Patterns
	// hints are pieces of text, apart by spaces. Every match holds one of them, in some letter case.
	hints      string
	expression func() *regexp.Regexp
}

func newPattern(kind Patterns, hints, expression string) pattern {
	return pattern{kind, hints, sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })}
}

const (
	label      = `(?:secret|passw(?:or)?d|passphrase|credentials?|token|api[_-]?key|[_-]key|_pass|_pwd)`
	labelHints = "secret pass credential token key pwd"
	shellWord  = `("[^"\n]*"|'[^'\n]*'|[^\s"'&;,)]+)`

	token = `\b([sr]k[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|` +
		`A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|npm_\w{30,}|tg_\w{20,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`
	tokenHints = "sk- sk_ rk- rk_ ghp_ gho_ ghu_ ghs_ ghr_ github_pat glpat xox akia asia aiza npm_ tg_ eyj"
)

var patterns = [...]pattern{
	newPattern(Keys, "private", `(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?(?:-----END [A-Z ]*PRIVATE KEY-----|$))`),
	newPattern(Keys, tokenHints, token),
	newPattern(Labelled, "authorization cookie", `(?i)\b(?:authorization|cookie)["']?\s*[:=]\s*["']?([^\n"']+)`),
	newPattern(Labelled, "bearer", `(?i)\bbearer\s+([\w.~+/=-]{8,})`),
	newPattern(Labelled, "://", `://[^\s/:@]*:([^\s/]+)@`),
	newPattern(Labelled, "-u", `\s(?:-u|--user)[ =]["']?[^\s:]+:([^\s"']+)`),
	newPattern(Labelled, labelHints, `(?i)`+label+`["']?[ \t]*[:=][ \t]*`+shellWord),
	newPattern(Labelled, labelHints, `(?i)--[\w-]*`+label+`[ \t]+`+shellWord),
}

// patternSet has the bit 1<<i for patterns[i].
type patternSet uint32

type hint struct {
	text    []byte
	kind    Patterns
	pattern patternSet
}

// hintsByStart files each hint under the low five bits of its first two bytes, which letter case does not change.
var hintsByStart = sync.OnceValue(func() *[32][32][]hint {
	table := new([32][32][]hint)
	for i, p := range patterns {
		for text := range strings.FieldsSeq(p.hints) {
			bucket := &table[text[0]&31][text[1]&31]
			*bucket = append(*bucket, hint{text: []byte(text), kind: p.kind, pattern: 1 << i})
		}
	}
	return table
})

// hinted returns the patterns that may match text. This one pass spares nearly all text the regular expressions.
func (p Patterns) hinted(text []byte) (found patternSet) {
	if p == NoPatterns {
		return 0
	}
	table := hintsByStart()
	for i := range len(text) - 1 {
		for _, h := range table[text[i]&31][text[i+1]&31] {
			end := i + len(h.text)
			if p&h.kind != 0 && end <= len(text) && bytes.EqualFold(text[i:end], h.text) {
				found |= h.pattern
			}
		}
	}
	return found
}

func (p Patterns) find(text []byte) []Span {
	var spans []Span
	hinted := p.hinted(text)
	for i := range patterns {
		if hinted&(1<<i) == 0 {
			continue
		}
		for _, match := range patterns[i].expression().FindAllSubmatchIndex(text, -1) {
			spans = append(spans, Span{match[2], match[3]})
		}
	}
	return spans
}
