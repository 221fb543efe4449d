package pattern

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Assertions that regexp/syntax lacks travel as empty groups with these numbers.
const (
	noWordBefore = iota + 1
	noWordAfter
)

// translator rewrites ripgrep's syntax as Go's. Whatever Go cannot spell becomes
// a capturing group, to be swapped after parsing for the node in holes.
type translator struct {
	rest      string
	out       []byte
	holes     []*syntax.Regexp
	multiline bool
	flags     flags
	outer     []flags // of the groups that are open
}

type flags struct{ ignoreCase, verbose, ascii bool }

func parse(expression string, options Options) (*syntax.Regexp, error) {
	t := &translator{rest: expression, multiline: options.Multiline, flags: flags{ignoreCase: options.IgnoreCase}}
	for t.skipBlanks(); t.rest != ""; t.skipBlanks() {
		if err := t.translateOne(); err != nil {
			return nil, withoutTranslation(err)
		}
	}
	mode := syntax.Perl &^ syntax.OneLine
	if options.IgnoreCase {
		mode |= syntax.FoldCase
	}
	if options.Multiline {
		mode |= syntax.DotNL
	}
	tree, err := syntax.Parse(string(t.out), mode)
	if err != nil {
		return nil, withoutTranslation(err)
	}
	return t.fill(tree), nil
}

// withoutTranslation words a parser's error without quoting the translated pattern, which the model never wrote.
func withoutTranslation(err error) error {
	bad, ok := errors.AsType[*syntax.Error](err)
	switch {
	case !ok:
		return err
	case len(bad.Expr) > 20 || strings.Contains(bad.Expr, "("):
		return fmt.Errorf("%s; put a backslash before a character such as ( to match it literally", bad.Code)
	}
	return fmt.Errorf("%s: %s", bad.Code, bad.Expr)
}

func (t *translator) fill(re *syntax.Regexp) *syntax.Regexp {
	if re.Op == syntax.OpCapture {
		return t.holes[re.Cap-1]
	}
	for i, sub := range re.Sub {
		re.Sub[i] = t.fill(sub)
	}
	return re
}

func (t *translator) emit(text string) { t.out = append(t.out, text...) }

func (t *translator) emitHole(node *syntax.Regexp) {
	t.holes = append(t.holes, node)
	t.emit("(x)")
}

func (t *translator) emitSet(set runeSet) {
	t.emitHole(&syntax.Regexp{Op: syntax.OpCharClass, Rune: set})
}

func (t *translator) emitRune(r rune) {
	if r == '\n' && t.multiline {
		t.emit(`(?:\r?\n)`)
	} else {
		t.out = fmt.Appendf(t.out, `\x{%x}`, r)
	}
}

// take consumes the first of the prefixes that comes next.
func (t *translator) take(prefixes ...string) bool {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(t.rest, prefix); ok {
			t.rest = rest
			return true
		}
	}
	return false
}

