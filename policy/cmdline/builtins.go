package cmdline

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/effect"
)

// builtin analyses a command that acts on the shell itself, and returns the state if it fails.
func (a *analyzer) builtin(c *effect.Command, p *program, line commandLine) (failed state) {
	args := c.Argv[1:]
	switch p.grammar {
	case cdGrammar:
		return a.cd(c, line)
	case exitGrammar:
		// With more arguments, or a gap that may be more, exit fails and the script goes on.
		surelyExits := len(args) <= 1 && !slices.ContainsFunc(args, hasGap)
		a.unlikely = a.unlikely || surelyExits
	case jumpGrammar:
		a.jumpedFrom = merge(a.jumpedFrom, a.state)
	case evalGrammar:
		outer := a.via
		a.via = c
		a.forget(c.Env)
		failed = a.script(strings.Join(line.operands, " "))
		a.via = outer
		return failed
	case sourceGrammar:
		if len(line.operands) > 0 {
			a.scriptFile(c, line.operands)
		}
		a.forgetValues()
	case trapGrammar:
		a.trap(c, line.operands)
	case setGrammar:
		a.setOptions(c, args)
	case testGrammar:
		a.testCommand(c, args)
	case declareGrammar:
		a.declarations(c, line)
	case bindGrammar:
		a.bind(c, p, line)
	case obscureGrammar:
		if len(line.operands) > 0 {
			a.expansionUnknown = true
			a.mayRunUnseen(c, "it changes what later commands mean")
		}
	}
	return a.state
}

// cdTarget returns the folder that cd, pushd or popd is told to enter, or a gap.
func (a *analyzer) cdTarget(c *effect.Command, line commandLine) string {
	target := effect.Gap
	pushed, _ := a.lookup("DIRSTACK")
	switch {
	case c.Argv[0] == "popd" && len(c.Argv) == 1 && pushed != "":
		target = pushed
	case c.Argv[0] == "popd" || line.has("-n"):
	case len(line.operands) == 0 && c.Argv[0] == "cd" && c.Env == nil:
		target = a.value("HOME")
	case len(line.operands) == 1 && line.operands[0] == "-":
		if previous, ok := a.lookup("OLDPWD"); ok {
			target = previous
		}
	case len(line.operands) == 1 && !strings.HasPrefix(line.operands[0], "+"):
		target = line.operands[0]
	}
	mayHaveCDPath := a.expansionUnknown || c.Env != nil || a.env.Get("CDPATH") != ""
	usesCDPath := !filepath.IsAbs(target) && !strings.HasPrefix(target, ".")
	if mayHaveCDPath && usesCDPath {
		return effect.Gap
	}
	return target
}

func (a *analyzer) cd(c *effect.Command, line commandLine) (failed state) {
	failed = a.state
	target := a.cdTarget(c, line)
	var dirs []string
	failed.unlikely = true
	for _, dir := range a.dirs {
		// Unless told otherwise, cd cancels "link/.." before it looks.
		word := target
		if !line.has("-P") && !hasGap(dir+target) && !filepath.IsAbs(target) && climbs(target) {
			word = filepath.Join(dir, target)
		} else if !line.has("-P") && filepath.IsAbs(target) && !hasGap(target) {
			word = filepath.Clean(target)
		}
		name, info, ok := a.resolve(dir, word)
		e := effect.Effect{Kind: effect.Read, How: effect.AsListing, Command: c, Path: name}
		exists := info != nil && info.IsDir()
		switch {
		case !ok || !exists && climbs(target):
			name.Given, e.Path, e.Name = effect.Gap, fspath.Path{}, target
		case line.has("-P"):
			name.Given = name.Real
		default:
			a.rememberDir(name.Given, name.Real)
		}
		canEnter := exists && !a.wrote && info.Mode()&0o100 != 0
		failed.unlikely = failed.unlikely && (a.unlikely || canEnter)
		a.effects = append(a.effects, e)
		dirs = append(dirs, name.Given)
	}
	// Only the top of the stack is remembered.
	switch c.Argv[0] {
	case "pushd":
		a.set("DIRSTACK", a.dir())
	case "popd":
		a.set("DIRSTACK", effect.Gap)
	}
	if _, ok := a.lookup("PWD"); ok {
		a.set("PWD", effect.Gap)
	}
	a.set("OLDPWD", a.value("PWD"))
	a.dirs = dirs
	return failed
}

