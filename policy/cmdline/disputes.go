package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file covers the corners in which the parser and bash read a script
// differently, each of which could hide a command.

const disputed = "bash may read it differently than it seems: "

// settle returns text in a form on which both agree, and records what cannot be put so.
func (a *analyzer) settle(text string) string {
	if strings.Contains(text, "\r") {
		a.unknown(disputed+"it holds a carriage return", text)
	}
	if (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1 {
		a.unknown(disputed+"it ends in a backslash", text)
	}
	if !strings.Contains(text, "\\\n") {
		return text
	}
	for _, opener := range []string{"$", "$(", "${", "<", ">", "(", "`", `\\`} {
		if strings.Contains(text, opener+"\\\n") {
			a.unknown(disputed+"a line is continued inside an operator or an escape", text)
		}
	}
	// To bash, a backslash does not continue a comment. Mending one can uncover the next.
	for strings.Contains(text, "#") && a.steps <= maxSteps {
		at := continuedComment(text)
		if at < 0 {
			break
		}
		text, a.steps = text[:at]+" "+text[at+1:], a.steps+maxSteps/100
	}
	return text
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
			if end := start + len(line) - 1; ended && strings.HasSuffix(line, `\`) && (at < 0 || end < at) {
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
		early = early || ok && (rest == "" || strings.Contains(rest, ")"))
	}
	if early {
		a.unknown(disputed+"a here-document may end early", body)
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
		a.unknown(disputed+"backquotes end at the next backquote, even a quoted one", text)
	}
	escapes := []string{`\\`, `\`, "\\`", "`", `\$`, "$"}
	a.subshell(func() { a.script(strings.NewReplacer(escapes...).Replace(text)) })
	// Inside double quotes, \" is an escape too.
	if strings.Contains(text, `\"`) {
		a.subshell(func() { a.script(strings.NewReplacer(append(escapes, `\"`, `"`)...).Replace(text)) })
	}
	return true
}
