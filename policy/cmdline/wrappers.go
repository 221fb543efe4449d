package cmdline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// child runs body as a process that c starts.
func (a *analyzer) child(c *effect.Command, body func()) {
	outer := a.inherited
	a.via = c
	a.depth++
	if a.depth > maxDepth {
		a.steps = maxSteps + 1
	}
	a.subshell(body)
	a.inherited = outer
}

// start analyses a command that c starts.
func (a *analyzer) start(c *effect.Command, env, argv []string) {
	if len(argv) > 0 {
		a.child(c, func() { a.run(&effect.Command{Argv: argv, Env: env}) })
	}
}

// startScript analyses a script that c hands to a new shell.
func (a *analyzer) startScript(c *effect.Command, script string) {
	wasUnknown := a.expansionUnknown
	a.child(c, func() {
		// Which variables are exported is not tracked.
		a.forgetValues()
		for outer := c; outer != nil; outer = outer.Via {
			a.forget(outer.Env)
		}
		a.script(strings.ReplaceAll(script, digits, "0"))
	})
	a.expansionUnknown = wasUnknown
}

// enter moves to the folder that an option such as -C names.
func (a *analyzer) enter(c *effect.Command, folders []string) {
	for _, folder := range folders {
		a.touch(effect.Effect{Kind: effect.Read, How: effect.AsListing, Command: c}, folder)
		name, _, ok := a.resolve(a.dir(), folder)
		a.dirs = []string{name.Real}
		if !ok {
			a.dirs[0] = effect.Gap
		}
	}
}

// wrapper analyses a command whose operands are another command.
func (a *analyzer) wrapper(c *effect.Command, p *program, line commandLine) (failed state) {
	argv := line.operands
	if p.skip > 0 && len(argv) > 0 {
		if mayBeSeveral(argv[0]) {
			a.mayRunUnseen(c, "its arguments are worked out as it runs")
		}
		argv = argv[1:]
	}
	if len(argv) > 1 && (option{name: argv[0]}).in(p.runs) {
		a.startScript(c, argv[1])
		return a.state
	}
	if len(argv) > 0 && (argv[0] == "--" || argv[0] == "-") {
		argv = argv[1:]
	}
	var env []string
	if listed(passesEnv, c.Argv[0]) {
		env = slices.DeleteFunc(slices.Clone(c.Env), func(pair string) bool { return !isSearchPath(pair) })
	}
	isAssignment := func(word string) bool { return strings.Contains(word, "=") && !strings.Contains(word, effect.Gaps) }
	for p.setsEnv && len(argv) > 0 && isAssignment(argv[0]) {
		env = append(env, argv[0])
		argv = argv[1:]
	}
	obscuresCommand := func(o option) bool {
		return hasGap(o.name) || strings.Contains(o.value, effect.Gaps) || o.in(p.obscures)
	}
	if slices.ContainsFunc(line.options, obscuresCommand) {
		a.mayRunUnseen(c, "the command that it starts is not plain to see")
	}
	switch {
	case line.has(p.describes):
	case len(argv) == 0:
		if p.setsEnv {
			a.needsRule(c) // it prints the environment, or starts a shell
		}
		if c.Role < effect.Editing && a.stdin.known {
			a.inline(c, a.stdin.text, []string{a.stdin.text}) // with no command, many start a shell
		}
		a.streamsRebound = a.streamsRebound || p.inShell && a.stdin.known
	case p.joins && !line.has("-x --exec"):
		a.startScript(c, strings.Join(argv, " "))
	case p.inShell:
		outer := a.via
		a.via = c
		failed = a.run(&effect.Command{Argv: argv})
		a.via = outer
		return failed
	default:
		a.subshell(func() {
			a.enter(c, line.values(p.chdir))
			a.start(c, env, argv)
			// The first word may be the value of an option that the table lacks.
			mayBeValue := c.Role < effect.Editing && len(line.options) > 0 && !isInTable(argv[0])
			if mayBeValue && len(argv) > 1 && isInTable(argv[1]) {
				a.start(c, env, argv[1:])
			} else if mayBeValue {
				a.inline(c, "", argv)
			}
		})
	}
	return a.state
}

func isInTable(word string) bool { return lookup(ProgramName(word)) != nil }

