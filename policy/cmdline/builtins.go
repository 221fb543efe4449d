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
		a.unlikely = a.unlikely || len(args) <= 1 && !slices.ContainsFunc(args, hasGap)
	case jumpGrammar:
		a.escaped = merge(a.escaped, a.state)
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
			a.blind = true
			a.hides(c, "it changes what later commands mean")
		}
	}
	return a.state
}

func (a *analyzer) cd(c *effect.Command, line commandLine) (failed state) {
	failed = a.state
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
	if (a.blind || c.Env != nil || a.env.Get("CDPATH") != "") && !filepath.IsAbs(target) && !strings.HasPrefix(target, ".") {
		target = effect.Gap
	}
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
		failed.unlikely = failed.unlikely && (a.unlikely || exists && !a.wrote && info.Mode()&0o100 != 0)
		a.effects, dirs = append(a.effects, e), append(dirs, name.Given)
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
	blind := a.blind
	a.child(c, func() {
		a.blind, a.dirs = true, []string{effect.Gap}
		a.script(operands[0])
	})
	a.blind = blind
	if slices.ContainsFunc(operands[1:], func(signal string) bool { return !listed("EXIT 0 INT TERM HUP", signal) }) {
		a.blind, a.dirs = true, []string{effect.Gap}
	}
}

func (a *analyzer) setOptions(c *effect.Command, args []string) {
	for _, arg := range args {
		if arg == "--" {
			return
		}
		if !listed(plainShellOptions, arg) && strings.Trim(arg, "-+euxvoEC") != "" {
			a.needsRule(c)
			a.blind = true
		}
	}
	if len(args) == 0 {
		a.needsRule(c) // it prints every variable
	}
}

// testCommand looks for "-v name", which evaluates a subscript in the name.
func (a *analyzer) testCommand(c *effect.Command, args []string) {
	for i, arg := range args {
		subscripted := i+1 < len(args) && (strings.Contains(args[i+1], "[") || hasGap(args[i+1]) && a.tainted)
		if subscripted && CouldBe(arg, "-v", false) || subscripted && arg == "-v" || a.tainted && strings.Contains(arg, effect.Gaps) {
			a.hides(c, "a word that turns out to be -v can run a command; quote each variable")
			return
		}
	}
}

func (a *analyzer) declarations(c *effect.Command, line commandLine) {
	exports := c.Argv[0] == "export" || line.has("-x")
	if line.unsure || line.has("-i") || line.has("-n") && c.Argv[0] != "export" {
		a.hides(c, "such a variable can run a command when it is set")
	}
	if len(line.operands) == 0 || line.has("-p") {
		a.needsRule(c) // it prints variables
	}
	if line.has("-f -F") {
		return
	}
	a.blind = a.blind || line.has("-l -u -c -n")
	for _, operand := range line.operands {
		name, value, assigns := strings.Cut(operand, "=")
		if exports && !SafeAssignment(operand) {
			a.needsRule(c)
			a.exported(c, operand)
		}
		if strings.HasPrefix(value, "(") {
			a.hidesCommand(value)
		}
		if hasGap(value) && line.has("-a -A") && a.tainted {
			a.hides(c, "an array's text can hold a command")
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
			a.steer(name)
			a.set(name, value)
		} else {
			a.assign(name, value)
		}
		if c.Argv[0] == "readonly" || line.has("-r") {
			a.frozen = append(a.frozen, name)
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
		a.hides(c, "it may set any variable")
	}
	for _, name := range names {
		if c.Argv[0] == "unset" {
			for _, f := range a.functions[name] {
				f.sure = false
			}
		}
		if c.Argv[0] == "read" {
			a.assign(name, a.lineRead(c, line))
		} else if c.Argv[0] != "getopts" || IsName(name) {
			a.assign(name, effect.Gap)
		}
	}
	a.tainted = a.tainted || c.Argv[0] != "printf"
}
