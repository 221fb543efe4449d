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
	tests := nameTests{{}}
	for i := 0; i < len(expression); i++ {
		arg, value := expression[i], ""
		if listed(findValues, arg) || listed(findWrites, arg) || strings.HasPrefix(arg, "-newer") {
			i++
			if i < len(expression) {
				value = expression[i]
			}
		}
		walk := &effect.Walk{FollowLinks: follows, Only: tests.passed()}
		changesFound := effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c, Tree: true, Walk: walk}
		tests.add(arg, value)
		switch {
		case mayBeOption(arg) || strings.Contains(value, effect.Gaps):
			c.Role = effect.Launcher
			a.mayRunUnseen(c, "its expression is worked out as it runs")
		case listed(findWrites, arg):
			c.Role = effect.Launcher
			a.touch(effect.Effect{Kind: effect.Write, How: effect.AsOperand, Command: c}, value)
		case arg == "-files0-from":
			c.Role, roots = effect.Launcher, []string{effect.Gap}
			a.touchAll(effect.Effect{Kind: effect.Read, How: effect.AsOperand, Command: c}, []string{value, effect.Gap})
		case arg == "-delete":
			c.Role = effect.Launcher
			a.touchAll(changesFound, roots)
		case listed("-exec -execdir -ok -okdir", arg):
			start := i + 1
			i = endOfExec(expression, start)
			takesMany := i < len(expression) && expression[i] == "+"
			if a.findExec(c, roots, expression[start:i], arg, takesMany) {
				a.touchAll(changesFound, roots)
			}
		}
	}
	a.mayHaveWritten = a.mayHaveWritten || c.Role == effect.Launcher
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

// findExec analyses the command of an action such as -exec, and reports whether it changes what is found.
// One that only reads needs no rule, as after xargs.
func (a *analyzer) findExec(c *effect.Command, roots, argv []string, action string, takesMany bool) (changesFound bool) {
	first, found := len(a.effects), effect.Gap
	if takesMany {
		found = effect.Gaps
	}
	for _, root := range roots {
		a.subshell(func() {
			if strings.HasSuffix(action, "dir") {
				a.dirs, root = []string{effect.Gap}, "."
			}
			a.start(c, nil, replaceIn(argv, "{}", strings.TrimSuffix(root, "/")+"/"+found))
		})
	}
	if action != "-exec" || c.Role != effect.Harmless {
		c.Role = effect.Launcher
	}
	for _, e := range a.effects[first:] {
		runsReader := e.Kind == effect.Run && max(e.Command.Role, e.Command.Presumed) == effect.Harmless
		if e.Kind != effect.Read && !runsReader {
			c.Role = effect.Launcher
		}
		changesFound = changesFound || e.Kind == effect.Write && strings.HasSuffix(e.Name, effect.Gap)
	}
	return changesFound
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
