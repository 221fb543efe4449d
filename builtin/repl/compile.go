package repl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/parser"
	"github.com/dop251/goja/token"
)

// compile makes a program whose value is the code as an async function, so that it can await.
// The function returns its last expression, and what it declares at its top becomes global.
func compile(code string) (*goja.Program, error) {
	program, function, err := parse(code)
	// As a statement, {a: 1} would be a block.
	if trimmed := strings.TrimSpace(code); strings.HasPrefix(trimmed, "{") && strings.HasSuffix(trimmed, "}") {
		if p, f, notObject := parse("(" + code + ")"); notObject == nil {
			program, function, err = p, f, nil
		}
	}
	if err != nil {
		return nil, err
	}
	program.DeclarationList, function.DeclarationList = function.DeclarationList, nil
	statements := function.Body.List
	function.Body.List = nil
	for i, statement := range statements {
		if last, ok := statement.(*ast.ExpressionStatement); ok && i == len(statements)-1 {
			statement = &ast.ReturnStatement{Return: last.Idx0(), Argument: last.Expression}
		}
		if _, ok := statement.(*ast.FunctionDeclaration); ok {
			program.Body = slices.Insert(program.Body, len(program.Body)-1, statement)
		} else {
			function.Body.List = append(function.Body.List, asAssignments(statement)...)
		}
	}
	return goja.CompileAST(program, false)
}

func parse(code string) (*ast.Program, *ast.FunctionLiteral, error) {
	// The empty statement keeps a "use strict" from being a directive, under which assignments would make no globals.
	program, err := parser.ParseFile(nil, "code", "(async function () {;"+code+"\n})", 0, parser.WithDisableSourceMaps)
	if list, ok := errors.AsType[parser.ErrorList](err); ok && len(list) > 0 {
		return nil, nil, fmt.Errorf("SyntaxError: %s (line %d)", list[0].Message, min(list[0].File.Position(list[0].Offset).Line, strings.Count(code, "\n")+1))
	}
	if err != nil {
		return nil, nil, err
	}
	if statement, ok := program.Body[0].(*ast.ExpressionStatement); ok && len(program.Body) == 1 {
		if function, ok := statement.Expression.(*ast.FunctionLiteral); ok {
			return program, function, nil
		}
	}
	return nil, nil, errors.New("SyntaxError: a } has no { before it")
}

// asAssignments rewrites let, const and class. They then outlast the function, and later code can declare them again.
func asAssignments(statement ast.Statement) (rewritten []ast.Statement) {
	assign := func(target, value ast.Expression) {
		if value == nil {
			value = &ast.Identifier{Name: "undefined", Idx: target.Idx0()}
		}
		rewritten = append(rewritten, &ast.ExpressionStatement{Expression: &ast.AssignExpression{Operator: token.ASSIGN, Left: target, Right: value}})
	}
	switch statement := statement.(type) {
	case *ast.LexicalDeclaration:
		for _, binding := range statement.List {
			assign(binding.Target, binding.Initializer)
		}
	case *ast.ClassDeclaration:
		assign(statement.Class.Name, statement.Class)
	default:
		return []ast.Statement{statement}
	}
	return rewritten
}
