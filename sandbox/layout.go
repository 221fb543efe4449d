package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
)

// use is what a process may do with a place. Of two for one path, the earlier wins.
type use uint8

const (
	hidden use = iota
	// screened is a hidden folder with places inside it that are not.
	screened
	readOnly
	writable
	// cached is writable, but the writes go to a private layer.
	cached
	// revealed can be read, though a folder above it is hidden.
	revealed
)

// rank says which restrictions on the folders above it a writable place overrides.
type rank uint8

const (
	plain   rank = iota // overrides none
	workdir             // stays writable inside a hidden folder
	ownTemp             // stays writable inside a hidden or a read-only folder
)

type place struct {
	Path string
	Use  use
	// Source is where the init process holds a cached place's layers.
	Source string
	rank   rank
}

// layout is one command's view of the files. Whatever it does not name is read-only.
type layout struct {
	// Places has each folder before those inside it.
	Places []place
	// Pins are the folders that must not be renamed, because that would carry a restricted
	// file off to a name that nothing restricts. The deepest come first.
	Pins []string
	// Sockets are the host's that stay reachable.
	Sockets []string
	// Offline is set when nothing but the proxy may be reached.
	Offline bool
	// NoSockets is set when nothing at all may be reached, and Frozen when nothing but the temp folder may be written.
	NoSockets, Frozen bool
	// SeesOthers leaves out Landlock, which keeps one command from looking into another. Only the system's own programs run so.
	SeesOthers bool
	// Pipes are FIFOs outside the writable places that can be written.
	Pipes []string
	// LoopbackOnly is set where there is no private network, and the supervisor makes each TCP connection.
	LoopbackOnly bool
	// ReadsOnly, unless nil, lists all that may be read.
	ReadsOnly []string
	// Bare is set when what the layout does not name does not exist. Links are then made, by their paths.
	Bare  bool
	Links map[string]string

	// SharesTemp is set when /tmp is writable, and a supervisor guards it by claims. OwnSockets are the places there whose sockets can be reached.
	SharesTemp bool
	OwnSockets []string
	claims     sharedtmp.Claims
	// allSockets is set when the host's Unix sockets can be reached, and sealed when nothing can open a read-only place.
	allSockets, sealed bool

	// recorded are the folders in which a supervisor keeps what is changed.
	recorded []string
	// hasMounts is set if mounts enforce the layout, and unconfined if nothing does.
	hasMounts, unconfined bool
	// uncommitted are the hidden files and folders that git tracks.
	uncommitted []string
	// patterns are for a sandbox that matches them itself, and committed the files that it leaves readable all the same.
	patterns  []confine.Pattern
	committed []string
	// pnpmStore may be "".
	pnpmStore string
	// absent are read-only places that do not exist, so that only the supervisor can guard them.
	absent []string
}

// plan resolves overlaps among the wanted places, and drops those that change nothing.
// root is the use of all other places: revealed or hidden.
func plan(root use, wanted []place) *layout {
	l := &layout{Bare: root == hidden}
	wanted = l.existing(openUp(wanted))
	slices.SortFunc(wanted, func(a, b place) int {
		return cmp.Or(comparePaths(a.Path, b.Path), cmp.Compare(a.Use, b.Use), cmp.Compare(b.rank, a.rank))
	})
	var shown []string
	for _, p := range wanted {
		if changes(hidden, p) {
			shown = append(shown, p.Path)
		}
	}
	wanted = slices.CompactFunc(wanted, func(a, b place) bool { return a.Path == b.Path })

	type level struct {
		place
		index int // in l.Places
	}
	above := []level{{place: place{Path: "/", Use: root}, index: -1}}
	for _, p := range wanted {
		for len(above) > 1 && !fspath.Within(above[len(above)-1].Path, p.Path) {
			above = above[:len(above)-1]
		}
		outer := above[len(above)-1]
		inSharedTemp := func() bool { return outer.index < 0 && sharedtmp.Holds(p.Path) }
		if p.Use == readOnly && outer.Use == revealed && !inSharedTemp() {
			above = append(above, level{place: p}) // needs no mount, but overrides writable places inside it
			continue
		}
		mounted := p
		if p.Use == readOnly && outer.Use == hidden && slices.Contains(shown, p.Path) {
			mounted.Use = revealed // forbidding writes must not take it out of sight
		}
		if !changes(outer.Use, mounted) {
			continue
		}
		switch outer.Use {
		case hidden:
			if outer.index >= 0 {
				l.Places[outer.index].Use = screened
			}
		case writable:
			for dir := filepath.Dir(p.Path); len(dir) > len(outer.Path); dir = filepath.Dir(dir) {
				l.Pins = append(l.Pins, dir)
			}
		}
		above = append(above, level{p, len(l.Places)})
		l.Places = append(l.Places, mounted)
	}
	slices.Sort(l.Pins)
	l.Pins = slices.Compact(l.Pins)
	slices.Reverse(l.Pins)
	return l
}

