package sandbox

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool"
)

const rerun = "repeat the call with dangerouslyDisableSandbox, which asks a person"

// advisor says what the sandbox has refused one command, and what would open it.
type advisor struct {
	layout *layout
	home   string
	// isolated is set for a team's user, who can open nothing.
	isolated bool
	output   string
	failed   bool
	// mentioned holds the refused paths that a result has named. It is shared with the launcher.
	mentioned map[string]bool
}

func (a advisor) on(met supervisor.Met) (notes []string) {
	writes := a.thatMatter(met.Writes)
	isHidden := func(path string) bool { return a.layout.Access(path) == supervisor.Hidden }
	hidden := slices.DeleteFunc(slices.Clone(writes), func(path string) bool { return !isHidden(path) })
	if len(hidden) > 0 {
		notes = append(notes, "The sandbox hides "+nameSome(hidden)+". Do without it.")
	}
	writes = slices.DeleteFunc(writes, isHidden)
	if len(writes) > 0 && !a.layout.Frozen {
		notes = append(notes, a.onWrites(writes))
	}
	if sockets := a.thatMatter(met.Sockets); len(sockets) > 0 {
		notes = append(notes, a.advise("The sandbox refused the socket "+nameSome(sockets)+".", "A person can add it to the setting sandbox.network.allowUnixSockets, or "+rerun+"."))
	}
	if met.Sudo {
		notes = append(notes, a.advise("Nothing gains privileges in the sandbox.", "To use sudo, "+rerun+"."))
	}
	if i := slices.IndexFunc(a.layout.uncommitted, a.isInOutput); i >= 0 && met.Git && a.failed {
		notes = append(notes, gitAdvice(a.layout.uncommitted[i], a.layout.uncommitted))
	}
	return notes
}

func (a advisor) isInOutput(path string) bool {
	if isRoutine(path) {
		return strings.Contains(a.output, path)
	}
	return strings.Contains(a.output, filepath.Base(path))
}

// isRoutine reports whether a tool tries to write path whenever it runs, and does without: Python's bytecode, Go's counters and man's pages.
func isRoutine(path string) bool {
	isIn := func(folder string) bool { return strings.Contains(path, folder) }
	isOnTheWayToCounters := strings.HasSuffix(path, "/.config") || strings.HasSuffix(path, "/.config/go")
	return isOnTheWayToCounters || slices.ContainsFunc([]string{"/__pycache__", "/go/telemetry", "/var/cache/man/"}, isIn)
}

// thatMatter picks among refused paths, since programs try many that they can do without: those that the
// command complained of or, if it failed with no such word, the last few that no result has named yet.
func (a advisor) thatMatter(refused []string) []string {
	picked := slices.DeleteFunc(slices.Clone(refused), func(path string) bool { return !a.isInOutput(path) })
	if len(picked) == 0 && a.failed {
		picked = slices.DeleteFunc(slices.Clone(refused), func(path string) bool {
			return a.mentioned[a.folderToOpen(path)] || isOptional(path)
		})
		picked = picked[max(0, len(picked)-3):]
	}
	for _, path := range picked {
		a.mentioned[a.folderToOpen(path)] = true
	}
	return picked
}

// isOptional knows what Python and Java try to write at every start, and never miss.
func isOptional(path string) bool {
	return isRoutine(path) || strings.Contains(path, "/hsperfdata_")
}

func (a advisor) onWrites(paths []string) string {
	var folders []string
	for _, path := range paths {
		folders = append(folders, a.folderToOpen(path))
	}
	// The refused path can itself be such a folder, as when a program sets its mode.
	holdsTooMuch := func(dir string) bool { return holdsAny(dir, append([]string{a.home}, a.layout.recorded...)) }
	folders = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(folders))), holdsTooMuch)
	refusal := "The sandbox refused to change " + nameSome(paths) + "."
	if !slices.ContainsFunc(paths, func(path string) bool { return a.layout.Access(path) != supervisor.Shared }) {
		refusal += " In /tmp, only what this project made can be changed; use a new name."
	}
	if len(folders) == 0 {
		return a.advise(refusal, "If it must, "+rerun+".")
	}
	return a.advise(refusal, "If it must, repeat the call with allowWrite: "+string(tool.JSON(folders[:min(len(folders), 5)]))+", which asks a person.")
}

// folderToOpen returns the narrowest place that lets a change at path be made: its folder, unless that holds too much else.
func (a advisor) folderToOpen(path string) string {
	// Git changes several parts of a repository in turn, as when it takes a push.
	dir := cmp.Or(gitFolderOf(path), filepath.Dir(path))
	crowded := []string{filepath.Join(a.home, ".config"), filepath.Join(a.home, ".local", "share"), filepath.Join(a.home, ".local", "state"), sharedtmp.Dir()}
	if holdsAny(dir, slices.Concat(crowded, a.layout.recorded)) || filepath.Dir(dir) == "/" {
		return lockedBy(path)
	}
	return dir
}

// gitFolderOf returns the git folder, bare or not, that holds path, or "".
func gitFolderOf(path string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		head, _ := fspath.Lstat(filepath.Join(dir, "HEAD"))
		objects, _ := fspath.Lstat(filepath.Join(dir, "objects"))
		if head.Exists && objects.Mode.IsDir() {
			return dir
		}
	}
	return ""
}

// lockedBy returns FILE for a new FILE.lock, since opening a file opens its lock too, and otherwise path.
func lockedBy(path string) string {
	file := strings.TrimSuffix(path, ".lock")
	lock, _ := fspath.Lstat(path)
	locked, _ := fspath.Lstat(file)
	if lock.Exists || locked.Mode.IsDir() {
		return path
	}
	return file
}

func (a advisor) onHosts(refused []string) []string {
	if refused == nil {
		return nil
	}
	return []string{a.advise("The sandbox blocked connections to "+nameSome(refused)+".", "Add the host to the setting sandbox.network.allowedDomains, or "+rerun+".")}
}

func (a advisor) advise(refusal, wayRound string) string {
	if a.isolated {
		return refusal + " Only the server's admin can change that."
	}
	return refusal + " " + wayRound
}
