// Package shell provides the tools that run commands and manage background tasks.
package shell

import (
	"os/exec"
	"runtime"
	"sync"

	"github.com/toolgate/toolgate/builtin/shell/loginshell"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

const family = "shell"

// Options connect the tools to the rest of toolgate. All are optional.
type Options struct {
	// EnvFile names the file to which a conversation's SessionStart hooks append exports. It need not exist.
	EnvFile func(*tool.Conversation) string
	// LoginShell gives the local user's commands what their terminal has, but for the variables named in Secrets.
	LoginShell *loginshell.Cache
	Secrets    []string
	// Undo keeps what commands change. Without it they are not watched.
	Undo *undo.Store
	// MaxOutput returns the setting bashOutputMaxChars, or 0.
	MaxOutput func() int
}

// Shell is the family of tools.
type Shell struct {
	options   Options
	bashShell interpreter
	sessions  tool.Slot[*session]
}

// session is the family's state for one conversation.
type session struct {
	conversation *tool.Conversation
	launcher     *sandbox.Launcher
	repositories supervisor.Repositories
	// login is loaded for the first command.
	login       func() login
	loginLearnt sync.Once
	// caveats holds what results have said of the things that this machine cannot do.
	caveats sync.Map

	mu      sync.Mutex // guards the fields below
	tasks   []*Task
	lastID  int
	exports exports // what the environment files gave when they last ran
}

// New returns the family. It starts nothing.
func New(options Options) *Shell {
	s := &Shell{options: options, bashShell: bashInterpreter()}
	s.sessions.New = s.newSession
	return s
}

func (s *Shell) newSession(c *tool.Conversation) *session {
	opened := &session{conversation: c, launcher: sandbox.NewForShell()}
	opened.login = sync.OnceValue(func() login { return s.loadLogin(c.Account) })
	c.OnEnd(opened.end)
	return opened
}

// Tools lists the family's tools.
func (s *Shell) Tools() []*tool.Tool {
	return []*tool.Tool{s.bash(), s.taskOutput(), s.taskStop(), s.monitor(), sleep(), s.powerShell()}
}

// Launcher returns the one that runs a conversation's commands, for others to share. It is closed with the conversation.
func (s *Shell) Launcher(c *tool.Conversation) *sandbox.Launcher { return s.sessions.Of(c).launcher }

// Serves reports whether a port of the host's loopback leads to a server in the conversation's sandbox.
func (s *Shell) Serves(c *tool.Conversation, port uint16) bool { return s.Launcher(c).Serves(port) }

func (s *session) end() {
	var stopping sync.WaitGroup
	for _, task := range s.list() {
		stopping.Go(task.halt)
	}
	stopping.Wait()
	s.launcher.Close()
}

// locate finds an interpreter on toolgate's own PATH, which no project setting can change.
func locate(program string) (path, unavailable string) {
	if runtime.GOOS == "windows" {
		return "", "the shell tools need Linux or macOS; run toolgate in WSL to have them"
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", program + " is not on PATH; install it and restart toolgate"
	}
	return path, ""
}
