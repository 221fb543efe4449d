package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file covers the corners in which the parser and bash read a script
// differently, each of which could hide a command.

const ambiguous = "bash may read it differently than it seems: "

// disambiguate rewrites text so that both read it alike. Where it cannot, it records an unknown effect.
func (a *analyzer) disambiguate(text string) string {
	if strings.Contains(text, "\r") {
		a.unknown(ambiguous+"it holds a carriage return", text)
	}
	if endsInEscape(text) {
		a.unknown(ambiguous+"it ends in a backslash", text)
	}
	if !strings.Contains(text, "\\\n") {
		return text
	}
	for _, opener := range []string{"$", "$(", "${", "<", ">", "(", "`", `\\`} {
		if strings.Contains(text, opener+"\\\n") {
			a.unknown(ambiguous+"a line is continued inside an operator or an escape", text)
		}
	}
	// To bash, a backslash does not continue a comment. Mending one can uncover the next.
	for strings.Contains(text, "#") && a.steps <= maxSteps {
		at := continuedComment(text)
		if at < 0 {
			break
		}
		text = text[:at] + " " + text[at+1:]
		a.steps += maxSteps / 100
	}
	return text
}

// endsInEscape reports whether text ends in a backslash that is not itself escaped.
func endsInEscape(text string) bool {
	backslashes := len(text) - len(strings.TrimRight(text, `\`))
	return backslashes%2 == 1
}

// continuedComment returns the offset of the first backslash that ends a comment, or -1.
func continuedComment(text string) int {
	at := -1
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return at
	}
	for node := range syntax.Preorder(file) {
		if comment, ok := node.(*syntax.Comment); ok {
			start := min(int(comment.Hash.Offset()), len(text))
			line, _, ended := strings.Cut(text[start:], "\n")
			end := start + len(line) - 1
			isContinued := ended && strings.HasSuffix(line, `\`)
			if isContinued && (at < 0 || end < at) {
				at = end
			}
		}
	}
	return at
}

// checkDelimiter records a here-document that bash may end at an earlier line.
func (a *analyzer) checkDelimiter(r *syntax.Redirect, body string) {
	delimiter := strings.Trim(strings.TrimPrefix(a.written(r.Word), `\`), `'"`)
	early := strings.ContainsAny(delimiter, "\\$`\n")
	delimiter = strings.NewReplacer(`'`, "", `"`, "").Replace(delimiter)
	for line := range strings.SplitSeq(body, "\n") {
		rest, ok := strings.CutPrefix(line, delimiter)
		if ok && (rest == "" || strings.Contains(rest, ")")) {
			early = true
		}
	}
	if early {
		a.unknown(ambiguous+"a here-document may end early", body)
	}
}

// backquoted analyses `commands` as bash reads them, if the parser may not have, and reports whether it did.
func (a *analyzer) backquoted(subst *syntax.CmdSubst) bool {
	text := a.written(subst)
	if !subst.Backquotes || len(text) < 2 || !strings.ContainsAny(text[1:len(text)-1], "\\`#") {
		return false
	}
	text = text[1 : len(text)-1]
	if strings.Contains(strings.NewReplacer(`\\`, "", "\\`", "").Replace(text), "`") {
		a.unknown(ambiguous+"backquotes end at the next backquote, even a quoted one", text)
	}
	escapes := []string{`\\`, `\`, "\\`", "`", `\$`, "$"}
	a.subshell(func() { a.script(strings.NewReplacer(escapes...).Replace(text)) })
	// Inside double quotes, \" is an escape too.
	if strings.Contains(text, `\"`) {
		a.subshell(func() { a.script(strings.NewReplacer(append(escapes, `\"`, `"`)...).Replace(text)) })
	}
	return true
}
