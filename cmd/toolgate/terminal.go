package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

var errNotConfirmed = errors.New("not confirmed; nothing was changed")

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// terminal is the controlling terminal. A pipe cannot stand in for it, and no tool's child has one.
type terminal struct {
	in, out *os.File
	lines   *bufio.Reader
}

func openTerminal() (*terminal, error) {
	inName, outName := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		inName, outName = "CONIN$", "CONOUT$"
	}
	in, err := os.Open(inName)
	if err != nil {
		return nil, errors.New("this needs a person at a terminal, and there is none")
	}
	out, err := os.OpenFile(outName, os.O_WRONLY, 0)
	if err != nil {
		in.Close()
		return nil, err
	}
	return &terminal{in: in, out: out, lines: bufio.NewReader(in)}, nil
}

func (t *terminal) close() {
	t.in.Close()
	t.out.Close()
}

// prompt shows text and returns the line typed.
func (t *terminal) prompt(text string) (string, error) {
	fmt.Fprint(t.out, termtext.Safe(text))
	line, err := t.lines.ReadString('\n')
	if err != nil {
		fmt.Fprintln(t.out)
	}
	return strings.TrimSpace(line), err
}

// confirm shows what is about to be granted, and returns nil if the person types y.
func confirm(text string) error {
	t, err := openTerminal()
	if err != nil {
		return err
	}
	defer t.close()
	if answer, _ := t.prompt(text + " [y/N] "); !isYes(answer) {
		return errNotConfirmed
	}
	return nil
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// terminalAsker puts a call's questions to the person who made it.
type terminalAsker struct{}

func (terminalAsker) Ask(ctx context.Context, question tool.Question) (tool.Answer, error) {
	t, err := openTerminal()
	if err != nil {
		return tool.Answer{}, tool.ErrNoAnswer
	}
	defer t.close()
	defer context.AfterFunc(ctx, t.close)()
	return t.ask(question)
}

func (t *terminal) ask(question tool.Question) (tool.Answer, error) {
	fmt.Fprintln(t.out, termtext.Safe(question.Message))
	return fillForm(question.Fields, t.prompt)
}

// fillForm prompts for a line until each field has an answer.
func fillForm(fields []tool.Field, prompt func(string) (string, error)) (tool.Answer, error) {
	answer := tool.Answer{Values: map[string][]string{}}
	for _, field := range fields {
		if slices.ContainsFunc(fields, func(choice tool.Field) bool { return choice.Other != "" && choice.Other == field.Name }) {
			continue
		}
		for text := fieldPrompt(field); ; text = "That is none of the choices." + fieldPrompt(field) {
			typed, err := prompt(text)
			if err != nil {
				return answer, tool.ErrNoAnswer
			}
			answer.Values[field.Name] = pick(field, typed)
			if answer.Values[field.Name] != nil || typed == "" && !field.Required {
				break
			}
			if field.Other != "" {
				answer.Values[field.Other] = []string{typed}
				break
			}
			if note, declines := readNo(typed); declines {
				return tool.Answer{Declined: true, Note: note}, nil
			}
		}
	}
	return answer, nil
}

// readNo reads an empty line, or "n" or "no" and then perhaps a reason, as in "no, use git rm".
func readNo(typed string) (note string, declines bool) {
	end := strings.IndexAny(typed+" ", " \n,.:;!")
	if typed != "" && !strings.EqualFold(typed[:end], "n") && !strings.EqualFold(typed[:end], "no") {
		return "", false
	}
	rest := strings.TrimLeft(typed[end:], ",.:;!")
	return strings.TrimPrefix(strings.TrimSpace(rest), "- "), true
}

func fieldPrompt(field tool.Field) string {
	prompt := "\n" + cmp.Or(field.Title, field.Name)
	for i, choice := range field.Choices {
		prompt += fmt.Sprintf("  [%d] %s", i+1, choice)
	}
	if field.Multiple {
		prompt += "  (several, with commas)"
	}
	if field.Other != "" {
		prompt += "  or your own words"
	}
	if field.Required {
		prompt += "  [n] no, and why"
	}
	return prompt + ": "
}

// pick reads a choice by its number or the start of its name; "y" is the first. It returns nil for anything else.
func pick(field tool.Field, typed string) (picked []string) {
	if typed == "" {
		return nil
	}
	if field.Choices == nil {
		return []string{typed}
	}
	words := []string{typed}
	if field.Multiple {
		words = strings.Split(typed, ",")
	}
	for _, word := range words {
		word = strings.ToLower(strings.TrimSpace(word))
		at := choiceFor(field, word)
		if at < 0 {
			return nil
		}
		picked = append(picked, field.Choices[at])
	}
	return picked
}

// choiceFor returns the index of the choice that a word in lower case stands for, or -1.
func choiceFor(field tool.Field, word string) int {
	number, err := strconv.Atoi(word)
	if err == nil && number >= 1 && number <= len(field.Choices) {
		return number - 1
	}
	at := slices.IndexFunc(field.Choices, func(choice string) bool { return strings.EqualFold(choice, word) })
	// Where a person may write their own words, "no" must not be taken for "Node".
	if at >= 0 || word == "" || err == nil || field.Other != "" {
		return at
	}
	at = slices.IndexFunc(field.Choices, func(choice string) bool { return strings.HasPrefix(strings.ToLower(choice), word) })
	if at < 0 && isYes(word) {
		return 0
	}
	return at
}
