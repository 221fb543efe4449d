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
				a.assignNumber(expr.X)
			}
		case *syntax.BinaryArithm:
			target, isWord := expr.X.(*syntax.Word)
			onlyAssignsName := isWord && expr.Op == syntax.Assgn && IsName(target.Lit())
			if !onlyAssignsName {
				a.arithmetic(expr.X)
			}
			a.arithmetic(expr.Y)
			if op := expr.Op.String(); strings.HasSuffix(op, "=") && !listed("== != <= >=", op) {
				a.assignNumber(expr.X)
			}
		}
	}
}

// assignNumber records that arithmetic may assign to a variable.
func (a *analyzer) assignNumber(target syntax.ArithmExpr) {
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
	param, isParam := parts[0].(*syntax.ParamExp)
	if isParam && len(parts) == 1 && notNumeric(text) && isValueOrNumber(param) {
		// In arithmetic, $name means the same as name.
		text = param.Param.Value
		if !IsName(text) {
			text = effect.Gap
		}
	}
	a.evaluated(text)
}

// isValueOrNumber reports whether an expansion is $name, or ${name:-number}.
func isValueOrNumber(p *syntax.ParamExp) bool {
	if p.Param == nil || p.Repl != nil || p.Slice != nil {
		return false
	}
	if p.Exp == nil {
		return true
	}
	if p.Exp.Op != syntax.DefaultUnsetOrNull || p.Exp.Word == nil {
		return false
	}
	fallback := p.Exp.Word.Lit()
	return fallback != "" && !notNumeric(fallback)
}

// evaluated records text that bash evaluates as arithmetic. That can run a
// command: a name stands for its value, and the value may be a[$(command)].
func (a *analyzer) evaluated(text string) {
	risky := strings.ContainsAny(strings.ReplaceAll(text, digits, ""), effect.Gap+"[$`=")
	for name := range strings.FieldsFuncSeq(text, func(c rune) bool { return !IsName("_" + string(c)) }) {
		value, _ := a.lookup(name)
		mayHoldText := notNumeric(value) || setByBash(name) || name == "PWD" || a.expansionUnknown
		if IsName(name) && mayHoldText {
			risky = true
		}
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
