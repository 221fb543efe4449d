package cmdline

import (
	"path"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// commandOptions are what programs that the table lacks usually call an option that takes a command.
const commandOptions = "-- -c -x -exec --exec --execute --command --cmd --run --eval --shell"

// IsInline reports whether an effect is text, such as a Python program, that a command runs and that
// is not followed. The text is the effect's Name. Only the rules for commands that it names apply to it.
func IsInline(e *effect.Effect) bool { return e.How == effect.AsCode }

// InlineWords splits such text into the words that could be a command's. It does not split at dots or dashes.
func InlineWords(text string) []string {
	text = strings.NewReplacer(`\n`, " ", `\t`, " ", `\r`, " ").Replace(text)
	return strings.FieldsFunc(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune("'\"`\\()[]{}<>,;:|&=!#%*?", c) })
}

// inline records words that c may run. Where the code itself is not known, the text is a gap.
func (a *analyzer) inline(c *effect.Command, code string, words []string) {
	text := strings.Join(words, " ")
	isOnlyGaps := hasGap(code) && strings.Trim(code, effect.Gap+"\x01\x02 \n") == ""
	if isOnlyGaps && notNumeric(code) {
		text = effect.Gap
	}
	a.charge(len(text))
	if text != "" {
		a.effects = append(a.effects, effect.Effect{Kind: effect.Unknown, How: effect.AsCode, Command: c, Name: text, Why: "the code or command that it is given may start one that the rule names"})
	}
}

// inlineCode records the code that an interpreter or a launcher gets in its arguments or on its input.
func (a *analyzer) inlineCode(c *effect.Command, p *program, line commandLine, args []string) {
	words := slices.Clone(args)
	if a.stdin.known {
		words = append(words, a.stdin.text)
	}
	code, given := line.value(p.code)
	runsFile := len(line.operands) > 0 && !listed("- /dev/stdin", line.operands[0])
	switch {
	case p.code == always:
		a.noteInput(c)
		if len(args) > 0 {
			code = args[len(args)-1]
		}
		if len(line.operands) < 2 {
			code = "" // it is only the host, the image or the file
		}
		a.inline(c, code, words)
		isLauncher := !p.interprets && p.grammar == plainGrammar && p.operands != changed
		isSubcommand := p != lookup(ProgramName(c.Argv[0]))
		if isLauncher && !isSubcommand {
			a.afterDashes(c)
		}
	case given:
		if code == "" && len(line.operands) > 0 {
			code = line.operands[0]
		}
		a.inline(c, code, append(words, code))
	case p.interprets && !line.has("-m") && !runsFile:
		a.noteInput(c)
		if a.stdin.known {
			a.inline(c, a.stdin.text, words)
		} else if a.piped() {
			a.inline(c, effect.Gap, nil)
		}
	}
}

// noteInput marks a command that may run its input, if a pipe or a redirect gives it any.
func (a *analyzer) noteInput(c *effect.Command) {
	followsPipe := a.after != nil && a.after.Op == "|"
	if a.stdin.known || a.stdin.isFile || followsPipe {
		markRunsInput(c)
	}
}

// markRunsInput also marks the commands that start c, since a rule for one of them covers it.
func markRunsInput(c *effect.Command) {
	for ; c != nil; c = c.Via {
		c.RunsInput = true
	}
}

// unlisted analyses a program that the table lacks.
func (a *analyzer) unlisted(c *effect.Command) {
	a.mention(c, c.Argv[1:])
	a.afterDashes(c)
	// Such a program may be an interpreter, as psql is. One with subcommands gets a rule that is plainly wide.
	if SubcommandLength(c.Argv) == 0 && !strings.Contains(c.Argv[0], "/") {
		a.noteInput(c)
	}
	takesCommand := func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return listed(commandOptions, name)
	}
	if i := slices.IndexFunc(c.Argv, takesCommand); i > 0 {
		a.inline(c, "", c.Argv[i:])
	}
}

// afterDashes analyses a known command that follows "--", which is where many wrappers take theirs.
func (a *analyzer) afterDashes(c *effect.Command) {
	if i := slices.Index(c.Argv, "--") + 1; i > 0 && i < len(c.Argv) && isInTable(c.Argv[i]) {
		a.start(c, nil, c.Argv[i:])
	}
}

func (a *analyzer) python(c *effect.Command, line commandLine) {
	switch module, ok := line.value("-m"); {
	case !ok:
		a.mention(c, line.operands)
	case module == "":
		a.start(c, nil, line.operands)
	default:
		a.start(c, nil, append([]string{module}, line.operands...))
	}
}

// isSearchPath reports whether NAME=value tells an interpreter where to look for modules.
func isSearchPath(pair string) bool {
	return strings.HasPrefix(pair, "PYTHONPATH=") || strings.HasPrefix(pair, "NODE_PATH=")
}

// LoadsOwnCode reports whether NAME=value is a search path inside the project, set for a command that runs the
// project's code anyway. On any other command it would let a narrow rule run whatever the project holds.
func LoadsOwnCode(argv []string, pair, root string) bool {
	if root == "" || !isSearchPath(pair) {
		return false
	}
	_, folders, _ := strings.Cut(pair, "=")
	for folder := range strings.SplitSeq(folders, ":") {
		if !isInProject(root, folder) {
			return false
		}
	}
	return runsProjectCode(argv, root)
}

func runsProjectCode(argv []string, root string) bool {
	name, args := unversioned(ProgramName(argv[0])), argv[1:]
	switch {
	case listed("pytest tox nox make jest vitest mocha", name):
		return true
	case len(args) == 0:
		return false
	case listed("python python3 node", name):
		return isInProject(root, args[0])
	}
	return listed("npm pnpm yarn uv poetry pipenv pdm", name) && listed("run test", args[0])
}

func isInProject(root, name string) bool {
	if climbs(name) || hasGap(name) {
		return false
	}
	return !path.IsAbs(name) || fspath.Within(root, name)
}
