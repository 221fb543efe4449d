// Package cmdline works out what a bash script would do: the commands it
// starts and the files they read and write. It runs nothing.
//
// The script is followed statement by statement, with what is known of its
// variables and its directory. Text that only a run can tell is a [effect.Gap],
// and whatever could hide a command is an Unknown effect.
package cmdline

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// maxTrusted is the length past which a script matches no rule with a pattern.
	maxTrusted = 10_000
	// The other limits bound the work, and the parser's stack.
	maxScript = 256 << 10
	maxSteps  = 20_000
	maxDepth  = 200
	maxUnroll = 500
	// maxPatterns is how many patterns narrow one walk; with more it visits everything.
	maxPatterns = 100
	maxCost     = 8 << 20
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

type analyzer struct {
	boundary *fspath.Boundary
	env      tool.Env
	startDir string
	effects  []effect.Effect
	commands []*effect.Command
	state
	inherited
	functions map[string][]*function
	// jumpedFrom is the state at each break, continue and return, merged.
	jumpedFrom state
	steps      int
	realDirs   map[string]string
	// links are the names that ln has made so far, which may lead anywhere.
	links []string
	// unmatchedGlobs are the latest command's patterns that match no file yet, but may when it runs.
	unmatchedGlobs []string
	last           result
	// readOnly are the variables that may be read-only, and so may keep an earlier value.
	readOnly []string
	// cost counts the bytes of expanded text, and other work at a like rate.
	cost int

	// mayHaveWritten is set once something may have changed files, and wrote once something is known to have.
	mayHaveWritten, wrote bool
	// expansionUnknown is set once the shell may no longer expand words in the usual way, as after a change to IFS.
	expansionUnknown bool
	// tainted is set once text from a file or a program may be in a variable or a word.
	tainted bool
	// streamsRebound is set once /dev/stdout and its like may name a file that was opened for reading.
	streamsRebound bool
}

// inherited is what a statement gets from those around it.
type inherited struct {
	source string
	via    *effect.Command
	after  *effect.Join
	stdin  stream
	depth  int
	// conditional is set where a statement may not run, or not in the main shell.
	conditional bool
}

// Analyze returns the effects of running script in dir. It looks at no file beyond the boundary.
func Analyze(script string, dir string, env tool.Env, boundary *fspath.Boundary) []effect.Effect {
	a := &analyzer{env: env, boundary: boundary, startDir: dir, state: state{dirs: []string{dir}}, effects: make([]effect.Effect, 0, 8)}
	if len(script) > maxTrusted {
		a.unknown(fmt.Sprintf("it is longer than %d bytes; put it in a file", maxTrusted), "")
	}
	a.script(script)
	a.uncalledFunctions()
	if a.steps > maxSteps {
		a.unknown("it is too intricate to follow", script)
	}
	return a.effects
}

// charge adds to the cost, and ends the analysis when that is too high.
func (a *analyzer) charge(bytes int) {
	a.cost += bytes
	if a.cost > maxCost {
		a.steps = maxSteps + 1
	}
}

// unknown records something that may run any command. The text, if known, is searched by the self-guard.
func (a *analyzer) unknown(why, text string) {
	a.mayHaveWritten = true
	a.effects = append(a.effects, effect.Effect{Kind: effect.Unknown, Why: why, Name: text, Command: a.via})
}

// script analyses text in the current shell and returns the state if it fails.
func (a *analyzer) script(text string) (failed state) {
	if len(text) > maxScript || strings.Count(text, "(")+strings.Count(text, "{") > maxTrusted {
		a.unknown("the script is too large to follow", text)
		return a.state
	}
	if strings.ContainsAny(text, "\x00\x01\x02\x03") {
		a.unknown("the script is not known in full, or holds control characters", text)
		return a.state
	}
	a.charge(len(text))
	a.steps++
	if a.steps > maxSteps {
		return a.state
	}
	text = a.disambiguate(text)
	outer := a.inherited
	defer func() { a.inherited = outer }()
	a.source = text
	parser := parsers.Get().(*syntax.Parser)
	file, err := parser.Parse(strings.NewReader(text), "")
	parsers.Put(parser)
	if err != nil {
		a.unknown("it does not parse: "+err.Error(), text)
		// Bash runs the lines ahead of a syntax error.
		return a.list(completeStatements(text))
	}
	return a.list(file.Stmts)
}

func completeStatements(text string) (stmts []*syntax.Stmt) {
	broken := false
	for stmt, err := range syntax.NewParser().StmtsSeq(strings.NewReader(text)) {
		broken = broken || err != nil
		if !broken {
			stmts = append(stmts, stmt)
		}
	}
	return stmts
}

// list analyses statements in turn. Like stmt, it leaves in a.state what holds if
// they succeed, and returns what holds if they fail.
func (a *analyzer) list(stmts []*syntax.Stmt) (failed state) {
	failed = a.state
	start, outer := len(a.commands), a.after
	for i, stmt := range stmts {
		if i > 0 {
			a.state = merge(a.state, failed)
			a.after = &effect.Join{Op: ";", Left: a.commands[start:], Outer: outer}
			if stmts[i-1].Background {
				a.after.Op = "&"
			}
		}
		failed = a.stmt(stmt)
	}
	a.after = outer
	return failed
}

// subshell runs body and forgets what it did to the shell.
func (a *analyzer) subshell(body func()) {
	before, jumpedFrom, conditional := a.state, a.jumpedFrom, a.conditional
	a.conditional = true
	body()
	a.state, a.jumpedFrom, a.conditional = before, jumpedFrom, conditional
}

func (a *analyzer) stmt(stmt *syntax.Stmt) (failed state) {
	if a.depth > maxDepth {
		a.steps = maxSteps
	}
	a.steps++
	if a.steps > maxSteps || stmt == nil {
		return a.state
	}
	outer, before := a.inherited, a.state
	a.depth++
	a.charge(len(a.vars))
	a.conditional = a.conditional || stmt.Background
	firstEffect := len(a.effects)
	redirects := a.redirects(stmt.Redirs)
	lastEffect, firstCommand := len(a.effects), len(a.commands)
	var own *effect.Command
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok {
		own, failed = a.call(call)
	} else {
		failed = a.compound(stmt.Cmd)
	}
	if redirects != nil {
		if own != nil {
			firstCommand = slices.Index(a.commands, own)
		}
		for _, c := range a.commands[firstCommand:] {
			a.charge(32 * len(redirects))
			if a.steps <= maxSteps {
				c.Redirects = append(c.Redirects, redirects...)
			}
		}
		for i := firstEffect; i < lastEffect; i++ {
			if e := &a.effects[i]; e.Command == nil && e.Kind != effect.Unknown {
				e.Command = own
			}
		}
	}
	if lastEffect > firstEffect {
		failed = merge(failed, before) // a redirect that fails skips the command
	}
	a.inherited = outer
	switch {
	case stmt.Background:
		a.state = before
		return before
	case stmt.Negated:
		a.state, failed = failed, a.state
	}
	return failed
}

// written returns a node's source text.
func (a *analyzer) written(node syntax.Node) string {
	start, end := int(node.Pos().Offset()), int(node.End().Offset())
	if start > end || end > len(a.source) {
		return ""
	}
	return a.source[start:end]
}
