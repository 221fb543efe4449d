package cmdline

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// digits is a gap that holds a whole number.
	digits = effect.Gap + "\x02"
	// tempDir is a gap that holds $TMPDIR as the script found it.
	tempDir = effect.Gap + "\x01\x02"
	// freshTemp stands for the name that mktemp makes up.
	freshTemp = "/tmp/tmp.XXXXXXXXXX"
	// maxDirs is how many possible directories are told apart.
	maxDirs = 4
	// maxVariables is how many variables are followed.
	maxVariables = 500
)

// state is what is known of the shell at one point. Its slices are shared, and never changed in place.
type state struct {
	// dirs are the directories that the shell may be in; a gap is any. It is nil for a point never reached.
	dirs []string
	vars []variable
	// unlikely marks a point that is only reached if something fails that should not, or after an exit.
	unlikely bool
}

type variable struct{ name, value string }

func (s state) equal(other state) bool {
	return slices.Equal(s.dirs, other.dirs) && slices.Equal(s.vars, other.vars)
}

func (s state) lookup(name string) (string, bool) {
	for _, v := range s.vars {
		if v.name == name {
			return v.value, true
		}
	}
	return "", false
}

func (s *state) set(name, value string) {
	s.vars = slices.Clone(s.vars)
	for i := range s.vars {
		if s.vars[i].name == name {
			s.vars[i].value = value
			return
		}
	}
	s.vars = append(s.vars, variable{name, value})
}

// merge returns what holds at a point that is reached from either state.
func merge(a, b state) state {
	switch {
	case a.dirs == nil:
		return b
	case b.dirs == nil:
		return a
	case a.unlikely && !b.unlikely:
		return b
	case b.unlikely && !a.unlikely, a.equal(b):
		return a
	}
	for _, dir := range b.dirs {
		if !slices.Contains(a.dirs, dir) {
			a.dirs = append(slices.Clip(a.dirs), dir)
		}
	}
	if len(a.dirs) > maxDirs || slices.Contains(a.dirs, effect.Gap) {
		a.dirs = []string{effect.Gap}
	}
	merged := state{dirs: a.dirs, unlikely: a.unlikely}
	others := make(map[string]string, len(b.vars))
	for _, v := range b.vars {
		others[v.name] = v.value
	}
	for _, v := range a.vars {
		if other, both := others[v.name]; both {
			merged.vars = append(merged.vars, variable{v.name, either(v.value, other)})
			delete(others, v.name)
		} else {
			merged.vars = append(merged.vars, v.orUnset())
		}
	}
	for _, v := range b.vars {
		if _, left := others[v.name]; left {
			merged.vars = append(merged.vars, v.orUnset())
		}
	}
	return merged
}

// orUnset allows for the script's not having set the variable.
func (v variable) orUnset() variable {
	v.value = either(v.value, "")
	if v.value == "" || notNumeric(v.value) {
		v.value = effect.Gap
	}
	return v
}

// forgetValues makes every variable unknown.
func (s *state) forgetValues() {
	s.vars = slices.Clone(s.vars)
	for i := range s.vars {
		s.vars[i].value = effect.Gap
	}
}

// either returns a value that stands for both.
func either(a, b string) string {
	switch {
	case a == b:
		return a
	case isNumber(a) && isNumber(b):
		return digits
	case !notNumeric(a) && !notNumeric(b):
		return digits + digits // safe in arithmetic, but unquoted it may be no word or several
	}
	return effect.Gap
}

func hasGap(word string) bool { return strings.Contains(word, effect.Gap) }

func isNumber(word string) bool {
	return word == digits || word != "" && strings.Trim(word, "0123456789") == ""
}

func notNumeric(word string) bool {
	return strings.Trim(strings.ReplaceAll(word, digits, ""), "0123456789+- ") != ""
}

// value returns what is known of a variable.
func (a *analyzer) value(name string) string {
	if a.expansionUnknown {
		return effect.Gap
	}
	switch name {
	case "?", "$", "#", "RANDOM", "SECONDS", "LINENO", "PPID", "UID", "EUID", "BASHPID", "EPOCHSECONDS", "PIPESTATUS":
		return digits
	case "!":
		return digits + digits
	}
	if value, ok := a.lookup(name); ok {
		if setByBash(name) {
			return effect.Gap
		}
		return value
	}
	switch name {
	case "PWD":
		return a.dir()
	case "HOME", "USER", "TMPDIR", "CLAUDE_PROJECT_DIR":
		// Others are left unknown: a start-up file may change them, and they may be secrets.
		if value := a.env.Get(name); value != "" {
			return value
		}
		if name == "TMPDIR" {
			return tempDir
		}
	}
	return effect.Gap
}

