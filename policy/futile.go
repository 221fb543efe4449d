package policy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/tool/effect"
)

// Futile returns an error if a yes could not make the call work, because its command writes where the sandbox does not let it.
// The error says what would work.
func (p *Policy) Futile(req Request) error {
	if !req.Sandboxed || !takesCommand(req.Tool.Name) || !p.confines(req) {
		return nil
	}
	profile := p.Guard(req).Profile()
	open := realPaths(profile.Workdirs, slices.Concat(profile.Writable, []string{"/dev"}))
	for _, e := range req.Effects {
		name := e.Path.Real
		if e.Kind != effect.Write || name == "" || cmdline.InTemp(&e) || holder(open, name) != "" || fspath.Within(req.Temp, name) || p.sandboxMayOpen(name) {
			continue
		}
		instead := ", or repeat the call with dangerouslyDisableSandbox, which asks a person"
		if p.places.Isolation != nil {
			instead = ""
		}
		return fmt.Errorf("nobody was asked, since the sandbox keeps %s read-only whatever the answer. Write in the workspace or under $TMPDIR%s", e.Path.Given, instead)
	}
	return nil
}

// sandboxMayOpen errs towards true for the places that the sandbox finds by itself: git's folder and build caches.
func (p *Policy) sandboxMayOpen(name string) bool {
	below, inHome := under(p.resolved().home, name)
	first, _, _ := strings.Cut(below, "/")
	return inHome && (strings.HasPrefix(first, ".") || first == "go" || first == "Library") || strings.Contains(filepath.ToSlash(name), ".git/")
}
