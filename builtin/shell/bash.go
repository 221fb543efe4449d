package shell

import (
	"context"

	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const bashDescription = `Run a bash command. There is no terminal and stdin is empty. cd carries over to the next call; variables do not. ` +
	`stdout and stderr come back together; long output is cut and saved to a file. ` +
	`Prefer Read, Edit, Glob and Grep to cat, sed, find and grep. Run servers and long jobs with run_in_background. ` +
	`Commands are sandboxed: they can write to the working directories, $TMPDIR and new names in /tmp, and cannot read logins or denied files. Undo takes back what they change.`

// bashWrapper reads the command from descriptor 4, which keeps it whole at any
// length and out of reach of pkill -f. It reports the last directory on what was
// descriptor 3, moved out of the script's way. It reports twice, since a script
// can exit early or replace the trap. It is one line, so errors number the script's own.
const bashWrapper = `__toolgate=$(</dev/fd/4); exec 197>&3 3>&- 4<&-; ` +
	`trap '{ ` + reportDir + `; } 2>/dev/null' EXIT; ` +
	`eval "$__toolgate"; ` +
	`{ __toolgate=$?; ` + reportDir + `; } 2>/dev/null; exit "$__toolgate"`

const reportDir = `set +ex; { builtin printf "\0"; builtin pwd -P; } >&197 || :`

func bashInterpreter() interpreter {
	path, unavailable := locate("bash")
	return interpreter{
		name:        "bash",
		argv:        []string{path, "--norc", "-c", bashWrapper, "bash"},
		rules:       tool.BashRules,
		unavailable: unavailable,
		analyze: func(_ context.Context, call *tool.Call, script, dir string, env tool.Env) []effect.Effect {
			return cmdline.Analyze(script, dir, env, call.Conversation.Account.Boundary)
		},
	}
}

func (s *Shell) bash() *tool.Tool {
	return s.commandTool("Bash", bashDescription, s.bashShell)
}
