package cmdline

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

// call analyses a simple command and returns it, with the state if it fails.
func (a *analyzer) call(call *syntax.CallExpr) (c *effect.Command, failed state) {
	a.unmatchedGlobs = nil
	c = &effect.Command{Argv: a.fields(call.Args), Text: a.written(call)}
	unmatched := a.unmatchedGlobs
	for _, assign := range call.Assigns {
		name, value := a.assignment(assign)
		if len(c.Argv) == 0 {
			a.assign(name, value)
		} else {
			c.Env = append(c.Env, name+"="+value)
		}
	}
	if len(c.Argv) == 0 {
		return nil, a.state
	}
	// An earlier command may make the file that turns "pus?" into "push".
	for i, word := range c.Argv[:min(len(c.Argv), 2)] {
		namesCommand := i == 0 || hasSubcommands(c.Argv[0])
		if namesCommand && slices.Contains(unmatched, word) {
			c.Argv[i] = word[:strings.IndexAny(word, "*?[")] + effect.Gap
		}
	}
	defined := a.functions[c.Argv[0]] != nil
	if defined {
		a.forget(c.Env)
		// Rules still see the name, and unsafe variables still need one.
		if a.callFunction(c.Argv[0]) {
			c.Role = effect.Harmless
			a.record(c)
			return c, a.state
		}
	}
	before := a.state
	failed = a.run(c)
	if defined {
		a.state, failed = merge(before, a.state), merge(before, failed)
	} else if c.Role == effect.Harmless || c.Argv[0] == "mktemp" && c.Env == nil {
		a.last = result{call, a.prints(c.Argv)}
		return c, failed
	}
	a.last = result{}
	return c, failed
}

func hasSubcommands(program string) bool {
	p := lookup(program)
	return p != nil && p.grammar == subcommandGrammar
}

// forget makes the variables in a command's own environment unknown.
func (a *analyzer) forget(env []string) {
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		a.set(name, effect.Gap)
		a.noteShellVariable(name)
	}
}

// record adds a command to the effects.
func (a *analyzer) record(c *effect.Command) {
	c.Via, c.After = a.via, a.after
	if c.Role != effect.Launcher && slices.ContainsFunc(c.Env, func(pair string) bool { return !isSafeFor(c.Argv[0], pair) }) {
		c.Role = effect.Opaque
	}
	a.mayHaveWritten = a.mayHaveWritten || c.Role < effect.Harmless
	a.commands = append(a.commands, c)
	a.effects = append(a.effects, effect.Effect{Kind: effect.Run, Command: c})
}

// isSafeFor reports whether NAME=value ahead of a program leaves the program's role as it is.
func isSafeFor(program, pair string) bool {
	splitsForRead := program == "read" && strings.HasPrefix(pair, "IFS=")
	// The wrapped command is judged with it instead.
	isPassedOn := isSearchPath(pair) && listed(passesEnv, program)
	return SafeAssignment(pair) || splitsForRead || isPassedOn
}

// needsRule marks a recorded command as doing more than its effects say.
func (a *analyzer) needsRule(c *effect.Command) {
	a.mayHaveWritten = true
	c.Presumed = effect.Opaque
	if c.Role != effect.Launcher {
		c.Role = effect.Opaque
	}
}

// presume marks an analysed command as keeping its role only if no gap in it turns out to be an option.
func (a *analyzer) presume(c *effect.Command) {
	role := c.Role
	a.needsRule(c)
	if role >= effect.Editing {
		c.Presumed = role
	}
}

// mayRunUnseen records that a command may run others that cannot be seen.
func (a *analyzer) mayRunUnseen(c *effect.Command, why string) {
	a.needsRule(c)
	a.effects = append(a.effects, effect.Effect{Kind: effect.Unknown, Command: c, Why: why, Name: strings.Join(c.Argv, " ")})
}

