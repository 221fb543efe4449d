package cmdline

import (
	"maps"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

func (a *analyzer) compound(cmd syntax.Command) (failed state) {
	if _, defines := cmd.(*syntax.FuncDecl); !defines {
		a.conditional = true
	}
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.BinaryCmd:
		return a.binary(cmd)
	case *syntax.Block:
		return a.list(cmd.Stmts)
	case *syntax.Subshell:
		a.subshell(func() { a.list(cmd.Stmts) })
	case *syntax.IfClause:
		a.ifClause(cmd)
	case *syntax.CaseClause:
		a.caseClause(cmd)
	case *syntax.WhileClause:
		a.loop(func() {
			a.body(cmd.Cond)
			ended := a.state
			a.body(cmd.Do)
			a.state = merge(a.state, ended)
		})
	case *syntax.ForClause:
		a.forClause(cmd)
	case *syntax.FuncDecl:
		a.define(cmd)
	case *syntax.DeclClause:
		a.declare(cmd)
	case *syntax.TimeClause:
		return a.stmt(cmd.Stmt)
	case *syntax.CoprocClause:
		a.subshell(func() { a.stmt(cmd.Stmt) })
		a.unknown(ambiguous+"the word after coproc may be a name or a command", a.written(cmd))
	case *syntax.TestClause:
		a.test(cmd.X)
	case *syntax.ArithmCmd:
		a.arithmetic(cmd.X)
	case *syntax.LetClause:
		a.arithmetic(cmd.Exprs...)
	default:
		a.unknown("it uses syntax that is not followed", a.written(cmd))
	}
	return a.state
}

// body analyses statements whose success does not matter.
func (a *analyzer) body(stmts []*syntax.Stmt) {
	failed := a.list(stmts)
	a.state = merge(a.state, failed)
}

func (a *analyzer) binary(cmd *syntax.BinaryCmd) (failed state) {
	// A long chain nests to the left without being deep.
	a.depth--
	start := len(a.commands)
	join := func(op string) { a.after = &effect.Join{Op: op, Left: a.commands[start:], Outer: a.after} }
	switch cmd.Op {
	case syntax.AndStmt:
		failed = a.stmt(cmd.X)
		join("&&")
		return merge(failed, a.stmt(cmd.Y))
	case syntax.OrStmt:
		failed = a.stmt(cmd.X)
		succeeded := a.state
		a.state = failed
		join("||")
		failed = a.stmt(cmd.Y)
		a.state = merge(succeeded, a.state)
		return failed
	}
	a.subshell(func() { a.stmt(cmd.X) })
	a.stdin = a.output(cmd.X)
	join("|")
	a.subshell(func() { a.stmt(cmd.Y) })
	return a.state
}

func (a *analyzer) ifClause(clause *syntax.IfClause) {
	var ends state
	for ; clause != nil; clause = clause.Else {
		otherwise := a.list(clause.Cond)
		a.body(clause.Then)
		ends, a.state = merge(ends, a.state), otherwise
		if len(clause.Cond) == 0 {
			a.state = state{}
		}
	}
	a.state = merge(ends, a.state)
}

func (a *analyzer) caseClause(clause *syntax.CaseClause) {
	a.text(clause.Word)
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			a.text(pattern)
		}
		before := a.state
		a.body(item.Stmts)
		a.state = merge(before, a.state)
	}
}

func (a *analyzer) forClause(clause *syntax.ForClause) {
	switch loop := clause.Loop.(type) {
	case *syntax.CStyleLoop:
		a.arithmetic(loop.Init)
		a.loop(func() {
			a.arithmetic(loop.Cond)
			a.body(clause.Do)
			a.arithmetic(loop.Post)
		})
	case *syntax.WordIter:
		a.forWords(clause, loop)
	}
}

// forWords follows a loop once for each item, if they are known, and otherwise with a value that stands for them all.
func (a *analyzer) forWords(clause *syntax.ForClause, loop *syntax.WordIter) {
	items := a.fields(loop.Items)
	itemsKnown := len(items) > 0 && !clause.Select && !slices.ContainsFunc(items, hasGap)
	if !itemsKnown || len(items) > maxUnroll {
		value := anyOf(items)
		a.loop(func() {
			a.assign(loop.Name.Value, value)
			a.body(clause.Do)
		})
		return
	}
	for _, item := range items {
		if a.steps > maxSteps {
			return
		}
		a.assign(loop.Name.Value, item)
		a.jumps(func() { a.body(clause.Do) })
	}
}

// anyOf returns a value that stands for each of a loop's items.
func anyOf(items []string) string {
	if len(items) > 0 && !slices.ContainsFunc(items, notNumeric) {
		return either(items[0], items[len(items)-1])
	}
	return effect.Gap
}

// jumps runs body, and then allows for its having been left early.
func (a *analyzer) jumps(body func()) {
	body()
	a.state = merge(a.state, a.jumpedFrom)
}

// loop analyses a loop's body again and again, until one more pass would change nothing that is known.
// Only the last pass's effects are kept, as they cover the others.
func (a *analyzer) loop(pass func()) {
	effects, commands := len(a.effects), len(a.commands)
	for a.steps <= maxSteps {
		before := a.state
		flagsBefore := a.loopFlags()
		a.effects, a.commands = a.effects[:effects], slices.Clip(a.commands[:commands])
		a.jumps(pass)
		a.state = merge(before, a.state)
		if a.equal(before) && a.loopFlags() == flagsBefore {
			return
		}
	}
}

// loopFlags is what, beside the state, one pass of a loop can change for the next.
func (a *analyzer) loopFlags() [3]bool {
	return [3]bool{a.expansionUnknown, a.mayHaveWritten, len(a.links) > 0}
}

// function is one definition of a shell function.
type function struct {
	body   *syntax.Stmt
	source string
	// certain is set while the definition is sure to be the one in force.
	certain         bool
	called, running bool
}

func (a *analyzer) define(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		a.unknown("it defines a function without a name", a.written(decl))
		return
	}
	if a.functions == nil {
		a.functions = map[string][]*function{}
	}
	name := decl.Name.Value
	if !slices.ContainsFunc(a.functions[name], func(f *function) bool { return f.body == decl.Body }) {
		a.functions[name] = append(a.functions[name], &function{body: decl.Body, source: a.source, certain: !a.conditional})
	}
}

// callFunction follows every definition that a name may have, and reports whether it surely has one.
func (a *analyzer) callFunction(name string) (certain bool) {
	for _, f := range a.functions[name] {
		certain = certain || f.certain && a.via == nil
		if f.running {
			a.unknown("a function calls itself", "")
			continue
		}
		before, source := a.state, a.source
		f.called, f.running, a.source = true, true, f.source
		a.jumps(func() { a.body([]*syntax.Stmt{f.body}) })
		// Local variables get their old values back.
		f.running, a.source = false, source
		a.state = merge(before, a.state)
	}
	return certain
}

// uncalledFunctions follows the functions that the script does not call by
// name, since bash or a child shell may call them at any point.
func (a *analyzer) uncalledFunctions() {
	for _, name := range slices.Sorted(maps.Keys(a.functions)) {
		if name == "command_not_found_handle" || slices.ContainsFunc(a.functions[name], func(f *function) bool { return !f.called }) {
			a.expansionUnknown = true
			a.callFunction(name)
		}
	}
}