func (a *analyzer) trap(c *effect.Command, operands []string) {
	if len(operands) < 2 || operands[0] == "-" {
		return
	}
	// The action runs at an unknown moment, and unless that is the end, can change the shell.
	wasUnknown := a.expansionUnknown
	a.child(c, func() {
		a.expansionUnknown, a.dirs = true, []string{effect.Gap}
		a.script(operands[0])
	})
	a.expansionUnknown = wasUnknown
	if slices.ContainsFunc(operands[1:], func(signal string) bool { return !listed("EXIT 0 INT TERM HUP", signal) }) {
		a.expansionUnknown, a.dirs = true, []string{effect.Gap}
	}
}

func (a *analyzer) setOptions(c *effect.Command, args []string) {
	for _, arg := range args {
		if arg == "--" {
			return
		}
		if !listed(plainShellOptions, arg) && strings.Trim(arg, "-+euxvoEC") != "" {
			a.needsRule(c)
			a.expansionUnknown = true
		}
	}
	if len(args) == 0 {
		a.needsRule(c) // it prints every variable
	}
}

// testCommand looks for "-v name", which evaluates a subscript in the name.
func (a *analyzer) testCommand(c *effect.Command, args []string) {
	for i, arg := range args {
		next := ""
		if i+1 < len(args) {
			next = args[i+1]
		}
		nextMayHaveSubscript := strings.Contains(next, "[") || hasGap(next) && a.tainted
		mayBeV := arg == "-v" || CouldBe(arg, "-v", false)
		mayBeBoth := a.tainted && strings.Contains(arg, effect.Gaps)
		if mayBeV && nextMayHaveSubscript || mayBeBoth {
			a.mayRunUnseen(c, "a word that turns out to be -v can run a command; quote each variable")
			return
		}
	}
}

func (a *analyzer) declarations(c *effect.Command, line commandLine) {
	exports := c.Argv[0] == "export" || line.has("-x")
	isReference := line.has("-n") && c.Argv[0] != "export"
	if line.unsure || line.has("-i") || isReference {
		a.mayRunUnseen(c, "such a variable can run a command when it is set")
	}
	if len(line.operands) == 0 || line.has("-p") {
		a.needsRule(c) // it prints variables
	}
	if line.has("-f -F") {
		return
	}
	a.expansionUnknown = a.expansionUnknown || line.has("-l -u -c -n")
	for _, operand := range line.operands {
		name, value, assigns := strings.Cut(operand, "=")
		if exports && !SafeAssignment(operand) {
			a.needsRule(c)
			a.exported(c, operand)
		}
		if strings.HasPrefix(value, "(") {
			a.checkUnparsed(value)
		}
		if hasGap(value) && line.has("-a -A") && a.tainted {
			a.mayRunUnseen(c, "an array's text can hold a command")
		}
		// Outside a function local fails, and a read-only variable keeps its value.
		old, wasSet := a.lookup(name)
		switch {
		case !assigns && exports && IsName(name):
			continue
		case !assigns:
			value = either(old, digits)
		case wasSet && c.Argv[0] == "local":
			value = either(old, value)
		}
		if c.Role == effect.Opaque && IsName(name) {
			a.noteShellVariable(name)
			a.set(name, value)
		} else {
			a.assign(name, value)
		}
		if c.Argv[0] == "readonly" || line.has("-r") {
			a.readOnly = append(a.readOnly, name)
		}
	}
}

// bind analyses a builtin that sets or unsets the variables it is given.
func (a *analyzer) bind(c *effect.Command, p *program, line commandLine) {
	names := line.values(p.binds)
	if p.operands != words {
		names = append(names, line.operands...)
	}
	if line.unsure && (a.tainted || p.operands != words) {
		a.mayRunUnseen(c, "it may set any variable")
	}
	for _, name := range names {
		if c.Argv[0] == "unset" {
			for _, f := range a.functions[name] {
				f.certain = false
			}
		}
		if c.Argv[0] != "getopts" || IsName(name) {
			a.assign(name, effect.Gap)
		}
	}
	a.tainted = a.tainted || c.Argv[0] != "printf"
}
