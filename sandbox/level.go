package sandbox

import (
	"sync"

	"github.com/toolgate/toolgate/sandbox/confine"
)

// Kind is a way to confine processes.
type Kind string

// The kinds of sandbox.
const (
	// Namespaces is the whole sandbox, on Linux.
	Namespaces Kind = "namespaces"
	// Landlock, with seccomp, cannot restrict anything inside a writable folder, nor filter by domain.
	Landlock Kind = "landlock"
	// Seatbelt is sandbox-exec, on macOS.
	Seatbelt Kind = "sandbox-exec"
	None     Kind = "none"
)

// Support is what a machine offers.
type Support struct {
	Kind Kind
	// Why says what stands in the way of the whole sandbox. It is empty if nothing does.
	Why string
}

var probeOnce = sync.OnceValue(probe)

// Level finds out, once, what this machine offers.
func Level() Support { return probeOnce() }

// Caveat says what the profile asks for that this machine cannot enforce, or "" if nothing.
func Caveat(profile *confine.Profile) string {
	if !profile.Enabled {
		return ""
	}
	switch level := Level(); level.Kind {
	case None:
		return "Commands run with no sandbox, so the rules alone decide: " + level.Why + "."
	case Landlock:
		return "The sandbox is partial, so only the rules guard denied and protected files inside the working directories: " + level.Why + "."
	}
	return ""
}
