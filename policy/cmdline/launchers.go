package cmdline

import (
	"slices"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

// tmux analyses each of the commands, separated by semicolons, that tmux is given.
func (a *analyzer) tmux(c *effect.Command, words []string) {
	var command []string
	for i, word := range words {
		text, ends := strings.CutSuffix(word, ";")
		if strings.HasSuffix(text, `\`) && ends {
			text, ends = text[:len(text)-1]+";", false
		}
		if text != "" || !ends {
			command = append(command, text)
		}
		if (ends || i == len(words)-1) && command != nil {
			a.tmuxCommand(c, command)
			command = nil
		}
	}
}

func (a *analyzer) tmuxCommand(c *effect.Command, command []string) {
	a.steps++
	if a.steps > maxSteps {
		return
	}
	name := command[0]
	if hasGap(name) || listed("source source-file paste-buffer pasteb", name) {
		a.inline(c, effect.Gap, nil)
		return
	}
	p := lookup("tmux " + name)
	if p == nil {
		a.inline(c, "", command[1:])
		return
	}
	line := p.parse(command[1:])
	a.subshell(func() {
		a.enter(c, line.values(p.chdir))
		switch {
		case p.grammar == keysGrammar:
			a.sendKeys(c, line)
		case len(line.operands) == 1:
			a.startScript(c, line.operands[0])
		default:
			a.start(c, nil, line.operands)
		}
	})
}

// sendKeys analyses the keys that tmux sends to a pane. They may be meant for some other program than a shell.
func (a *analyzer) sendKeys(c *effect.Command, line commandLine) {
	var text strings.Builder
	for _, key := range line.operands {
		switch {
		case listed("Enter enter ENTER C-m C-j KPEnter C-c", key):
			text.WriteByte('\n')
		case key == "Space":
			text.WriteByte(' ')
		default:
			text.WriteString(key)
		}
	}
	script := text.String()
	switch {
	case line.has("-H"):
		a.inline(c, effect.Gap, nil)
	case hasGap(script) || len(script) > maxTrusted || len(completeStatements(script)) == 0:
		a.inline(c, script, []string{script})
	default:
		a.startScript(c, script)
	}
}

// screen analyses the command of a new session. Its options have no regular form.
func (a *analyzer) screen(c *effect.Command, args []string) {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case !strings.HasPrefix(arg, "-"):
			a.start(c, nil, args[i:])
			return
		case listed("-ls -list -wipe", arg) || arg != "-Logfile" && strings.ContainsAny(arg, "XQrx"):
			return
		case arg == "-Logfile" || strings.ContainsAny(arg[len(arg)-1:], "SctehpsT"):
			i++
		}
	}
}

// parallel analyses GNU parallel's command, to which each argument after ::: or line of input is added.
func (a *analyzer) parallel(c *effect.Command, line commandLine) {
	isSource := func(word string) bool { return strings.HasPrefix(word, ":::") }
	end := slices.IndexFunc(line.operands, isSource)
	switch {
	case len(line.operands) == 0 && a.stdin.known:
		a.startScript(c, a.stdin.text)
	case len(line.operands) == 0 || line.operands[0] == "::::":
		a.mayRunUnseen(c, "it runs whatever its input holds")
	case end == 0:
		a.startScript(c, strings.Join(slices.DeleteFunc(slices.Clone(line.operands), isSource), "\n"))
	default:
		command, inputs := line.operands, []string{`"$@"`}
		if end > 0 {
			command = command[:end]
			if !slices.ContainsFunc(line.operands[end+1:], isSource) && line.operands[end] == ":::" {
				inputs = line.operands[end+1:]
			}
		}
		script := strings.Join(command, " ")
		if !strings.Contains(script, "{}") {
			script += " {}"
		}
		for _, input := range inputs {
			a.charge(len(script) * (1 + len(input)))
			if a.steps > maxSteps {
				return
			}
			if input != `"$@"` {
				input = "'" + strings.ReplaceAll(input, "'", `'\''`) + "'"
			}
			a.startScript(c, strings.ReplaceAll(script, "{}", input))
		}
	}
}
