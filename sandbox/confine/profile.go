// Package confine says what a child process may reach. The policy writes a profile, and the sandbox enforces it.
package confine

import (
	"context"
	"net/netip"

	"github.com/toolgate/toolgate/sandbox/sharedtmp"
)

// Profile is what the rules mean for a child process. All paths are real and absolute.
// A profile is immutable, and the same pointer is handed out until the rules or the root change.
type Profile struct {
	// Enabled is false when the person switched the sandbox off.
	Enabled bool
	// Required refuses to run anything where the machine offers no sandbox.
	Required bool
	// NeedsMasks names the rules that only a mask inside a writable folder enforces, if nothing may run without them.
	NeedsMasks []string

	// Workdirs are the working directories: writable, and searched for entries that Mask restricts.
	Workdirs []string
	// Writable are further writable places.
	Writable []string
	// TempClaims, unless zero, opens /tmp to a watched command, for these files and new ones.
	TempClaims sharedtmp.Claims
	// PrivateTemp, for an account with a boundary, is the writable folder that it has as /tmp. It may be "".
	PrivateTemp string
	// Caches is the folder that keeps what the project's commands add to the build caches. It may be "".
	Caches string
	// ReadOnly and Hidden are fixed paths. They need not exist.
	ReadOnly []string
	Hidden   []string
	// Readable are places under a hidden folder that can be read all the same.
	Readable []string
	// Mask gives the access to an entry in or under one of Workdirs or MaskRoots.
	// What it says of a folder holds for all beneath. It makes no system call.
	Mask func(path string, isDir bool) Access
	// MayMask, unless nil, is a quick test. A name that fails it gets the access of any unremarkable name in its folder.
	MayMask func(name string) bool
	// Patterns says what Mask does, for a sandbox that matches paths itself. isWhole is false if some rule cannot be put so.
	Patterns func() (patterns []Pattern, isWhole bool)
	// MaskRoots are folders outside Workdirs under which a pattern hides entries.
	MaskRoots []string
	// StateDir is toolgate's own folder, where processes meet to share a large workspace's watcher. It must be hidden.
	StateDir string
	// WithheldEnv names the variables that a process does not inherit.
	WithheldEnv []string
	// IsSecret, if set, says of a NAME=value pair that a process does not inherit it either.
	IsSecret func(pair string) bool

	// AllowHost is nil while the network is the host's. Otherwise the network is
	// private, and it says which hosts a process may reach if no supervisor judges for it.
	AllowHost func(host string) bool
	// Sockets are the host's Unix sockets that stay reachable; AllSockets keeps them all.
	Sockets    []string
	AllSockets bool

	// Isolation is set for an account with a boundary. Of the host's files, its processes then see
	// only the system's programs and the places named above. Nothing less than the whole sandbox will do.
	Isolation *Isolation

	// Limits, and the further writable folders in Opened, hold for one command. base is then the profile that the conversation's commands share.
	Limits Limits
	Opened []string
	base   *Profile
}

// Limits confine a command that runs only because it is taken to do no more than its text says.
type Limits struct {
	// Offline leaves it no socket.
	Offline bool
	// ReadOnly leaves nothing writable but the temp folder.
	ReadOnly bool
	// ReadsInside leaves nothing readable but the places that the profile opens, and the system's own files.
	ReadsInside bool
}

// And returns the limits of both.
func (l Limits) And(other Limits) Limits {
	return Limits{Offline: l.Offline || other.Offline, ReadOnly: l.ReadOnly || other.ReadOnly, ReadsInside: l.ReadsInside || other.ReadsInside}
}

// ForCommand returns the profile as it is for one command.
func (p *Profile) ForCommand(limits Limits, opened []string) *Profile {
	own := *p
	own.Limits, own.Opened, own.base = limits, opened, p.Base()
	return &own
}

// Base returns the profile without what holds for one command.
func (p *Profile) Base() *Profile {
	if p.base != nil {
		return p.base
	}
	return p
}

// Enforcement says what this machine's sandbox can do.
type Enforcement struct {
	// Writes is set if the kernel keeps writes to the places that a profile opens, and can take the network away.
	Writes bool
	// Masks is set if it also hides and protects files inside a writable folder.
	Masks bool
	// Watches is set if a supervisor sees each program that a command starts, and each file that it changes.
	Watches bool
}

// Isolation is what sets apart the sandbox of one account on a shared server.
type Isolation struct {
	// MayDial judges the address that a host's name has led to.
	MayDial func(host string, to netip.AddrPort) bool
	// Repositories lists the URLs of those that the admin lists, and GitLogin returns the user's own for one of their hosts.
	Repositories func() []string
	GitLogin     func(ctx context.Context, host string) (user, password string, err error)
	// MaxProcesses bounds each sandbox, and MaxMemory each process, in bytes. 0 is no bound.
	MaxProcesses, MaxMemory uint64
	// Started is told of each sandbox: its first process, how to end it, and when it has ended.
	Started func(pid int, kill func(why string), ended <-chan struct{})
}

// Pattern restricts the paths that Match, an extended regular expression, and none of Except.
type Pattern struct {
	Match  string
	Except []string
	Access Access
}

// Access is how much of an entry a sandboxed process gets.
type Access uint8

// The levels of access, loosest first.
const (
	Open Access = iota
	ReadOnly
	Hidden
)