// run analyses a command that is no function, and returns the state if it fails.
func (a *analyzer) run(c *effect.Command) (failed state) {
	a.charge(8 * len(c.Argv))
	a.steps++
	if a.steps > maxSteps {
		a.record(c)
		return a.state
	}
	word := c.Argv[0]
	p := lookup(ProgramName(word))
	byPath := strings.Contains(word, "/")
	if p != nil && p.inShell && byPath {
		p = nil
	}
	// The table's entry always says what to deny, but it gives its role only to the system's own program.
	isSystemProgram := !byPath || listed("/bin /usr/bin", path.Dir(word)) && word == path.Clean(word)
	if p != nil && isSystemProgram {
		c.Role = p.role
	}
	asksVersion := isVersionQuery(c, p)
	if asksVersion {
		c.Role = effect.Harmless
	}
	a.record(c)
	if asksVersion && c.Env == nil {
		return a.state
	}
	for _, pair := range c.Env {
		a.exported(c, pair)
	}
	if subcommand, ok := strings.CutPrefix(ProgramName(word), "git-"); ok {
		a.start(c, nil, append([]string{"git", subcommand}, c.Argv[1:]...))
	}
	if plain := unversioned(ProgramName(word)); plain != ProgramName(word) {
		a.start(c, nil, append([]string{plain}, c.Argv[1:]...))
	}
	if hasGap(word) {
		a.mayHaveWritten = true
		a.effects = append(a.effects, effect.Effect{Kind: effect.Unknown, How: effect.AsOperand, Command: c, Why: "its program's name is worked out as it runs"})
		// It may be cd, or a builtin that sets variables.
		if !byPath {
			a.dirs, a.expansionUnknown = []string{effect.Gap}, true
		}
	} else if byPath {
		name, _, _ := a.resolve(a.dir(), word)
		c.Program = name.Real
	}
	if p == nil {
		a.unlisted(c)
		return a.state
	}
	return a.known(c, p, c.Argv[1:])
}

// isVersionQuery reports whether a command only prints a version or the like. p may be nil.
func isVersionQuery(c *effect.Command, p *program) bool {
	if len(c.Argv) != 2 {
		return false
	}
	isReader := c.Role == effect.Harmless && p.operands == read
	return listed(plainQueries, c.Argv[0]+"="+c.Argv[1]) || isReader && c.Argv[1] == "--version"
}

// unversioned turns npm@10 into npm, and python3.12 into python3.
func unversioned(name string) string {
	if plain, _, _ := strings.Cut(name, "@"); plain != name && plain != "" {
		return plain
	}
	if plain, minor, _ := strings.Cut(name, "."); isNumber(minor) && lookup(plain) != nil {
		return plain
	}
	return name
}

// known analyses a command's arguments by its entry in the table.
func (a *analyzer) known(c *effect.Command, p *program, args []string) (failed state) {
	if p.means != "" {
		a.start(c, nil, append(strings.Fields(p.means), args...))
	}
	switch p.grammar {
	case findGrammar:
		a.find(c, args)
		return a.state
	case psGrammar:
		a.ps(c, args)
		return a.state
	}
	touchesNothing := p.grammar == plainGrammar && p.operands == words && p.optionless()
	if p.role == effect.Harmless && touchesNothing {
		return a.state
	}
	line := p.parse(args)
	if line.unsure && p.hasRiskyOptions() {
		// Names from a pipe or a variable are seldom options, but only the run can tell.
		if p.operands != words && !p.inShell {
			defer a.presume(c)
		} else {
			a.needsRule(c)
		}
	}
	a.optionEffects(c, p, line)
	if p.code != "" {
		a.inlineCode(c, p, line, args)
	}
	switch p.grammar {
	case subcommandGrammar:
		return a.subcommand(c, p, line)
	case wrapperGrammar:
		return a.wrapper(c, p, line)
	case xargsGrammar:
		a.xargs(c, line)
	case shellGrammar:
		a.shell(c, line)
	case plainGrammar:
		a.operandEffects(c, p, line)
	case sedGrammar, awkGrammar:
		a.embeddedScript(c, p, line)
		a.operandEffects(c, p, line)
	case archiveGrammar:
		a.archive(c, p, args)
	case ddGrammar:
		a.dd(c, args)
	case pythonGrammar:
		a.python(c, line)
	case tmuxGrammar:
		a.tmux(c, line.operands)
	case screenGrammar:
		a.screen(c, args)
	case parallelGrammar:
		a.parallel(c, line)
	default:
		return a.builtin(c, p, line)
	}
	return a.state
}
