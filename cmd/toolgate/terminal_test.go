package main

import (
	"fmt"
	"testing"

	"github.com/toolgate/toolgate/tool"
)

func TestDecliningWithAReason(t *testing.T) {
	fields := []tool.Field{{Name: "decision", Choices: []string{"once", "session", "always"}, Required: true}}
	const askedAgain = "asked again"
	for typed, want := range map[string]string{
		"no, use git rm": "use git rm", "N ./x is mine": "./x is mine", "no - later": "later", "No.": "", "n": "", "": "",
		"nothing else": askedAgain, "once, but carefully": askedAgain,
	} {
		lines := []string{typed, "no " + askedAgain}
		answer, err := fillForm(fields, func(string) (line string, _ error) {
			line, lines = lines[0], lines[1:]
			return line, nil
		})
		if err != nil || !answer.Declined || answer.Note != want {
			t.Errorf("%q gave %+v, %v", typed, answer, err)
		}
	}
}

func TestAChoiceOrOwnWordsTakeOneLine(t *testing.T) {
	fields := []tool.Field{{Name: "choice", Choices: []string{"Node", "Go"}, Other: "own"}, {Name: "own"}}
	for typed, want := range map[string]string{"2": "[Go] []", "node": "[Node] []", "no": "[] [no]", "Rust, please": "[] [Rust, please]", "": "[] []"} {
		prompts := 0
		answer, err := fillForm(fields, func(string) (string, error) {
			prompts++
			return typed, nil
		})
		got := fmt.Sprint(answer.Values["choice"], answer.Values["own"])
		if err != nil || prompts != 1 || got != want {
			t.Errorf("%q gave %s after %d prompts, %v", typed, got, prompts, err)
		}
	}
}
