package shell

import (
	"bytes"
	"context"
	_ "embed" // for the two scripts
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const powerShellDescription = `Run a PowerShell 7 command, with no profile. Use it for .ps1 scripts and cmdlets; otherwise prefer Bash, which starts faster. ` +
	`The current directory, sandbox, limits and background tasks are those of Bash.`

const parseTimeout = 30 * time.Second

var (
	//go:embed powershell_run.ps1
	powerShellWrapper string
	//go:embed powershell_parse.ps1
	powerShellParser string
)

// loadsWhileParsing finds the keywords that make PowerShell load code before anything runs.
var loadsWhileParsing = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)(^|[;{(>=&|\r])[\s\p{Z}\x{85}\x{0B}]*(using|configuration)\b`)
})

// parsedScript is the output of the parser script.
type parsedScript struct {
	Commands []struct {
		// Argv starts with the command's own name, and Alias is what the script called it.
		Argv  []string
		Alias string
		Text  string
	}
	Writes  []string
	Unknown []string
}

func (s *Shell) powerShell() *tool.Tool {
	path, unavailable := locate("pwsh")
	argv := func(script string) []string {
		return []string{path, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script}
	}
	return s.commandTool("PowerShell", powerShellDescription, interpreter{
		name:        "powershell",
		argv:        argv(powerShellWrapper),
		env:         powerShellEnv(),
		rules:       tool.PowerShellRules,
		unavailable: unavailable,
		localOnly:   "its parser would run outside a team's sandbox; start pwsh from Bash",
		analyze: func(ctx context.Context, call *tool.Call, script, dir string, env tool.Env) []effect.Effect {
			parsed, err := parsePowerShell(ctx, argv(powerShellParser), script, env)
			if err != nil {
				parsed.Unknown = []string{fmt.Sprintf("PowerShell's parser failed: %v", err)}
			}
			return parsed.effects(call, script, dir)
		},
	})
}

func powerShellEnv() []string {
	return []string{"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "NO_COLOR=1"}
}

// parsePowerShell hands the script to PowerShell's parser as data. Nothing of it runs.
func parsePowerShell(ctx context.Context, argv []string, script string, env tool.Env) (parsed parsedScript, err error) {
	if loadsWhileParsing().MatchString(script) {
		return parsedScript{Unknown: []string{"it loads modules or assemblies"}}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, parseTimeout)
	defer cancel()
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// The parser is outside the sandbox, so it gets no variable that could name code to load.
	cmd.Env = append(powerShellEnv(), "HOME="+env.Get("HOME"), "PATH="+os.Getenv("PATH"), "DOTNET_ROOT="+os.Getenv("DOTNET_ROOT"), "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
	cmd.Stdin, cmd.Stdout = strings.NewReader(script), &out
	parser, err := proc.Start(cmd)
	if err != nil {
		return parsed, err
	}
	if err := parser.Wait(); err != nil {
		return parsed, err
	}
	return parsed, json.Unmarshal(out.Bytes(), &parsed)
}

func (p parsedScript) effects(call *tool.Call, script, dir string) (effects []effect.Effect) {
	moves := false
	for _, c := range p.Commands {
		command := &effect.Command{Argv: c.Argv, Text: c.Text, FoldCase: true}
		effects = append(effects, effect.Effect{Kind: effect.Run, Command: command})
		if c.Alias != "" {
			// This spelling needs no allow rule of its own, but a deny rule can name it.
			spelt := &effect.Command{Argv: append([]string{c.Alias}, c.Argv[1:]...), Text: c.Text, FoldCase: true, Role: effect.Harmless}
			effects = append(effects, effect.Effect{Kind: effect.Run, Command: spelt})
		}
		moves = moves || strings.HasSuffix(strings.ToLower(c.Argv[0]), "-location")
		for _, word := range c.Argv[1:] {
			if path, err := call.PathFrom(dir, strings.ReplaceAll(word, `\`, "/")); err == nil && !strings.HasPrefix(word, "-") {
				effects = append(effects, effect.Effect{Kind: effect.Read, Path: path, How: effect.AsMention, Command: command})
			}
		}
	}
	unknown := p.Unknown
	for _, target := range p.Writes {
		if path, err := call.PathFrom(dir, strings.ReplaceAll(target, `\`, "/")); err == nil && !moves {
			effects = append(effects, effect.Writes(path))
		} else {
			unknown = append(unknown, "the file that it redirects to is only known when it runs")
		}
	}
	if len(unknown) > 0 {
		effects = append(effects, effect.Effect{Kind: effect.Unknown, Name: script, Why: unknown[0]})
	}
	return effects
}
