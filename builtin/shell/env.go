package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const envFileTimeout = 30 * time.Second

var errEnvChanged = errors.New("the command did not run: CLAUDE_ENV_FILE set variables that change what it does. Repeat the call to have it judged with them")

// shellEnv leaves out the variables through which bash would run code, or read
// a command, differently from its analysis. It keeps programs from waiting for a person.
func shellEnv(env tool.Env, dir string, extra ...string) tool.Env {
	env = env.With(append([]string{"PWD=" + dir, "CLAUDECODE=1", "PAGER=cat", "GIT_PAGER=cat",
		"GIT_EDITOR=true", "EDITOR=false", "VISUAL=false", "GIT_TERMINAL_PROMPT=0"}, extra...)...)
	return slices.DeleteFunc(env, func(pair string) bool {
		switch name := nameOf(pair); name {
		case "BASH_ENV", "ENV", "SHELLOPTS", "BASHOPTS", "BASH_COMPAT", "BASH_XTRACEFD", "POSIXLY_CORRECT", "POSIX_PEDANTIC",
			"CDPATH", "OLDPWD", "GLOBIGNORE", "GLOBSORT", "EXECIGNORE", "IFS", "PS4", "PROMPT_COMMAND":
			return true
		default:
			return strings.HasPrefix(name, "BASH_FUNC_")
		}
	})
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}

// exports are the changes that the environment files make: NAME=value, or NAME alone for unset.
type exports []string

func (e exports) apply(env tool.Env) tool.Env {
	for _, change := range e {
		env = slices.DeleteFunc(slices.Clone(env), func(pair string) bool { return nameOf(pair) == nameOf(change) })
		if strings.Contains(change, "=") {
			env = append(env, change)
		}
	}
	return env
}

// envFileWrapper lists the environment before and after it runs the file named by $1 and
// the script on descriptor 4. Only a file with a BOM or CRLF is not sourced as it is.
const envFileWrapper = `__text=$(</dev/fd/4); exec 197>&3 3>&- 4<&-
__list() { local IFS=$'\n' __name; for __name in $(builtin compgen -e); do builtin printf '%s=%s\0' "$__name" "${!__name}"; done; builtin printf '\0'; } >&197
__run() { local __clean=${2#$'\xef\xbb\xbf'}; __clean=${__clean//$'\r\n'/$'\n'}; __clean=${__clean%$'\r'}; if [[ $1 && $__clean == "$2" ]]; then set -a; . "$1"; else set -a; eval "$__clean"; fi; set +aeu; }
__list; [[ -z $1 ]] || { __file=$(<"$1") && __run "$1" "$__file"; } || exit; __run "" "$__text"; __list`

// loadEnvFiles runs CLAUDE_ENV_FILE and the hooks' file in a shell of their own and
// keeps only their variables, so that no function, alias or option reaches the command.
// If the variables change what the command does, the new effects must pass as well.
func (c *command) loadEnvFiles(ctx context.Context) error {
	current, err := c.runEnvFiles(ctx)
	if err != nil || slices.Equal(current, c.exports) {
		return err
	}
	c.session.mu.Lock()
	c.session.exports = current
	c.session.mu.Unlock()

	judged := c.effects
	c.exports = current
	c.analyze(ctx)
	for _, e := range c.effects {
		if slices.ContainsFunc(judged, func(old effect.Effect) bool { return reflect.DeepEqual(old, e) }) {
			continue
		}
		// To leave the sandbox, a person has agreed to exact effects.
		if c.Unsandboxed || c.call.Guard.Check(e) != nil {
			return errEnvChanged
		}
	}
	return nil
}

func (c *command) runEnvFiles(ctx context.Context) (exports, error) {
	var hooks []byte
	if c.shell.options.EnvFile != nil {
		// The sandbox may hide this file, so its text is handed over. Usually there is none.
		hooks, _ = os.ReadFile(c.shell.options.EnvFile(c.call.Conversation))
	}
	var named string
	if path, err := c.call.PathFrom(c.call.Conversation.Root(), c.call.Env.Get("CLAUDE_ENV_FILE")); err == nil {
		if _, err := os.Stat(path.Real); err == nil {
			named = path.Given
		}
	}
	if len(hooks) == 0 && named == "" {
		return nil, nil
	}

	out := newCapture(c.call.Conversation, defaultInline)
	defer out.close()
	argv := []string{c.shell.bashShell.argv[0], "--norc", "-c", envFileWrapper, "bash", named}
	run, err := start(c.session.launcher, c.call.Guard.Profile().Base(), sandbox.Command{Argv: argv, Env: shellEnv(c.baseEnv(), c.dir), Dir: c.dir}, string(hooks), out, nil)
	if err != nil {
		return nil, err
	}
	end := run.wait(ctx, envFileTimeout)
	lists := strings.Split(end.report, "\x00\x00")
	if len(lists) != 3 {
		return nil, fmt.Errorf("the command did not run, because CLAUDE_ENV_FILE did not run to its end (%s); fix that file:\n%s", end.status(), out.take())
	}
	return difference(strings.Split(lists[0], "\x00"), strings.Split(lists[1], "\x00")), nil
}

func difference(before, after []string) (changes exports) {
	for _, pair := range after {
		if !slices.Contains(before, pair) && !strings.HasPrefix(pair, "_=") && !strings.HasPrefix(pair, "__") {
			changes = append(changes, pair)
		}
	}
	for _, pair := range before {
		if !slices.ContainsFunc(after, func(other string) bool { return nameOf(other) == nameOf(pair) }) {
			changes = append(changes, nameOf(pair))
		}
	}
	return changes
}
