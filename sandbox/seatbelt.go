package sandbox

import (
	_ "embed" // for the base profile
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/sandbox/confine"
)

// This file writes a layout in the language of Seatbelt, which is macOS's sandbox. The last rule that matches wins.

//go:embed seatbelt.sb
var seatbeltBase string

// seatbeltRules is a profile in the making.
type seatbeltRules struct{ strings.Builder }

// add writes the rule once for each value, which it quotes.
func (r *seatbeltRules) add(format string, values ...string) {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	for _, value := range values {
		fmt.Fprintf(r, format+"\n", `"`+escape.Replace(value)+`"`)
	}
}

// seatbelt returns the profile for sandbox-exec. systemTemp are the folders that macOS gives the user, whatever $TMPDIR says.
func (l *layout) seatbelt(systemTemp []string) string {
	var r seatbeltRules
	r.WriteString(seatbeltBase)
	if !l.Frozen {
		r.add("(allow file-write* (subpath %s))", systemTemp...)
	}
	for _, p := range l.Places {
		switch p.Use {
		case hidden, screened:
			r.add("(deny file-read-data file-write* (subpath %s))", p.Path)
		case readOnly:
			r.add("(deny file-write* (subpath %s))", p.Path)
		case revealed:
			r.add("(allow file-read-data (subpath %s))", p.Path)
		default:
			r.add("(allow file-read-data file-write* (subpath %s))", p.Path)
		}
	}
	r.add("(deny file-write* (subpath %s))", l.absent...)
	for _, pattern := range l.patterns {
		r.addPattern(pattern)
	}
	r.add("(allow file-read-data (literal %s))", l.committed...)
	r.add("(deny file-write-unlink (literal %s))", l.unmovable()...)
	l.addNetwork(&r)
	return r.String()
}

func (r *seatbeltRules) addPattern(pattern confine.Pattern) {
	var filter seatbeltRules
	filter.add("(regex %s)", pattern.Match)
	filter.add("(require-not (regex %s))", pattern.Except...)
	operations := "file-write*"
	if pattern.Access == confine.Hidden {
		operations = "file-read-data file-write*"
	}
	fmt.Fprintf(r, "(deny %s (require-all %s))\n", operations, strings.TrimSpace(filter.String()))
}

// unmovable lists the folders whose renaming would take what is restricted in them to a path that no rule names.
func (l *layout) unmovable() []string {
	pins := slices.Clone(l.Pins)
	for _, dir := range slices.Concat(paths(l.Places, writable), l.recorded) {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			pins = append(pins, dir)
		}
	}
	slices.Sort(pins)
	return slices.Compact(pins)
}

func (l *layout) addNetwork(r *seatbeltRules) {
	if l.NoSockets {
		return
	}
	r.WriteString(`(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
`)
	if !l.Offline {
		r.WriteString(`(allow network-outbound (remote ip "*:*"))
(allow network-outbound (remote unix-socket (literal "/private/var/run/mDNSResponder")))
(allow mach-lookup (global-name "com.apple.SystemConfiguration.DNSConfiguration" "com.apple.SystemConfiguration.configd" "com.apple.networkd"))
`)
	}
	own := slices.Concat(paths(l.Places, writable), l.OwnSockets)
	reachable := slices.Concat(own, l.Sockets)
	if l.allSockets {
		reachable = []string{"/"}
	}
	r.add("(allow network-bind network-inbound (local unix-socket (subpath %s)))", own...)
	r.add("(allow network-outbound (remote unix-socket (subpath %s)))", reachable...)
}
