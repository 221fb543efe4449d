//go:build !linux

package sandbox

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/confine"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Main must be called by main and TestMain. Only Linux has helpers for it to run.
func Main() {}

const noSupervisor = "only Linux has one"

func probe() Support {
	if _, err := os.Stat(sandboxExec); runtime.GOOS != "darwin" || err != nil {
		return Support{Kind: None, Why: "the sandbox needs Linux, or macOS with sandbox-exec", Unwatched: noSupervisor}
	}
	return Support{Kind: Seatbelt, Unwatched: noSupervisor}
}

// initProcess needs no process here: sandbox-exec confines each command.
type initProcess struct {
	launcher     *Launcher
	initKey      initKey
	caches       caches
	proxyAddress string
	relayAddress string
}

// report is never reached: an isolated sandbox needs namespaces.
func (*initProcess) report(*confine.Isolation) {}

func (l *Launcher) startInit(key initKey, found caches, _ cachestore.Store) (*initProcess, error) {
	// Go keeps its build cache under ~/Library here, and would not follow XDG_CACHE_HOME.
	init := &initProcess{launcher: l, initKey: key, caches: append(found, cache{Path: "/Library/Caches", variable: "GOCACHE"})}
	if key.PrivateNetwork {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		init.proxyAddress = listener.Addr().String()
		l.proxy.Serve(listener)
	}
	return init, nil
}

func (init *initProcess) start(l *layout, c Command) (*Process, error) {
	c.Argv = slices.Concat([]string{sandboxExec, "-p", init.rules(l)}, c.Argv)
	return init.launcher.startDirect(c)
}

// rules writes a layout in Seatbelt's language, in which the last rule that matches wins.
func (init *initProcess) rules(l *layout) string {
	var b strings.Builder
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	rule := func(format string, paths ...string) {
		for _, path := range paths {
			fmt.Fprintf(&b, format+"\n", `"`+quote.Replace(path)+`"`)
		}
	}
	b.WriteString(`(version 1) (allow default) (deny file-write*) (deny appleevent-send) (deny lsopen) (deny job-creation)
(deny signal process-info*) (allow signal process-info* (target same-sandbox))
(allow file-write* (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd"))
`)
	for _, p := range l.Places {
		switch p.Use {
		case hidden, screened:
			rule("(deny file-read-data file-write* (subpath %s))", p.Path)
		case readOnly:
			rule("(deny file-write* (subpath %s))", p.Path)
		case revealed:
			rule("(allow file-read-data (subpath %s))", p.Path)
		default:
			rule("(allow file-read-data file-write* (subpath %s))", p.Path)
		}
	}
	rule("(deny file-write-unlink (literal %s))", l.Pins...)
	if l.Offline {
		b.WriteString("(deny network-outbound (remote ip))\n")
		rule("(allow network-outbound (remote ip %s))", strings.Replace(init.proxyAddress, "127.0.0.1", "localhost", 1))
		if init.relayAddress != "" {
			rule("(allow network-outbound (remote ip %s))", strings.Replace(init.relayAddress, "127.0.0.1", "localhost", 1))
		}
	}
	if l.NoSockets {
		b.WriteString("(deny network*)\n")
	} else if !init.initKey.AllSockets {
		b.WriteString("(deny network-outbound (remote unix-socket))\n")
		rule("(allow network-outbound (remote unix-socket (subpath %s)))", slices.Concat(paths(l.Places, writable), l.Sockets, l.OwnSockets, []string{"/private/var/run/mDNSResponder"})...)
	}
	return b.String()
}

func (*initProcess) hostSockets(*confine.Profile, []place, []string) []place { return nil }
func (*initProcess) takeNotes() []string                                     { return nil }
func (*initProcess) listen() (net.Listener, error)                           { return net.Listen("tcp", "127.0.0.1:0") }
func (*initProcess) serves(uint16) bool                                      { return false }
func (*initProcess) alive() bool                                             { return true }
func (*initProcess) close()                                                  {}
