// Package cmdline works out what a shell script would do.
package cmdline

import (
	"path"
	"strings"

	"github.com/toolgate/toolgate/internal/tool"
)

// Analyze returns a script's effects. For now only one command of plain words is understood.
func Analyze(script string, dir string, env tool.Env) []tool.Effect {
	if strings.ContainsAny(script, "\n;&|<>()$`'\"\\*?[{=#~") {
		return []tool.Effect{{Kind: tool.Unknown, Name: script, Why: "it is not one plain command"}}
	}
	return []tool.Effect{{Kind: tool.Run, Command: &tool.Command{Argv: strings.Fields(script)}}}
}

type Spelling struct {
	Options     []string
	Operands    []Operand
	MoreOptions bool
}
type Operand struct {
	Text        string
	AfterOption bool
}

func Spell(argv []string) (s Spelling) {
	for _, word := range argv[1:] {
		s.Operands = append(s.Operands, Operand{Text: word})
	}
	return s
}
func ProgramName(word string) string              { return path.Base(word) }
func IsName(word string) bool                     { return word != "" }
func SafeAssignment(string) bool                  { return false }
func CouldBe(word, text string, prefix bool) bool { return strings.Contains(word, tool.Gap) }
func RunsAnything([]string) bool                  { return true }
func SubcommandLength([]string) int               { return 0 }
