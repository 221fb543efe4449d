//go:build !linux

package sandbox

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Main must be called by main and TestMain. Only Linux has helpers for it to run.
func Main() {}

const noSupervisor = "only Linux has one"

func probe() Support {
	support := Support{Kind: None, Why: "the sandbox needs Linux or macOS", Unwatched: noSupervisor}
	if runtime.GOOS != "darwin" {
		return support
	}
	if err := trySeatbelt(); err != nil {
		support.Why = "sandbox-exec is not usable (" + err.Error() + ")"
		return support
	}
	return Support{Kind: Seatbelt, Unwatched: noSupervisor}
}

// trySeatbelt runs a profile with every kind of rule, and sees that it both permits and refuses. It fails inside another sandbox.
func trySeatbelt() error {
	s, err := newScratch(os.TempDir())
	if err != nil {
		return err
	}
	defer s.remove()
	l := plan(revealed, []place{{Path: s.temp(), Use: writable}, {Path: s.lock.Path(), Use: hidden}})
	l.patterns = []confine.Pattern{{Match: `/denied$`, Except: []string{"^/none/"}, Access: confine.ReadOnly}}
	const script = `true >tmp/new && ! (true >new || true >tmp/denied || true <` + scratchLock + `) 2>/dev/null`
	cmd := exec.Command(sandboxExec, "-p", l.seatbelt(nil), "/bin/sh", "-c", script)
	cmd.Dir = s.dir
	if complaint, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(complaint))
	}
	return nil
}

// systemTemp lists the user's folders under /var/folders, which Apple's tools and Java use whatever $TMPDIR says.
var systemTemp = sync.OnceValue(func() (dirs []string) {
	for _, name := range []string{"DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"} {
		if dir, err := exec.Command("/usr/bin/getconf", name).Output(); err == nil {
			dirs = append(dirs, resolve("/", strings.TrimSpace(string(dir))))
		}
	}
	return dirs
})

// initProcess needs no process here: sandbox-exec confines each command.
type initProcess struct {
	launcher     *Launcher
	caches       caches
	proxyAddress string
	relayAddress string
}

func (*initProcess) cacheLayers() []tool.CacheLayer { return nil }

// report is never reached: an isolated sandbox needs namespaces.
func (*initProcess) report(*confine.Isolation) {}

func (l *Launcher) startInit(key initKey, found caches, _ cachestore.Store) (*initProcess, error) {
	// These keep their caches under ~/Library here, and would not follow XDG_CACHE_HOME.
	for _, variable := range []string{"GOCACHE", "PIP_CACHE_DIR", "YARN_CACHE_FOLDER"} {
		found = append(found, cache{Path: "/Library/Caches", variable: variable})
	}
	init := &initProcess{launcher: l, caches: found}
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
	c.Argv = slices.Concat([]string{sandboxExec, "-p", l.seatbelt(systemTemp())}, c.Argv)
	return init.launcher.startDirect(c)
}

func (*initProcess) hostSockets(*confine.Profile, []place, []string) []place { return nil }
func (*initProcess) takeNotes() []string                                     { return nil }
func (*initProcess) listen() (net.Listener, error)                           { return net.Listen("tcp", "127.0.0.1:0") }
func (*initProcess) serves(uint16) bool                                      { return false }
func (*initProcess) alive() bool                                             { return true }
func (*initProcess) close()                                                  {}
