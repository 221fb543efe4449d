package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

// A word with more braces than this, or that expands to more words, is a gap.
const (
	maxBraces = 16
	maxFields = 5000
)

// expansion collects the fields of a word.
type expansion struct {
	// splits is set where bash splits unquoted values and expands patterns.
	splits bool
	fields []string
	// text is the field so far, and pattern the same with quoted characters escaped.
	text, pattern []byte
	started       bool
}

func (x *expansion) quoted(text string) {
	x.started = true
	x.text = append(x.text, text...)
	for i := 0; x.splits && i < len(text); i++ {
		if strings.IndexByte(`*?[]\`, text[i]) >= 0 {
			x.pattern = append(x.pattern, '\\')
		}
		x.pattern = append(x.pattern, text[i])
	}
}

func (x *expansion) bare(c byte) {
	x.started = true
	x.text = append(x.text, c)
	x.pattern = append(x.pattern, c)
}

// fields expands words as a command's arguments.
func (a *analyzer) fields(words []*syntax.Word) []string {
	fields := make([]string, 0, len(words))
	for _, word := range words {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && len(word.Parts) == 1 && !strings.ContainsAny(lit.Value, `\*?[{~`) {
			fields = append(fields, lit.Value)
			continue
		}
		x := expansion{splits: true, fields: fields}
		for _, word := range a.braces(word) {
			a.word(&x, word)
			a.endField(&x)
		}
		fields = x.fields
	}
	return fields
}

func (a *analyzer) braces(word *syntax.Word) (words []*syntax.Word) {
	opened := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			opened += strings.Count(lit.Value, "{")
		}
	}
	split := *word
	if opened == 0 || opened <= maxBraces && !syntax.SplitBraces(&split) {
		return []*syntax.Word{word}
	}
	unknowable := opened > maxBraces
	for i, part := range split.Parts[1:] {
		// In $a{b,c} the braces make the variable's name.
		param, _ := split.Parts[i].(*syntax.ParamExp)
		_, braced := part.(*syntax.BraceExp)
		if braced && param != nil && param.Short {
			unknowable = true
		}
	}
	for one, err := range expand.BracesSeq(nil, &split) {
		a.steps++
		a.charge(int(word.End().Offset() - word.Pos().Offset()))
		unknowable = unknowable || err != nil || len(words) == maxFields || a.steps > maxSteps
		if unknowable {
			a.text(word)
			return []*syntax.Word{{Parts: []syntax.WordPart{&syntax.Lit{Value: effect.Gaps}}}}
		}
		words = append(words, one)
	}
	return words
}

func (a *analyzer) endField(x *expansion) {
	if !x.started {
		return
	}
	text := string(x.text)
	if isPattern(x.pattern) {
		x.fields = append(x.fields, a.glob(string(x.pattern), text)...)
	} else {
		x.fields = append(x.fields, text)
	}
	x.text, x.pattern, x.started = x.text[:0], x.pattern[:0], false
}

// text expands a word where bash neither splits it nor expands patterns.
func (a *analyzer) text(word *syntax.Word) string {
	var x expansion
	if word != nil {
		a.word(&x, word)
	}
	return string(x.text)
}

// assignedText is text for a variable's value, in which ~ also counts after a colon.
func (a *analyzer) assignedText(word *syntax.Word) string {
	return strings.ReplaceAll(a.text(word), ":~", ":"+effect.Gap)
}

func (a *analyzer) word(x *expansion, word *syntax.Word) {
	for i, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text := part.Value
			if i == 0 {
				text = a.tilde(x, text, len(word.Parts) == 1)
			}
			for j := 0; j < len(text); j++ {
				if text[j] == '\\' && j+1 < len(text) {
					j++
					x.quoted(text[j : j+1])
				} else {
					x.bare(text[j])
				}
			}
		case *syntax.SglQuoted:
			x.quoted(singleQuoted(part))
		case *syntax.DblQuoted:
			x.quoted(a.doubleQuoted(part.Parts, "$`\"\\"))
		default:
			// An unset $TMPDIR leaves no word at all, unless a path goes on from it.
			if value := a.substitute(part); value == tempDir && startsWithSlash(word.Parts[i+1:]) {
				x.quoted(value)
			} else {
				a.unquoted(x, value)
			}
		}
	}
}

func startsWithSlash(parts []syntax.WordPart) bool {
	if len(parts) == 0 {
		return false
	}
	lit, ok := parts[0].(*syntax.Lit)
	return ok && strings.HasPrefix(lit.Value, "/")
}

// tilde expands a leading ~, also after NAME=, and returns the rest of text.
func (a *analyzer) tilde(x *expansion, text string, whole bool) string {
	if name, value, ok := strings.Cut(text, "="); ok && x.splits && strings.HasPrefix(value, "~") && IsName(name) {
		x.quoted(name + "=")
		text = value
	}
	prefix, _, slash := strings.Cut(text, "/")
	switch {
	case !strings.HasPrefix(prefix, "~") || !slash && !whole:
		return text
	case prefix == "~":
		x.quoted(a.value("HOME"))
	default:
		x.quoted(effect.Gap)
	}
	return text[len(prefix):]
}

