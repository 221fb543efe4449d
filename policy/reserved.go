package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

const onlyAPerson = "Only a person may run toolgate approve, trust, console, token or init, or change its servers, in a terminal of their own."

// reservedCommands are those of toolgate's that only a person may run.
var reservedCommands = []string{"approve", "approvals", "trust", "console", "token", "init", "mcp"}

// runsReserved says whether a command is one of those. It looks at every word, since any program may be a wrapper that the analysis does not know.
func (j *judge) runsReserved(c *effect.Command) certainty {
	if c == nil || c.Role >= effect.Editing {
		return no
	}
	// Past so many mentions only the next few words are read, which keeps the work in proportion.
	const maxMentions, fewWords = 50, 16
	mentions := 0
	for i, word := range c.Argv {
		name, _, _ := strings.Cut(cmdline.ProgramName(word), "@")
		isBinary := i == 0 && c.Program != "" && c.Program == j.resolved().binary
		isSelf := isBinary || j.namesToolgate(name)
		mayBeSelf := i == 0 && strings.Contains(name, effect.Gap)
		if !isSelf && !mayBeSelf {
			continue
		}
		rest := c.Argv[i:]
		mentions++
		if mentions > maxMentions {
			rest = rest[:min(len(rest), fewWords)]
		}
		if found := reservedIn(rest, isSelf, i == 0); found != no {
			return found
		}
	}
	return no
}

// startsReserved is runsReserved for a process, whose program is known.
func (j *judge) startsReserved(c *effect.Command) bool {
	isSelf := c.Program != "" && c.Program == j.resolved().binary || j.namesToolgate(cmdline.ProgramName(c.Argv[0]))
	return isSelf && reservedIn(c.Argv, true, true) == yes
}

func (j *judge) namesToolgate(program string) bool {
	return strings.EqualFold(program, "toolgate") || j.places.Binary != "" && program == filepath.Base(j.places.Binary)
}

// reservedIn looks at the subcommand in argv. Its first word is toolgate if isSelf, and else may be.
// isProgram says that the word is the command's program, and not one of its arguments.
func reservedIn(argv []string, isSelf, isProgram bool) certainty {
	for _, operand := range cmdline.Spell(argv).Operands {
		for _, reserved := range reservedCommands {
			match := matchWord(reserved, operand.Text)
			if match == no || onlyLooks(reserved, argv) {
				continue
			}
			unknownSubcommand := match == maybe && isProgram && !operand.AfterOption
			if isSelf && (match == yes || unknownSubcommand) {
				return yes
			}
			if match == yes {
				return maybe
			}
		}
		// An operand after an option may be its value, with the subcommand still to come.
		if !operand.AfterOption {
			break
		}
	}
	return no
}

// onlyLooks knows the uses of a reserved command that change nothing. Watching approvals answers them.
func onlyLooks(command string, argv []string) bool {
	switch command {
	case "approvals":
		return !slices.ContainsFunc(argv, func(w string) bool { return strings.HasPrefix(w, "--watch") })
	case "mcp":
		after := argv[slices.Index(argv, "mcp")+1:]
		return len(after) == 0 || slices.Contains([]string{"list", "get", "--help", "-h"}, after[0])
	default:
		return false
	}
}
