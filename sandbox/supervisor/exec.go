package supervisor

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// maxRemembered bounds the processes whose commands are remembered, and rememberedWords each command.
	maxRemembered   = 20_000
	rememberedWords = 32
)

// programs is what the supervisor knows of the programs that have started.
type programs struct {
	// shellStarted is set after the first, which is toolgate's own interpreter.
	shellStarted bool
	// running holds the command that each process started last.
	running map[int][]string
	// answers holds, by command line, whether one that needed a full judgement may run.
	answers map[string]bool
}

// Exec implements [seccomp.Handler].
func (s *Supervisor) Exec(call *seccomp.ExecCall) bool {
	p := &s.programs
	if !p.shellStarted {
		p.shellStarted, p.running, p.answers = true, map[int][]string{}, map[string]bool{}
		return true
	}
	if s.IsStopped() {
		return false
	}
	// A caller can give a program any first word, so it is named by its file.
	argv := append([]string{call.Path.Given}, call.Argv[min(1, len(call.Argv)):]...)
	if call.Path.Real == "" && len(call.Argv) > 0 {
		argv[0] = call.Argv[0]
	}
	command := &effect.Command{Argv: argv, Program: call.Path.Real}
	start := effect.Effect{Kind: effect.Run, How: effect.Watched, Command: command}
	if s.options.Guard.Check(start) != nil && !s.mayStart(start, call.Thread) {
		return false
	}
	s.noteProgram(filepath.Base(argv[0]))
	if len(p.running) >= maxRemembered {
		clear(p.running) // at worst, a person is asked again
	}
	p.running[call.Thread] = slices.Clone(argv[:min(len(argv), rememberedWords)])
	return true
}

// mayStart judges in full a program that the rules do not simply allow.
func (s *Supervisor) mayStart(start effect.Effect, thread int) bool {
	p, command := &s.programs, start.Command
	// A program's other names, as in /bin and /usr/bin, are no new question.
	command.Text = effect.Quote(append([]string{filepath.Base(command.Argv[0])}, command.Argv[1:]...))
	if allowed, known := p.answers[command.Text]; known {
		return allowed
	}
	inner := command
	for _, id := range seccomp.Lineage(thread) {
		if argv := p.running[id]; argv != nil {
			inner.Via = &effect.Command{Argv: argv}
			inner = inner.Via
		}
	}
	err := s.Seek(start, "Start "+strings.TrimSpace(command.Text))
	if err != nil {
		s.note(err.Error())
	}
	p.answers[command.Text] = err == nil
	return err == nil
}

func (s *Supervisor) noteProgram(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.met.Git = s.met.Git || name == "git"
	s.met.Sudo = s.met.Sudo || effect.RaisesPrivileges(name)
}
