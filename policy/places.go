package policy

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

// realPlaces are the places as the kernel finds them.
type realPlaces struct {
	home, state, output, binary string
	caches                      string
	denyWrite                   []string
	workdirs, readable          []string
	// guarded holds each guarded path as given and as found.
	guarded []string
	// plainGuarded and plainState are in the spelling of [plainPath]. Each is set only if there are other spellings.
	plainGuarded []string
	plainState   string
}

func (p *ruleset) resolvePlaces() *realPlaces {
	all := func(names ...string) (found []string) {
		for _, name := range names {
			if name != "" {
				found = append(found, realPath(name))
			}
		}
		return found
	}
	guarded := append([]string{p.places.Binary, p.places.ConfigDir}, p.places.Guarded...)
	guarded = slices.DeleteFunc(append(guarded, all(guarded...)...), func(name string) bool { return name == "" })
	slices.Sort(guarded)
	places := &realPlaces{
		home:      realPath(p.places.Home),
		state:     realPath(p.places.StateDir),
		output:    realPath(p.places.OutputDir),
		caches:    realPath(p.places.Caches),
		binary:    realPath(p.places.Binary),
		workdirs:  all(append([]string{p.places.Workspace}, p.permissions.AdditionalDirectories...)...),
		readable:  all(append([]string{p.places.OutputDir, p.places.Caches}, p.places.Readable...)...),
		denyWrite: all(p.sandbox.Filesystem.DenyWrite...),
		guarded:   slices.Compact(guarded),
	}
	if foldPaths || p.anyCase() || !isASCII(strings.Join(places.guarded, "")) {
		for _, name := range places.guarded {
			places.plainGuarded = append(places.plainGuarded, plainPath(name, p.anyCase()))
		}
	}
	if p.anyCase() || !isASCII(places.state) {
		places.plainState = plainPath(places.state, p.anyCase())
	}
	return places
}

// secret reports whether name is toolgate's own state or a process's environment.
func (p *ruleset) secret(name string) bool {
	if p.inState(name) {
		return !p.keptForAccount(name)
	}
	return strings.HasPrefix(name, "/proc/") && (strings.HasSuffix(name, "/environ") || strings.HasSuffix(name, "/mem"))
}

func (p *ruleset) inState(name string) bool {
	places := p.resolved()
	if fspath.Within(foldPath(places.state), foldPath(name)) {
		return true
	}
	return places.plainState != "" && fspath.Within(places.plainState, plainPath(name, p.anyCase()))
}

// keptForAccount reports whether a name in the state folder is the account's own: its saved output, build caches or workspace.
func (p *ruleset) keptForAccount(name string) bool {
	places, workspace := p.resolved(), p.places.Workspace
	workspaceInState := workspace != places.state && fspath.Within(places.state, workspace)
	return fspath.Within(places.output, name) || fspath.Within(places.caches, name) || workspaceInState && fspath.Within(workspace, name)
}

func (p *ruleset) guarded(name string) bool {
	places := p.resolved()
	if places.plainGuarded == nil {
		return holder(places.guarded, name) != ""
	}
	return holder(places.plainGuarded, plainPath(name, p.anyCase())) != ""
}

// holdsGuarded reports whether a walk from dir may meet a guarded path.
func (p *ruleset) holdsGuarded(dir string, walk *effect.Walk) bool {
	return slices.ContainsFunc(p.resolved().guarded, func(guarded string) bool {
		below, ok := under(plainPath(dir, p.anyCase()), plainPath(guarded, p.anyCase()))
		return ok && cmdline.Selects(walk, append(strings.Split(below, "/"), filepath.Base(dir)))
	})
}
