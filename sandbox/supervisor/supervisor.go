// Package supervisor decides on what a running command does. It puts each program that starts and each file that
// changes to the call's guard, has what is replaced kept for undo, and makes the changes that a person has allowed
// past the sandbox's read-only mounts.
//
// The kernel's limits enforce; the supervisor records and grants.
package supervisor

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/sandbox/seccomp"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/undo"
)

// Layout is a command's view of the files.
type Layout interface {
	// Records reports whether changes to path are kept for undo: it is in a working directory, or in the git folder of one.
	Records(path string) bool
	// Access says what the sandbox lets the command do at path.
	Access(path string) Access
	// Holds reports whether a mount keeps path from being removed or renamed, and HidesUnder whether anything below it is hidden.
	Holds(path string) bool
	HidesUnder(path string) bool
	// TempClaims are the project's files in /tmp. It is the zero value if /tmp is not shared with the command.
	TempClaims() sharedtmp.Claims
	// Reaches reports whether the command can connect to the Unix socket at path.
	Reaches(path string) bool
	// PnpmStore is the folder in which pnpm keeps packages, or "".
	PnpmStore() string
	// SharesHost reports whether the sandbox has the host's devices and network. It then refuses all terminals and, with a link, all connections.
	SharesHost() bool
}

// Link is a command's way out of a closed network.
type Link interface {
	// Connect comes before a TCP connection, and Listening before a call to listen.
	Connect(ctx context.Context, to netip.AddrPort) error
	Listening(socket uint64)
}

// Access is what the sandbox lets a command do with a path.
type Access uint8

// The kinds of access.
const (
	Writable Access = iota
	// Masked is read-only inside a place that is writable, and Outside is read-only for being in no such place.
	Masked
	Outside
	// Closed is read-only whatever anyone allows.
	Closed
	Hidden
	// Shared is in /tmp, where only the supervisor keeps a command from other people's files.
	Shared
	// Private is writable, but not the place that this process has under that name.
	Private
)

// Options connect a supervisor to its call.
type Options struct {
	Guard     tool.Guard
	Recording *undo.Recording
	// Command is shown to a person who is asked about something that it does.
	Command string
	// Repositories are the git folders that the conversation's commands have made.
	Repositories *Repositories
}

// Supervisor watches one command, and all that it leaves running.
type Supervisor struct {
	options Options
	// ctx ends the questions that are open when the command is stopped.
	ctx    context.Context
	cancel context.CancelFunc
	// stopped is closed when the command must be ended, and what it changed taken back.
	stopped chan struct{}

	// These belong to the goroutine that serves the calls.
	layout Layout
	// link is nil while the network is the host's.
	link     Link
	programs programs
	git      gitFolders
	// hasPnpmStore is set once a person has opened that to the command.
	hasPnpmStore bool

	mu sync.Mutex // guards the fields below
	// notes are for the model.
	notes []string
	met   Met
	clock clock

	askingForHost sync.Mutex // guards hosts, and is held while a person is asked
	// hosts holds the answer for each host that the command has wanted.
	hosts map[string]answer
}

// maxNotes bounds what a command that tries the same thing over and over can pile up.
const maxNotes = 8

// New returns a supervisor for a command that is yet to start.
func New(options Options) *Supervisor {
	s := &Supervisor{options: options, stopped: make(chan struct{}), hosts: map[string]answer{}}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s
}

// Begin gives the supervisor the command's layout and any link, and returns the handler for its calls.
func (s *Supervisor) Begin(layout Layout, link Link) seccomp.Handler {
	s.layout, s.link = layout, link
	return s
}

// End says that the command's last process has gone, or that it never started.
func (s *Supervisor) End() {
	s.options.Recording.Close()
}

// Abort ends any question that is open, and refuses those to come. It goes with stopping the command.
func (s *Supervisor) Abort() { s.cancel() }

// Stopped is closed once the command has met something that it may not change. It should then be
// killed, and what it has changed taken back: half of its work is worse than none.
func (s *Supervisor) Stopped() <-chan struct{} { return s.stopped }

// IsStopped reports whether Stopped is closed.
func (s *Supervisor) IsStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

func (s *Supervisor) stop(why error) {
	s.note(why.Error())
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.IsStopped() {
		close(s.stopped)
	}
}

func (s *Supervisor) note(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.notes = appendNew(s.notes, text)
}

func appendNew(list []string, item string) []string {
	if len(list) >= maxNotes || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// TakeNotes returns what the model has yet to hear.
func (s *Supervisor) TakeNotes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes := s.notes
	s.notes = nil
	return notes
}

// Met is what a command has run into that may explain a failure.
type Met struct {
	// Writes and Sockets are the last paths at which the sandbox refused a change, or a connection.
	Writes, Sockets []string
	// Git is set if it started git, and Sudo if it started a program that raises privileges.
	Git, Sudo bool
}

// Met returns that, so far.
func (s *Supervisor) Met() Met {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.met
}

// keepLatest adds to one of the lists of s.met.
func (s *Supervisor) keepLatest(list *[]string, path string) {
	const most = 64
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(*list, path) {
		*list = append((*list)[max(0, len(*list)-most):], path)
	}
}

// WantedListener implements [seccomp.Handler].
func (s *Supervisor) WantedListener() {
	s.note("A program tried to supervise its own children with seccomp, and a process can have only one supervisor. " +
		"If it cannot do without, repeat the call with dangerouslyDisableSandbox, which runs it unwatched.")
}
