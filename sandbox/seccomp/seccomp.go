// Package seccomp stops a process tree at each call that starts a program, changes a file or connects, and lets a handler
// in another process decide on it. Reads are never stopped. It knows the system calls, and nothing of rules or undo.
//
// What it reads from a process's memory can be changed before the kernel reads it again. So a refusal here
// can be got round by a program that tries, and a call that a handler grants is made by [Perform] from the handler's own copy.
package seccomp

import (
	"io/fs"
	"net/netip"

	"github.com/toolgate/toolgate/internal/fspath"
)

// Handler decides on the calls of one process tree, one at a time. While it takes its time, the tree waits.
type Handler interface {
	// Exec returns false to refuse the start of a program.
	Exec(*ExecCall) bool
	File(*FileCall) Verdict
	// Connect decides on a TCP connection. ConnectUnix and Listen only tell of those calls, the last with the socket's inode.
	Connect(to netip.AddrPort) Verdict
	ConnectUnix(path string)
	Listen(socket uint64)
	// WantedListener says that a program has tried to install a supervisor of its own, which the kernel refuses.
	WantedListener()
}

// Verdict is what becomes of a call on a file, or of a connection.
type Verdict uint8

// The verdicts.
const (
	// Continue leaves the call to the kernel, with all of the process's limits.
	Continue Verdict = iota
	Refuse
	// Perform makes the call in the handler's process, past the limits of the caller's mounts.
	Perform
	// Done reports success: the handler has seen to it.
	Done
)

// ExecCall is a program about to start.
type ExecCall struct {
	// Thread is the caller's id, as the handler's process sees it.
	Thread int
	// Path is the program's file, as it was named and as it is found.
	Path fspath.Path
	Argv []string
}

// Operation is what a call does to a file.
type Operation uint8

// The operations.
const (
	// Write opens for writing or truncates, and Append opens a file that can then only grow. Both may make the file.
	Write Operation = iota
	Append
	// Make makes a folder, a link or anything else that fails if the name exists.
	Make
	Remove
	Chmod
	// Touch sets times.
	Touch
	// Move renames Entry to To, Exchange swaps them, and Link makes To another name of Entry.
	Move
	Exchange
	Link
	// OpenTerminal opens a device in /dev/pts. Perform does so only for the process that holds its other end.
	OpenTerminal
)

// FileCall is a change about to be made.
type FileCall struct {
	Thread    int
	Operation Operation
	// Entry is nil for a link to a file that has no name yet.
	Entry, To *fspath.Entry
	// MayOnlyRead marks an opening for reading and writing, which programs try first even when they only read.
	MayOnlyRead bool
	// MakesFolder marks a Make that is mkdir.
	MakesFolder bool
	// CopiesMask marks a Make of a socket that nobody may open, which is what cp and rsync take a hidden file for.
	CopiesMask bool

	// perform makes the call in this process. It returns a descriptor for the caller, or -1.
	perform     func(umask fs.FileMode) (fd int, err error)
	closeOnExec bool
}
