// Package loginshell learns what the person's terminal has: the variables and functions that their shell's start-up files define.
package loginshell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/tool"
)

const (
	timeout   = 10 * time.Second
	maxReport = 16 << 20
	// systemPath is what a new terminal starts with. toolgate's own PATH may lead into a folder that commands can write.
	systemPath = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
	// marker sets the parts of a report apart from each other, and from what the start-up files print.
	marker      = "\x00toolgate\x00"
	printMarker = `printf '\000toolgate\000'`
)

// Profile is what a shell had once its start-up files had run. The zero value adds nothing.
type Profile struct {
	Variables tool.Env
	// Functions holds each one's definition, by its name.
	Functions map[string]string
}

// dialect is what differs from one shell to another.
type dialect struct {
	// files are the start-up files, from the home.
	files []string
	// printFunctions prints each function's name and definition, with a NUL after both. It is "" where bash could not read them.
	printFunctions string
}

var dialects = map[string]dialect{
	"bash": {
		files:          []string{".bash_profile", ".bash_login", ".profile", ".bashrc"},
		printFunctions: `while IFS= read -r __name; do printf '%s\000' "$__name"; declare -f -- "$__name"; printf '\000'; done <<<"$(compgen -A function)"`,
	},
	"zsh": {
		files:          []string{".zshenv", ".zprofile", ".zshrc", ".zlogin"},
		printFunctions: `for __name in ${(k)functions}; do printf '%s\000' "$__name"; typeset -f -- "$__name"; printf '\000'; done`,
	},
	"fish": {files: []string{".config/fish/config.fish", ".config/fish/fish_variables", ".config/fish/conf.d"}},
	"sh":   {files: []string{".profile"}},
	"dash": {files: []string{".profile"}},
	"ksh":  {files: []string{".profile", ".kshrc"}},
}

// shell is the person's, with what it is started with.
type shell struct {
	dialect
	path, home string
	env        tool.Env
}

// newShell takes from own, which is toolgate's environment, only what a new terminal has as well.
func newShell(own tool.Env, bash string) shell {
	s := shell{path: own.Get("SHELL"), home: own.Get("HOME"), env: tool.Env{"PATH=" + systemPath, "TERM=dumb", "CLAUDECODE=1"}}
	if s.path == "" {
		s.path = bash
	}
	s.dialect = dialects[filepath.Base(s.path)]
	for _, name := range []string{"HOME", "USER", "LOGNAME", "SHELL", "LANG", "ZDOTDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"} {
		if value := own.Get(name); value != "" {
			s.env = append(s.env, name+"="+value)
		}
	}
	return s
}

// stamp describes the start-up files. It is "" if there are none.
func (s shell) stamp() (stamp string) {
	for _, dir := range []string{s.home, s.env.Get("ZDOTDIR")} {
		for _, name := range s.files {
			info, err := os.Stat(filepath.Join(dir, name))
			if err == nil && filepath.IsAbs(dir) {
				stamp += fmt.Sprintln(name, info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return stamp
}

// skipsBashrc reports whether a login shell would leave out ~/.bashrc, which most terminals do run.
func (s shell) skipsBashrc() bool {
	if filepath.Base(s.path) != "bash" {
		return false
	}
	for _, name := range []string{".bash_profile", ".bash_login", ".profile"} {
		if text, err := os.ReadFile(filepath.Join(s.home, name)); err == nil {
			return !strings.Contains(string(text), "bashrc")
		}
	}
	return true
}

// run starts the shell as a terminal would, in the home, and ends whatever that leaves running.
func (s shell) run() (Profile, error) {
	steps := []string{printMarker, "/usr/bin/env -0", printMarker, s.printFunctions, printMarker}
	if s.skipsBashrc() {
		steps = slices.Insert(steps, 0, "[ ! -f ~/.bashrc ] || . ~/.bashrc")
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	report := proc.Buffer{Limit: maxReport}
	cmd := exec.CommandContext(ctx, s.path, "-l", "-i", "-c", strings.Join(steps, "\n"))
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.WaitDelay = s.env, s.home, &report, 100*time.Millisecond
	process, err := proc.Start(cmd)
	if err != nil {
		return Profile{}, err
	}
	_ = process.Wait() // the report shows how far it came
	process.Kill()
	parts := strings.Split(string(report.Data), marker)
	switch {
	case len(parts) == 4:
		return Profile{Variables: s.parseVariables(parts[1]), Functions: parseFunctions(parts[2])}, nil
	case ctx.Err() != nil:
		return Profile{}, fmt.Errorf("they took more than %v", timeout)
	}
	return Profile{}, errors.New("they exit, or start another program in the shell's place")
}

// parseVariables leaves out those that are about that one shell.
func (s shell) parseVariables(list string) tool.Env {
	return slices.DeleteFunc(strings.Split(list, "\x00"), func(pair string) bool {
		switch name, _, isPair := strings.Cut(pair, "="); name {
		case "_", "SHLVL", "PWD", "OLDPWD", "TERM", "PS1", "SSH_AGENT_PID", "GPG_TTY":
			return true
		default:
			return !isPair || name == ""
		}
	})
}

func parseFunctions(list string) map[string]string {
	functions := map[string]string{}
	fields := strings.Split(list, "\x00")
	for i := 0; i+1 < len(fields); i += 2 {
		functions[fields[i]] = fields[i+1]
	}
	// Bash would call the first unasked, and the second is never to differ from its analysis.
	delete(functions, "command_not_found_handle")
	delete(functions, "cd")
	delete(functions, "")
	return functions
}
