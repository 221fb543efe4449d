package cmdline

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// find analyses find's starting points and its expression.
func (a *analyzer) find(c *effect.Command, args []string) {
	follows := slices.Contains(args, "-follow")
	for len(args) > 0 && listed("-H -L -P -E -X -s -x -O1 -O2 -O3 --", args[0]) {
		follows, args = follows || args[0] == "-L", args[1:]
	}
	end := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") || arg == "(" || arg == "!" })
	if end < 0 {
		end = len(args)
	}
	roots, expression := args[:end], args[end:]
	if len(roots) == 0 {
		roots = []string{"."}
	}
	if slices.ContainsFunc(roots, mayBeOption) {
		a.needsRule(c)
	}
	a.touchAll(effect.Effect{Kind: effect.Read, How: effect.AsListing, Command: c}, roots)
	var printed union
	tests, printsNames := nameTests{{}}, true
	for i := 0; i < len(expression); i++ {
		arg, value := expression[i], ""
		if listed(findValues, arg) || listed(findWrites, arg) || strings.HasPrefix(arg, "-newer") {
			i++
			if i < len(expression) {
				value = expression[i]
			}
		}
		walk := effect.Walk{FollowLinks: follows, Only: tests.passed()}
		tests.add(arg, value)
		switch {
		case mayBeOption(arg) || strings.Contains(value, effect.Gaps):
			c.Role, printsNames = effect.Launcher, false
			a.mayRunUnseen(c, "its expression is worked out as it runs")
		case arg == "-print" || arg == "-print0":
			printed.add(walk.Only)
		case listed("-printf -ls -help --help -version --version", arg):
			printsNames = false
		case listed(findWrites, arg):
			c.Role, printsNames = effect.Launcher, false
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, value)
		case arg == "-files0-from":
			c.Role, roots = effect.Launcher, []string{effect.Gap}
			a.touchAll(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, []string{value, effect.Gap})
		case arg == "-delete":
			c.Role = effect.Launcher
			a.touchAll(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c, Tree: true, Walk: &walk}, roots)
		case listed("-exec -execdir -ok -okdir", arg):
			start := i + 1
			i = endOfExec(expression, start)
			printsNames = false
			a.findExec(c, roots, walk, expression[start:i], arg)
		}
	}
	a.mayHaveWritten = a.mayHaveWritten || c.Role == effect.Launcher
	if !printed.used {
		printed.add(tests.whole())
	}
	a.printed = ""
	if printsNames {
		a.printed = a.found(roots, effect.Walk{FollowLinks: follows, Only: printed.patterns})
	}
}

// endOfExec returns the index of the ";" or "+" that ends the command at start, or else the expression's length.
func endOfExec(expression []string, start int) int {
	for i := start; i < len(expression); i++ {
		if expression[i] == ";" || expression[i] == "+" && expression[i-1] == "{}" {
			return i
		}
	}
	return len(expression)
}

// found returns the word for what find finds under roots.
func (a *analyzer) found(roots []string, walk effect.Walk) string {
	l := listing{roots: roots, walk: walk}
	if len(roots) == 1 {
		l.prefix = strings.TrimSuffix(roots[0], "/") + "/"
	}
	return a.names(l)
}

// findExec analyses the command of an action such as -exec. One that only reads needs no rule, as after xargs.
func (a *analyzer) findExec(c *effect.Command, roots []string, walk effect.Walk, argv []string, action string) {
	first := len(a.effects)
	for _, root := range roots {
		a.subshell(func() {
			if strings.HasSuffix(action, "dir") {
				name, _, ok := a.resolve(a.dir(), root)
				a.dirs, root = []string{effect.Gap}, name.Real
				if !ok {
					root = effect.Gap
				}
			}
			word := a.found([]string{root}, walk)
			if word == effect.Gap {
				word = strings.TrimSuffix(root, "/") + "/" + effect.Gap
			}
			a.start(c, nil, replaceIn(argv, "{}", word))
		})
	}
	doesMoreThanRead := func(e effect.Effect) bool {
		runsHarmless := e.Kind == effect.Run && e.Command.Role == effect.Harmless
		return e.Kind != effect.Read && !runsHarmless
	}
	if action != "-exec" || c.Role != effect.Harmless || slices.ContainsFunc(a.effects[first:], doesMoreThanRead) {
		c.Role = effect.Launcher
	}
}

// union gathers lists of patterns, of which a nil one stands for every name.
type union struct {
	patterns []string
	used     bool
}

func (u *union) add(patterns []string) {
	hasEveryName := u.used && u.patterns == nil
	if hasEveryName || patterns == nil || len(u.patterns)+len(patterns) > maxPatterns {
		u.patterns = nil
	} else {
		u.patterns = append(slices.Clip(u.patterns), patterns...)
	}
	u.used = true
}

// nameTests follows which names pass a find expression, with an entry for each open parenthesis.
type nameTests []nameGroup

type nameGroup struct {
	// earlier is what the alternatives before the last -o let through, and current what this one has so far.
	earlier union
	current []string
	// negated is set while a ! waits for its operand.
	negated bool
}

func (t *nameTests) add(arg, value string) {
	group := &(*t)[len(*t)-1]
	var patterns []string
	switch arg {
	case "!", "-not":
		group.negated = true
		return
	case "(":
		*t = append(*t, nameGroup{})
		return
	case "-o", "-or", ",":
		group.earlier.add(group.current)
		group.current = nil
	case ")":
		if len(*t) > 1 {
			patterns, *t = t.whole(), (*t)[:len(*t)-1]
			group = &(*t)[len(*t)-1]
		}
	case "-name", "-iname":
		if isPlain(value) {
			patterns = []string{value}
			if arg == "-iname" {
				patterns[0] = anyCase(value)
			}
		}
	}
	if patterns != nil && !group.negated {
		group.current = patterns
	}
	group.negated = false
}

// passed returns patterns such that any name that gets this far in the expression matches one. Nil stands for every name.
func (t *nameTests) passed() []string {
	for _, group := range slices.Backward((*t)[max(0, len(*t)-maxDepth):]) {
		if group.current != nil {
			return group.current
		}
	}
	return nil
}

// whole returns patterns such that any name that passes the innermost group matches one. Nil stands for every name.
func (t *nameTests) whole() []string {
	group := (*t)[len(*t)-1]
	group.earlier.add(group.current)
	return group.earlier.patterns
}