// comparePaths takes the separator for the lowest character, so that all that is in a folder follows it directly.
func comparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// changes reports whether inner makes a difference inside a folder with the use outer.
func changes(outer use, inner place) bool {
	switch outer {
	case hidden:
		return inner.Use == revealed || inner.rank >= workdir
	case readOnly:
		return inner.Use == hidden || inner.rank == ownTemp
	case revealed:
		return inner.Use != revealed
	default:
		return inner.Use == hidden || inner.Use == readOnly
	}
}

// openUp handles what is to be readable in a hidden place. Inside a writable folder, which git may
// track, the siblings are hidden one by one: behind a screen they would seem to have been deleted.
func openUp(wanted []place) (opened []place) {
	var shown, writables []string
	for _, p := range wanted {
		if p.Use == revealed || p.rank >= workdir {
			shown = append(shown, p.Path)
		}
		if p.Use == writable {
			writables = append(writables, p.Path)
		}
	}
	for _, p := range wanted {
		switch {
		case p.Use == writable && p.Path == "/":
			for _, path := range besides("/", []string{"/proc", "/sys", "/dev"}) {
				opened = append(opened, place{Path: path, Use: writable, rank: p.rank})
			}
		case p.Use != hidden || !holdsAny(p.Path, shown):
			opened = append(opened, p)
		case slices.ContainsFunc(wanted, func(other place) bool { return other.Path == p.Path && other.Use == revealed }):
		case !slices.Contains(shown, p.Path) && insideAny(writables, p.Path):
			for _, path := range besides(p.Path, shown) {
				opened = append(opened, place{Path: path, Use: hidden})
			}
			if !holdsAny(p.Path, writables) {
				opened = append(opened, place{Path: p.Path, Use: readOnly})
			}
		default:
			opened = append(opened, p)
		}
	}
	return opened
}

// existing drops what is not there. It adds the target of a read-only link, since a write would go there.
func (l *layout) existing(wanted []place) (present []place) {
	for _, p := range wanted {
		info, err := os.Lstat(p.Path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			if p.Use == readOnly {
				l.absent = append(l.absent, p.Path)
			}
			continue
		}
		if err == nil && info.Mode().Type() == fs.ModeSymlink {
			if p.Use > readOnly {
				continue // a command may have planted it
			}
			if target, err := filepath.EvalSymlinks(p.Path); err == nil && p.Use == readOnly {
				present = append(present, place{Path: target, Use: readOnly})
			}
		}
		present = append(present, p)
	}
	return present
}

// paths lists the places that have one of the uses.
func paths(places []place, uses ...use) (found []string) {
	for _, p := range places {
		if slices.Contains(uses, p.Use) {
			found = append(found, p.Path)
		}
	}
	return found
}

// besides lists the fewest entries that cover all of root but the holes.
func besides(root string, holes []string) (cover []string) {
	switch {
	case slices.Contains(holes, root):
		return nil
	case !holdsAny(root, holes):
		return []string{root}
	}
	entries, _ := os.ReadDir(root) // a folder that cannot be listed contributes nothing
	for _, entry := range entries {
		cover = append(cover, besides(filepath.Join(root, entry.Name()), holes)...)
	}
	return cover
}

func insideAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return fspath.Within(dir, path) })
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return fspath.Within(dir, path) })
}

func devices(profile *confine.Profile) string {
	named := slices.DeleteFunc(slices.Concat(profile.Workdirs, profile.Writable), func(path string) bool { return !strings.HasPrefix(path, "/dev/") })
	return strings.Join(named, string(filepath.ListSeparator))
}
