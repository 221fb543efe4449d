package sandbox

import (
	"fmt"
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
	// Unwatched says why no supervisor can run. It is empty if one can.
	Unwatched string
}

var probeOnce = sync.OnceValue(probe)

// Level finds out, once, what this machine offers.
func Level() Support { return probeOnce() }

// Enforcement says what this machine's sandbox can do.
func Enforcement() confine.Enforcement {
	level := Level()
	return confine.Enforcement{Writes: level.Kind != None, Masks: level.Why == "", Watches: level.Unwatched == ""}
}

// Shortfall returns an error if the profile is one under which nothing may run on this machine.
func Shortfall(profile *confine.Profile) error { return Level().shortfall(profile) }

func (s Support) shortfall(profile *confine.Profile) error {
	switch {
	case profile.Isolation != nil && s.Kind != Namespaces:
		return fmt.Errorf("a team's server starts no process outside a whole sandbox, and here %s", s.Why)
	case !profile.Enabled:
		return nil
	case profile.Required && s.Kind == None:
		return fmt.Errorf("sandbox.failIfUnavailable is set, and this machine offers no sandbox: %s", s.Why)
	case profile.NeedsMasks != nil && s.Kind == Landlock:
		return fmt.Errorf("sandbox.failIfUnavailable is set, and this machine's partial sandbox cannot enforce %s inside a writable folder: %s", nameSome(profile.NeedsMasks), s.Why)
	}
	return nil
}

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

// WatchCaveat says what is lost where no supervisor can run, or is "".
func (s Support) WatchCaveat() string {
	if s.Unwatched == "" {
		return ""
	}
	return "No supervisor watches commands here, as " + s.Unwatched + ". Undo keeps only the files that a command's text names, and command rules do not bind what a script starts."
}
