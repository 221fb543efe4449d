package confine

import (
	"slices"

	"github.com/toolgate/toolgate/internal/fspath"
)

// Intersect returns a profile that opens only what both do, and closes what either does.
// Both must be for one account, and have no limits.
func Intersect(a, b *Profile) *Profile {
	if !b.Enabled {
		return a
	}
	if !a.Enabled {
		return b
	}
	return &Profile{
		Enabled:     true,
		Required:    a.Required || b.Required,
		NeedsMasks:  slices.Concat(a.NeedsMasks, b.NeedsMasks),
		Workdirs:    overlap(a.Workdirs, b.Workdirs),
		Writable:    slices.Concat(overlap(a.Writable, b.Writable), overlap(a.Writable, b.Workdirs), overlap(a.Workdirs, b.Writable)),
		TempClaims:  a.TempClaims,
		PrivateTemp: a.PrivateTemp,
		Caches:      a.Caches,
		ReadOnly:    slices.Concat(a.ReadOnly, b.ReadOnly),
		Hidden:      slices.Concat(a.Hidden, b.Hidden),
		Readable:    overlap(a.Readable, b.Readable),
		Mask:        func(path string, isDir bool) Access { return max(a.Mask(path, isDir), b.Mask(path, isDir)) },
		MayMask:     eitherMay(a.MayMask, b.MayMask),
		StateDir:    a.StateDir,
		Patterns:    bothPatterns(a, b),
		MaskRoots:   slices.Concat(a.MaskRoots, b.MaskRoots),
		WithheldEnv: slices.Concat(a.WithheldEnv, b.WithheldEnv),
		IsSecret:    eitherHolds(a.IsSecret, b.IsSecret),
		AllowHost:   bothAllow(a.AllowHost, b.AllowHost),
		Sockets:     overlap(a.reachableSockets(b), b.reachableSockets(a)),
		AllSockets:  a.AllSockets && b.AllSockets,
		Isolation:   a.Isolation,
	}
}

// reachableSockets returns p's sockets or, if it reaches all, those of other.
func (p *Profile) reachableSockets(other *Profile) []string {
	if p.AllSockets {
		return other.Sockets
	}
	return p.Sockets
}

// overlap returns the places that lie in a folder of each list.
func overlap(a, b []string) (common []string) {
	for _, x := range a {
		for _, y := range b {
			if fspath.Within(y, x) {
				common = append(common, x)
			} else if fspath.Within(x, y) {
				common = append(common, y)
			}
		}
	}
	return common
}

// bothAllow joins two filters, of which nil allows every host.
func bothAllow(a, b func(host string) bool) func(host string) bool {
	if a == nil {
		return b
	}
	if b == nil {
		return a
	}
	return func(host string) bool { return a(host) && b(host) }
}

// eitherHolds joins two tests, of which nil holds for nothing.
func eitherHolds(a, b func(string) bool) func(string) bool {
	if a == nil && b == nil {
		return nil
	}
	return func(text string) bool { return a != nil && a(text) || b != nil && b(text) }
}

// eitherMay joins two tests, of which nil passes every name.
func eitherMay(a, b func(name string) bool) func(name string) bool {
	if a == nil || b == nil {
		return nil
	}
	return func(name string) bool { return a(name) || b(name) }
}

func bothPatterns(a, b *Profile) func() ([]Pattern, bool) {
	return func() ([]Pattern, bool) {
		if a.Patterns == nil || b.Patterns == nil {
			return nil, false
		}
		first, isFirstWhole := a.Patterns()
		second, isSecondWhole := b.Patterns()
		return slices.Concat(first, second), isFirstWhole && isSecondWhole
	}
}
