package cmdline

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/toolgate/toolgate/tool/effect"
)

func (a *analyzer) arithmetic(exprs ...syntax.ArithmExpr) {
	for _, expr := range exprs {
		switch expr := expr.(type) {
		case *syntax.Word:
			a.operand(expr)
		case *syntax.ParenArithm:
			a.arithmetic(expr.X)
		case *syntax.UnaryArithm:
			a.arithmetic(expr.X)
			if expr.Op == syntax.Inc || expr.Op == syntax.Dec {
				a.count(expr.X)
			}
		case *syntax.BinaryArithm:
			if target, ok := expr.X.(*syntax.Word); !ok || expr.Op != syntax.Assgn || !IsName(target.Lit()) {
				a.arithmetic(expr.X)
			}
			a.arithmetic(expr.Y)
			if op := expr.Op.String(); strings.HasSuffix(op, "=") && !listed("== != <= >=", op) {
				a.count(expr.X)
			}
		}
	}
}

// count records that arithmetic may assign to a variable.
func (a *analyzer) count(target syntax.ArithmExpr) {
	word, ok := target.(*syntax.Word)
	if !ok {
		return
	}
	name := word.Lit()
	if element, ok := word.Parts[0].(*syntax.ParamExp); ok && element.Index != nil && element.Param != nil {
		name = element.Param.Value
	}
	old, _ := a.lookup(name)
	a.assign(name, either(old, digits))
}

// operand analyses a word that bash evaluates as arithmetic.
func (a *analyzer) operand(word *syntax.Word) {
	parts := word.Parts
	if quoted, ok := parts[0].(*syntax.DblQuoted); ok && len(parts) == 1 && len(quoted.Parts) == 1 {
		parts = quoted.Parts
	}
	text := a.text(word)
	if p, ok := parts[0].(*syntax.ParamExp); ok && len(parts) == 1 && p.Param != nil && notNumeric(text) && p.Repl == nil && p.Slice == nil &&
		(p.Exp == nil || p.Exp.Op == syntax.DefaultUnsetOrNull && p.Exp.Word != nil && p.Exp.Word.Lit() != "" && !notNumeric(p.Exp.Word.Lit())) {
		text = p.Param.Value
		if !IsName(text) {
			text = effect.Gap
		}
	}
	a.evaluated(text)
}

// evaluated records text that bash evaluates as arithmetic. That can run a
// command: a name stands for its value, and the value may be a[$(command)].
func (a *analyzer) evaluated(text string) {
	risky := strings.ContainsAny(strings.ReplaceAll(text, digits, ""), effect.Gap+"[$`=")
	for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return !IsName("_" + string(c)) }) {
		value, _ := a.lookup(name)
		risky = risky || IsName(name) && (notNumeric(value) || setByBash(name) || name == "PWD" || a.blind)
	}
	if risky {
		a.unknown("arithmetic on text that may not be a number can run a command", text)
	}
}

// test analyses the inside of [[ ]].
func (a *analyzer) test(expr syntax.TestExpr) {
	switch expr := expr.(type) {
	case *syntax.Word:
		a.text(expr)
	case *syntax.ParenTest:
		a.test(expr.X)
	case *syntax.UnaryTest:
		word, ok := expr.X.(*syntax.Word)
		if !ok || expr.Op != syntax.TsVarSet {
			a.test(expr.X)
		} else if name := a.text(word); !IsName(name) {
			a.unknown("-v evaluates its operand", name)
		}
	case *syntax.BinaryTest:
		for _, side := range []syntax.TestExpr{expr.X, expr.Y} {
			if word, ok := side.(*syntax.Word); ok && listed("-eq -ne -lt -le -gt -ge", expr.Op.String()) {
				a.operand(word)
			} else {
				a.test(side)
			}
		}
	}
}
