package cmdline

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/tool/effect"
)

// embeddedScript looks in a sed or awk program for commands that reach beyond its input and output.
func (a *analyzer) embeddedScript(c *effect.Command, p *program, line commandLine) {
	scripts := line.values("-e --expression --source")
	if !line.has(p.noSkip) && len(line.operands) > 0 {
		scripts = line.operands[:1]
	}
	script := strings.ReplaceAll(strings.Join(scripts, "\n"), digits, "1")
	switch {
	case p.grammar == awkGrammar && line.has("-i --include"):
		// The usual library is inplace, which rewrites the input.
		a.mayRunUnseen(c, "the awk program loads a library")
	case line.has("-f --file") || hasGap(script) || len(scripts) == 0:
		a.needsRule(c)
	case p.grammar == sedGrammar:
		a.sed(c, script)
	case awkRuns().MatchString(awkCode(script)):
		a.mayRunUnseen(c, "the awk program starts commands")
	case slices.ContainsFunc(awkBlocks(awkCode(script)), awkOpens().MatchString):
		a.needsRule(c)
		a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, effect.Gap)
	}
}

// awkCode empties a program's opening pattern and its strings. It stops at any other slash or
// comment, after which only a parser could tell where a string begins.
func awkCode(script string) string {
	var code strings.Builder
	script = script[len(awkPattern().FindString(script)):]
	for {
		i := strings.IndexAny(script, `"/#`)
		if i < 0 || script[i] != '"' {
			return code.String() + script
		}
		rest, closed := skipDelimited(script[i+1:], '"', false)
		if !closed {
			return code.String() + script
		}
		code.WriteString(script[:i] + `""`)
		script = rest
	}
}

// awkBlocks splits code where no statement can go on, unless a brace may be part of a pattern or a comment.
func awkBlocks(code string) []string {
	if strings.ContainsAny(code, "/#") {
		return []string{code}
	}
	return strings.Split(code, "}")
}

var (
	awkPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*/(?:\\.|[^/\\\[\n])*/`) })
	awkRuns    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)system|@|\|&|\|[\s\\]*getline|print.*[^|]\|[^|]`)
	})
	awkOpens = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)getline|ARGV|ENVIRON|SYMTAB|print.*>`) })
)

// sed follows a sed script's commands.
func (a *analyzer) sed(c *effect.Command, script string) {
	for ok := true; ok; {
		script = strings.TrimLeft(script, " \t\n;{}!,$~+0123456789IM")
		if script == "" {
			return
		}
		command, rest := script[0], script[1:]
		argument, nextLine, _ := strings.Cut(rest, "\n")
		switch command {
		case '/':
			script, ok = skipDelimited(rest, '/', true)
		case '\\':
			ok = rest != ""
			if ok {
				script, ok = skipDelimited(rest[1:], rest[0], true)
			}
		case 's', 'y':
			ok = rest != ""
			if ok {
				script, ok = skipDelimited(rest[1:], rest[0], command == 's')
			}
			if ok {
				script, ok = skipDelimited(script, rest[0], false)
				script = strings.TrimLeft(script, "gpiImM0123456789 \t")
			}
		case 'a', 'i', 'c':
			script = nextLine
			for endsInEscape(argument) {
				argument, script, _ = strings.Cut(script, "\n")
			}
		case '#':
			script = nextLine
		case ':', 'b', 't', 'T':
			rest = strings.TrimLeft(rest, " \t")
			script = rest[strings.IndexAny(rest+";", "; \t\n"):]
		case 'r', 'R':
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, strings.TrimSpace(argument))
			script = nextLine
		case 'w', 'W':
			a.needsRule(c)
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, strings.TrimSpace(argument))
			script = nextLine
		default:
			script, ok = rest, strings.IndexByte("pPdDnNgGhHxlqQzF=", command) >= 0
		}
	}
	a.mayRunUnseen(c, "the sed script starts commands, or cannot be followed")
}

// skipDelimited returns what follows the next delimiter. In a regular expression, one in brackets does not count.
func skipDelimited(text string, delimiter byte, isRegexp bool) (string, bool) {
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == delimiter:
			return text[i+1:], true
		case text[i] == '\\':
			i++
		case text[i] == '[' && isRegexp:
			i += len(bracketExpression().FindString(text[i:]))
			if i == 0 || text[i-1] != ']' {
				return "", false
			}
			i--
		}
	}
	return "", false
}

var bracketExpression = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\[\^?\]?(?:\[:\w+:\]|[^\]\[]|\[[^:.=\]])*\[?\]`) })

// archive analyses tar, whose first argument is options even without a dash.
func (a *analyzer) archive(c *effect.Command, p *program, args []string) {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") && !hasGap(args[0]) {
		// The f goes last, where it takes the next word as its value.
		cluster := "-" + strings.Replace(args[0], "f", "", 1) + strings.Repeat("f", strings.Count(args[0], "f"))
		args = append([]string{cluster}, args[1:]...)
	}
	line := p.parse(args)
	file, _ := line.value("-f --file")
	e := effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}
	creates := line.has("-c -r -u --create --append --update")
	if creates {
		e.Kind = effect.Write
	}
	a.touch(e, option{value: file}.file())
	folders := line.values("-C --directory")
	for _, folder := range append(folders, ".") {
		for _, name := range line.operands {
			if !path.IsAbs(name) {
				name = folder + "/" + name
			}
			if creates {
				a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c, Tree: true}, name)
			}
		}
		if line.has("-x --extract") {
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, folder)
		}
		// A single -C ahead of all names leaves none that counts from the current folder.
		comesFirst := len(line.operands) > 0 && slices.Index(args, folder) < slices.Index(args, line.operands[0])
		if comesFirst && len(folders) == 1 {
			break
		}
	}
}

func (a *analyzer) dd(c *effect.Command, args []string) {
	for _, arg := range args {
		switch key, name, _ := strings.Cut(arg, "="); {
		case key == "if":
			a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, name)
		case key == "of":
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, name)
		case hasGap(key):
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, effect.Gap)
		}
	}
}