func (a *analyzer) xargs(c *effect.Command, line commandLine) {
	argv := slices.Clone(line.operands)
	if line.unsure && (len(argv) == 0 || !hasGap(argv[0])) {
		a.mayRunUnseen(c, "its options are worked out as it runs")
	}
	if len(argv) == 0 {
		return
	}
	input := a.stdin
	a.stdin = stream{}
	if marker, ok := line.value("-I -i -J --replace"); ok {
		if marker == "" {
			marker = "{}"
		}
		argv = replaceIn(argv, marker, effect.Gap)
		if hasGap(marker) {
			a.mayRunUnseen(c, "what it replaces is worked out as it runs")
		}
	} else if input.known && !strings.ContainsAny(input.text, "'\"\\"+effect.Gap) && len(line.options) == 0 {
		argv = append(argv, strings.Fields(input.text)...)
	} else {
		argv = append(argv, effect.Gaps)
	}
	a.start(c, nil, argv)
}

// replaceIn puts item for marker. Inside a longer word, it is just a gap.
func replaceIn(argv []string, marker, item string) []string {
	argv = slices.Clone(argv)
	for i, word := range argv {
		argv[i] = strings.ReplaceAll(word, marker, effect.Gap)
		if word == marker {
			argv[i] = item
		}
	}
	return argv
}

// shell analyses sh -c, a script's file, or a script on the standard input.
func (a *analyzer) shell(c *effect.Command, line commandLine) {
	operands := line.operands
	if len(operands) > 0 && operands[0] == "-" {
		operands = operands[1:]
	}
	if line.unsure || line.has("-O") {
		a.mayRunUnseen(c, "what the shell runs is worked out as it runs")
	}
	for _, name := range line.values("-o") {
		if !listed(plainShellOptions, name) {
			a.mayRunUnseen(c, "the option "+name+" changes how the script is read")
		}
	}
	switch {
	case line.has("--version --help"):
	case line.has("-c"):
		if len(operands) > 0 {
			a.startScript(c, operands[0])
		}
	case len(operands) > 0 && !line.has("-s"):
		a.scriptFile(c, operands)
	default:
		a.needsRule(c)
		markRunsInput(c)
		if input := a.stdin; input.known {
			a.stdin = stream{}
			a.startScript(c, input.text)
		} else {
			a.mayRunUnseen(c, "the shell runs whatever its input holds")
		}
	}
}

// scriptFile records a script's file as a program of its own, so that its deny rule holds.
func (a *analyzer) scriptFile(c *effect.Command, argv []string) {
	if name := filepath.Clean(argv[0]); strings.HasPrefix(name, "/dev/") || strings.HasPrefix(name, "/proc/") {
		a.mayRunUnseen(c, "the shell runs whatever its input holds")
		return
	}
	a.needsRule(c)
	a.touch(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, argv[0])
	if !strings.Contains(argv[0], "/") {
		argv = append([]string{"./" + argv[0]}, argv[1:]...)
	}
	a.start(c, nil, argv)
}

// subcommand analyses a program such as git, whose first operand says what it does.
func (a *analyzer) subcommand(c *effect.Command, p *program, line commandLine) (failed state) {
	for _, setting := range line.values(p.configures) {
		key, value, _ := strings.Cut(strings.ToLower(setting), "=")
		if listed(displayGitSettings, setting) && !line.has("--config-env") {
			continue
		}
		a.needsRule(c)
		section, _, _ := strings.Cut(key, ".")
		if !listed(plainGitSettings, section) && !listed(plainGitSettings, key) && !listed("cat true", value) {
			a.mayRunUnseen(c, "the setting "+key+" can hold a command")
		}
	}
	var sub *program
	args, name := line.operands, ProgramName(c.Argv[0])
	for i := 0; i < min(2, len(line.operands)); i++ {
		name += " " + line.operands[i]
		if entry := lookup(name); entry != nil {
			sub, args = entry, line.operands[i+1:]
		}
	}
	isHarmless := len(args) == 0 && line.has("--version")
	if sub != nil {
		isHarmless = sub.role >= effect.Harmless
	}
	if !isHarmless {
		a.needsRule(c)
	}
	a.subshell(func() {
		a.enter(c, line.values(p.chdir))
		if p.configures != "" && c.Role == effect.Harmless {
			a.findRepository(c)
		}
		if sub == nil {
			a.mention(c, args[min(1, len(args)):])
		} else {
			a.known(c, sub, args)
		}
	})
	return a.state
}

// findRepository records the folders in which a git command may look for its repository.
func (a *analyzer) findRepository(c *effect.Command) {
	for _, dir := range a.dirs {
		e := effect.Effect{Kind: effect.Read, How: effect.AsRepository, Command: c}
		// Any other folder may have become a repository by the time the command runs.
		if dir == a.startDir || !hasGap(dir) && !a.wrote {
			e.Path = fspath.Path{Given: dir, Real: a.realDir(dir)}
		}
		a.effects = append(a.effects, e)
	}
}
