package skill

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

var (
	// inlineCommand matches a fence tagged !, or !`command` where a word could start.
	inlineCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("(?m)^[ \t]*(```![ \t]*\n((?s:.*?))\n[ \t]*```)[ \t]*$|(?:^|\\s)(!`([^`\n]+)`)")
	})
	placeholder = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\\?\$(?:(ARGUMENTS\[\d+\]|\w+)|\{(\w+)\})`)
	})
	argumentWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"((?:\\"|[^"])*)"|'([^']*)'|(\S+)`) })
)

// part is a piece of a skill's body: text, and then a command if there is one.
type part struct{ text, command string }

// parts splits the body before anything is filled in, so that no argument or output can become a command.
func (s *skill) parts() (parts []part) {
	done := 0
	for _, match := range inlineCommand().FindAllStringSubmatchIndex(s.body, -1) {
		// Each form of command has two groups: all of it, and the command inside. Only one form has matched.
		groups := match[2:6]
		if groups[0] < 0 {
			groups = match[6:10]
		}
		parts = append(parts, part{s.body[done:groups[0]], strings.TrimSpace(s.body[groups[2]:groups[3]])})
		done = groups[1]
	}
	return append(parts, part{text: s.body[done:]})
}

func (s *skill) commands() (commands []string) {
	for _, p := range s.parts() {
		if p.command != "" && !slices.Contains(commands, p.command) {
			commands = append(commands, p.command)
		}
	}
	return commands
}

// values are what a skill's placeholders stand for.
type values struct {
	all   string
	words []string
	// names are those that the skill gives to the words, and variables those such as CLAUDE_SKILL_DIR.
	names     []string
	variables map[string]string
	// used is set once an argument has been filled in.
	used bool
}

func newValues(args string, names []string, variables map[string]string) *values {
	v := &values{all: strings.TrimSpace(args), names: names, variables: variables}
	for _, match := range argumentWord().FindAllStringSubmatch(args, -1) {
		v.words = append(v.words, strings.ReplaceAll(match[1], `\"`, `"`)+match[2]+match[3])
	}
	return v
}

// lookUp returns a placeholder's value. A number beyond the arguments is no placeholder, so that "$5" stays a price.
func (v *values) lookUp(name string) (string, bool) {
	if value, ok := v.variables[name]; ok {
		return value, true
	}
	if name == "ARGUMENTS" {
		v.used = true
		return v.all, true
	}
	index, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "ARGUMENTS["), "]"))
	if err != nil {
		index = slices.Index(v.names, name)
	}
	switch {
	case index < 0:
		return "", false
	case index >= len(v.words):
		return "", !isNumber(name)
	}
	v.used = true
	return v.words[index], true
}

func isNumber(name string) bool { return strings.Trim(name, "0123456789") == "" }

// fillText fills in prose. A backslash keeps a placeholder as it is.
func (v *values) fillText(text string) string {
	return placeholder().ReplaceAllStringFunc(text, func(written string) string {
		unescaped, isEscaped := strings.CutPrefix(written, `\`)
		lookUp := v.lookUp
		if isEscaped {
			lookUp = new(*v).lookUp // a copy, since this is no use of an argument
		}
		switch value, ok := lookUp(strings.Trim(unescaped, "${}")); {
		case !ok:
			return written
		case isEscaped:
			return unescaped
		default:
			return value
		}
	})
}

// fillCommand fills in a shell command where the shell would expand a variable, quoting each value for its place.
func (v *values) fillCommand(command string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return "", err
	}
	type edit struct {
		start, end int
		text       string
	}
	var edits []edit
	var ancestors []syntax.Node
	variableEnd := -1 // a bare value there would lengthen the variable's name
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			ancestors = ancestors[:len(ancestors)-1]
			return true
		}
		if param, ok := node.(*syntax.ParamExp); ok && param.Param != nil && err == nil {
			start, end := int(param.Pos().Offset()), int(param.End().Offset())
			name, length := nameAt(command, param)
			value, known := v.lookUp(name)
			hasDefault := param.Exp != nil && (param.Exp.Op == syntax.DefaultUnset || param.Exp.Op == syntax.DefaultUnsetOrNull)
			switch {
			case !known && !isNumber(name):
				variableEnd = end
			case value == "" && length == 0:
				// Bash would find its own name in $0, so the expansion is given a name that is not set.
				at := int(param.Param.Pos().Offset())
				edits = append(edits, edit{at, at + len(name), "NO_ARGUMENT"})
			case length == 0 && !hasDefault:
				err = fmt.Errorf("%s is not supported; assign $%s to a variable first", command[start:end], name)
			default:
				words := []string{value}
				if name == "ARGUMENTS" {
					words = v.words
				}
				value, err = quoteFor(ancestors, value, words, start == variableEnd)
				edits = append(edits, edit{start, max(end, start+length), value})
				return false
			}
		}
		ancestors = append(ancestors, node)
		return true
	})
	slices.SortFunc(edits, func(a, b edit) int { return b.start - a.start })
	for _, e := range edits {
		command = command[:e.start] + e.text + command[e.end:]
	}
	return command, err
}

// nameAt returns the name of an expansion, and its length if it is a plain placeholder.
func nameAt(command string, param *syntax.ParamExp) (name string, length int) {
	rest := command[param.Pos().Offset():]
	if match := placeholder().FindStringSubmatch(rest); match != nil && strings.HasPrefix(rest, match[0]) {
		return match[1] + match[2], len(match[0])
	}
	return param.Param.Value, 0
}

// quoteFor spells a value so that it is only ever text at the place inside ancestors. Outside quotes, it becomes the given words.
func quoteFor(ancestors []syntax.Node, value string, words []string, followsVariable bool) (string, error) {
	_, inQuotes := ancestors[len(ancestors)-1].(*syntax.DblQuoted)
	if !strings.ContainsFunc(value, isSpecial) && !followsVariable {
		return value, nil
	}
	if inQuotes {
		ancestors, words = ancestors[:len(ancestors)-1], []string{value}
	}
	switch ancestors[len(ancestors)-2].(type) { // what holds the word
	case *syntax.CallExpr, *syntax.WordIter:
	case *syntax.Assign:
		words = []string{value}
	default:
		return "", errNotText(value)
	}
	if slices.ContainsFunc(ancestors, readsAsCode) {
		return "", errNotText(value)
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	if inQuotes {
		return `"` + quoted[0] + `"`, nil
	}
	return strings.Join(quoted, " "), nil
}

func errNotText(value string) error {
	return fmt.Errorf("the shell would read %.80q as code there; only letters, digits and ._-/:@ can be passed", value)
}

func isSpecial(c rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@", c)
}

// readsAsCode reports whether what is inside a node is parsed once more, so that quoting it once is not enough.
func readsAsCode(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.CmdSubst:
		return node.Backquotes
	case *syntax.CallExpr:
		isShell := false
		for _, word := range node.Args {
			text := word.Lit()
			isDashC := isShell && strings.HasPrefix(text, "-") && strings.HasSuffix(text, "c")
			if isDashC || slices.Contains([]string{"eval", "trap", "ssh"}, text) {
				return true
			}
			isShell = isShell || slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, path.Base(text))
		}
	}
	return false
}