// setByBash reports whether bash fills a variable with text of the script's choosing.
func setByBash(name string) bool {
	return !IsName(name) || strings.HasPrefix(name, "BASH") || listed("_ REPLY OPTARG MAPFILE OLDPWD FUNCNAME DIRSTACK", name)
}

// dir returns the current directory, or a gap.
func (a *analyzer) dir() string {
	if len(a.dirs) != 1 {
		return effect.Gap
	}
	return a.dirs[0]
}

// assign sets a shell variable. Setting one that programs or bash itself act on needs a rule.
func (a *analyzer) assign(name, value string) {
	if !IsName(name) {
		a.unknown("it sets a variable whose name can hold a command", name)
		return
	}
	a.charge(len(value))
	if len(a.vars) > maxVariables {
		a.steps = maxSteps + 1
		return
	}
	if len(value) > maxScript || slices.Contains(a.readOnly, name) {
		value = effect.Gap
	}
	a.tainted = a.tainted || hasGap(value) && notNumeric(value)
	// Bash evaluates what is assigned to these.
	if listed("RANDOM SRANDOM SECONDS OPTIND HISTCMD", name) {
		a.evaluated(value)
	}
	pair := name + "=" + value
	if !SafeAssignment(pair) && (affectsShell(name) || a.env.Get(name) != "") {
		a.record(&effect.Command{Argv: []string{pair}})
		a.noteShellVariable(name)
	}
	a.set(name, value)
}

func affectsShell(name string) bool {
	return listed("PATH HOME TMPDIR IFS CDPATH GLOBIGNORE EXECIGNORE ENV PS4 PROMPT_COMMAND SHELLOPTS POSIXLY_CORRECT", name) ||
		strings.HasPrefix(name, "BASH") || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_")
}

// noteShellVariable allows for a variable that changes what later words mean.
func (a *analyzer) noteShellVariable(name string) {
	a.expansionUnknown = a.expansionUnknown || listed("IFS CDPATH GLOBIGNORE", name)
	if listed("PS4 BASH_ENV BASH_CMDS BASH_ALIASES", name) || strings.HasPrefix(name, "BASH_FUNC_") {
		a.unknown(name+" can hold a command", "")
	}
}

// exported analyses the commands that a variable hands to the programs that inherit it.
func (a *analyzer) exported(c *effect.Command, pair string) {
	switch name, value, _ := strings.Cut(pair, "="); {
	case SafeAssignment(pair):
	case listed(commandVariables, name):
		a.startScript(c, value)
	case strings.HasPrefix(name, "GIT_CONFIG_KEY_") || name == "GIT_CONFIG_PARAMETERS":
		a.mayRunUnseen(c, "a git setting can hold a command")
	}
}

// IsName reports whether word can name a shell variable.
func IsName(word string) bool { return syntax.ValidName(word) }

// SafeAssignment reports whether NAME=value is known not to choose or load a program.
func SafeAssignment(pair string) bool {
	name, value, _ := strings.Cut(pair, "=")
	if listed(commandVariables, name) {
		return value == "" || listed("cat true :", value)
	}
	if name == "NODE_OPTIONS" {
		size, ok := strings.CutPrefix(strings.ReplaceAll(value, "_", "-"), "--max-old-space-size=")
		return ok && isNumber(size)
	}
	return listed(safeVariables, name)
}

// assignment analyses one NAME=value, and returns the name and the value.
func (a *analyzer) assignment(assign *syntax.Assign) (name, value string) {
	name, value = assign.Name.Value, a.assignedText(assign.Value)
	if assign.Append {
		value = a.value(name) + value
	}
	a.subscript(assign.Index)
	if assign.Array != nil {
		for _, element := range assign.Array.Elems {
			a.subscript(element.Index)
			if element.Value != nil {
				a.fields([]*syntax.Word{element.Value})
			}
		}
	}
	if assign.Index != nil || assign.Array != nil {
		value = effect.Gap
	}
	return name, value
}

// declare analyses export, local, declare and their like.
func (a *analyzer) declare(decl *syntax.DeclClause) {
	argv := []string{decl.Variant.Value}
	for _, arg := range decl.Args {
		switch {
		case arg.Name == nil:
			argv = append(argv, a.fields([]*syntax.Word{arg.Value})...)
		case arg.Naked:
			a.subscript(arg.Index)
			argv = append(argv, arg.Name.Value)
		default:
			name, value := a.assignment(arg)
			// Unlike a plain assignment, an argument has its braces expanded.
			if strings.Contains(value, "{") {
				value = effect.Gap
			}
			argv = append(argv, name+"="+value)
		}
	}
	c := &effect.Command{Argv: argv, Text: a.written(decl)}
	a.callFunction(argv[0])
	a.run(c)
}