// unquoted adds an expansion's value, which bash splits at white space.
func (a *analyzer) unquoted(x *expansion, value string) {
	switch {
	case !x.splits || value == digits:
		x.quoted(value)
	case hasGap(value):
		x.quoted(effect.Gaps)
	default:
		for _, c := range []byte(value) {
			if c == ' ' || c == '\t' || c == '\n' {
				a.endField(x)
			} else {
				x.bare(c)
			}
		}
	}
}

func singleQuoted(part *syntax.SglQuoted) string {
	if !part.Dollar {
		return part.Value
	}
	text, _, err := expand.Format(&expand.Config{}, strings.ReplaceAll(part.Value, "%", "%%"), []string{})
	if err != nil || strings.ContainsAny(text, "\x00\x01\x02\x03") || strings.Contains(part.Value, `\c`) || strings.Contains(part.Value, `\x{`) {
		return effect.Gap
	}
	return text
}

// doubleQuoted expands text in which a backslash escapes only the special characters.
func (a *analyzer) doubleQuoted(parts []syntax.WordPart, special string) string {
	var out []byte
	for _, part := range parts {
		lit, ok := part.(*syntax.Lit)
		if !ok {
			out = append(out, a.substitute(part)...)
			continue
		}
		for i := 0; i < len(lit.Value); i++ {
			if lit.Value[i] == '\\' && i+1 < len(lit.Value) && strings.IndexByte(special, lit.Value[i+1]) >= 0 {
				i++
			}
			out = append(out, lit.Value[i])
		}
	}
	return string(out)
}

// substitute analyses an expansion and returns what is known of its value.
func (a *analyzer) substitute(part syntax.WordPart) string {
	switch part := part.(type) {
	case *syntax.ParamExp:
		value := a.parameter(part)
		a.charge(len(value))
		if a.cost > maxCost {
			return effect.Gaps
		}
		return value
	case *syntax.ArithmExp:
		a.arithmetic(part.X)
		return digits
	case *syntax.ProcSubst:
		if len(part.Stmts) == 0 {
			return ""
		}
		a.subshell(func() { a.list(part.Stmts) })
		return "/dev/fd/63"
	case *syntax.CmdSubst:
		return a.commandOutput(part)
	case *syntax.ExtGlob:
		a.checkUnparsed(part.Pattern.Value)
	}
	return effect.Gaps
}

// checkUnparsed records text that the parser left alone, but in which bash may find a command.
func (a *analyzer) checkUnparsed(text string) {
	if strings.Contains(text, "$(") || strings.Contains(text, "`") || strings.Contains(text, "<(") || strings.Contains(text, ">(") {
		a.unknown("a command may be hidden in "+text, text)
	}
}

func (a *analyzer) commandOutput(subst *syntax.CmdSubst) string {
	if subst.TempFile || subst.ReplyVar {
		a.body(subst.Stmts) // ${ list; } runs in the current shell
		return effect.Gap
	}
	stdin := a.stdin
	a.stdin = stream{}
	reread := a.backquoted(subst)
	if !reread {
		a.subshell(func() { a.list(subst.Stmts) })
	}
	a.stdin = stdin
	if len(subst.Stmts) == 1 && !reread {
		if out := a.output(subst.Stmts[0]); out.known {
			if out.text == effect.Gap {
				a.tainted = true
			}
			return strings.TrimRight(out.text, "\n")
		}
	}
	a.tainted = true
	return effect.Gap
}

func (a *analyzer) parameter(p *syntax.ParamExp) string {
	if p.Param == nil {
		a.unknown("it uses an expansion that is not followed", a.written(p))
		return effect.Gaps
	}
	name := p.Param.Value
	value := a.value(name)
	many := a.subscript(p.Index) || name == "@" || p.Names != 0
	isIndirect := p.Excl && !many
	expandsAsPrompt := p.Exp != nil && p.Exp.Op == syntax.OtherParamOps && p.Exp.Word.Lit() == "P"
	if isIndirect || expandsAsPrompt {
		a.unknown(a.written(p)+" can run a command held in a variable", value)
	}
	var operands []*syntax.Word
	switch {
	case p.Slice != nil:
		a.arithmetic(p.Slice.Offset, p.Slice.Length)
	case p.Repl != nil:
		operands = []*syntax.Word{p.Repl.Orig, p.Repl.With}
	case p.Exp != nil:
		operands = []*syntax.Word{p.Exp.Word}
	}
	for _, word := range operands {
		before := a.state
		// Single quotes do not always quote in here.
		a.checkUnparsed(a.text(word))
		a.state = merge(before, a.state)
	}
	if p.Exp != nil && (p.Exp.Op == syntax.AssignUnset || p.Exp.Op == syntax.AssignUnsetOrNull) {
		a.assign(name, effect.Gap)
	}
	switch {
	case p.Length:
		return digits
	case many || p.Exp != nil && strings.Contains(a.written(p), "@"):
		return effect.Gaps
	case p.Excl, p.Slice != nil, operands != nil, p.Index != nil && value != digits:
		a.tainted = true
		return effect.Gap
	}
	return value
}

// subscript analyses an array's index, and reports whether it means every element.
func (a *analyzer) subscript(index syntax.ArithmExpr) bool {
	if word, ok := index.(*syntax.Word); ok && (word.Lit() == "@" || word.Lit() == "*") {
		return true
	}
	a.arithmetic(index)
	return false
}