func (t *translator) takeRune() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) skipBlanks() {
	for t.flags.verbose {
		t.rest = strings.TrimLeftFunc(t.rest, unicode.IsSpace)
		if !t.take("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

func (t *translator) translateOne() error {
	switch {
	case t.take("(?=", "(?!", "(?<=", "(?<!"):
		return errors.New("look-ahead and look-behind are not supported")
	case len(t.rest) > 2 && strings.HasPrefix(t.rest, "{,") && unicode.IsDigit(rune(t.rest[2])):
		// Taken as text, it would find nothing and seem to be an answer.
		return errors.New(`a repeat needs its least count, as in {0,2}; write \{ for a literal brace`)
	case t.take("(?P<", "(?<"):
		_, t.rest, _ = strings.Cut(t.rest, ">")
		t.open("")
	case t.take("(?"):
		return t.translateFlags()
	case t.take("("):
		t.open("")
	case t.take(")"):
		if last := len(t.outer) - 1; last >= 0 {
			t.flags, t.outer = t.outer[last], t.outer[:last]
		}
		t.emit(")")
	case t.take("["):
		set, err := t.bracket(0)
		t.emitSet(set)
		return err
	case t.take(`\<`, `\b{start}`):
		t.emitWordEdge(`\b`, noWordBefore)
	case t.take(`\>`, `\b{end}`):
		t.emitWordEdge(`\b`, noWordAfter)
	case t.take(`\b{start-half}`):
		t.emitWordEdge("", noWordBefore)
	case t.take(`\b{end-half}`):
		t.emitWordEdge("", noWordAfter)
	case len(t.rest) > 1 && t.rest[0] == '\\' && strings.ContainsAny(t.rest[1:2], "bBAz"):
		t.emit(t.rest[:2])
		t.rest = t.rest[2:]
	case t.take(`\`):
		r, set, err := t.escape()
		if set != nil {
			t.emitSet(set)
		} else {
			t.emitRune(r)
		}
		return err
	case t.take("\n"):
		t.emitRune('\n')
	default:
		t.emit(string(t.takeRune()))
	}
	return nil
}

func (t *translator) open(flags string) {
	t.outer = append(t.outer, t.flags)
	t.emit("(?" + flags + ":")
}

func (t *translator) emitWordEdge(boundary string, side int) {
	t.emit("(?:" + boundary)
	t.emitHole(&syntax.Regexp{Op: syntax.OpCapture, Cap: side, Sub: []*syntax.Regexp{{Op: syntax.OpEmptyMatch}}})
	t.emit(")")
}

func (t *translator) translateFlags() error {
	next, on, kept := t.flags, true, ""
	for {
		switch letter := t.takeRune(); letter {
		case 'x':
			next.verbose = on
		case 'u':
			next.ascii = !on
		case 'R': // CRLF always ends a line
		case 'i', 'm', 's', 'U', '-':
			kept += string(letter)
			on = on && letter != '-'
			if letter == 'i' {
				next.ignoreCase = on
			}
		case ':', ')':
			kept = strings.TrimSuffix(kept, "-")
			if letter == ':' {
				t.open(kept)
			} else if kept != "" {
				t.emit("(?" + kept + ")")
			}
			t.flags = next
			return nil
		default:
			return errors.New("after (? must come flags among i, m, s, U, u, x and R, then : or )")
		}
	}
}

// escape reads what follows a backslash: one character, or a set of them.
func (t *translator) escape() (rune, runeSet, error) {
	if t.rest == "" {
		return 0, nil, errors.New("it ends in a backslash")
	}
	letter := t.takeRune()
	switch letter {
	case 'd', 's', 'w', 'p', 'D', 'S', 'W', 'P':
		set, err := t.namedSet(unicode.ToLower(letter))
		if unicode.IsUpper(letter) {
			set = set.negate()
		}
		return 0, set, err
	case 'x':
		return t.codePoint(2)
	case 'u':
		return t.codePoint(4)
	case 'U':
		return t.codePoint(8)
	}
	switch i := strings.IndexRune("aftnrv", letter); {
	case i >= 0:
		return rune("\a\f\t\n\r\v"[i]), nil, nil
	case unicode.IsDigit(letter):
		return 0, nil, errors.New("backreferences are not supported")
	case unicode.IsLetter(letter):
		return 0, nil, fmt.Errorf(`\%c is not a known escape`, letter)
	}
	return letter, nil, nil
}

func (t *translator) codePoint(digits int) (rune, runeSet, error) {
	hex := t.argument(digits)
	value, err := strconv.ParseUint(hex, 16, 31)
	if err != nil || !utf8.ValidRune(rune(value)) {
		return 0, nil, fmt.Errorf("%.20q is not a character's number in hexadecimal", hex)
	}
	return rune(value), nil, nil
}

// argument takes what stands in braces, or else the given number of bytes.
func (t *translator) argument(length int) string {
	if inside, rest, ok := strings.Cut(t.rest, "}"); ok && strings.HasPrefix(inside, "{") {
		t.rest = rest
		return inside[1:]
	}
	text := t.rest[:min(length, len(t.rest))]
	t.rest = t.rest[len(text):]
	return text
}
