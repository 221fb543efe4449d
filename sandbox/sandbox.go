// Package sandbox starts processes under a [confine.Profile].
//
// For each command, a survey of the working directories and the profile yield a
// layout: the places that are writable, read-only and hidden. On Linux an init
// process, which holds the conversation's namespaces, applies the layout to a
// thread of its own and starts the command from there.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/cachestore"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/inspect"
	"github.com/toolgate/toolgate/sandbox/network"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/tool"
)

// Launcher starts one conversation's processes. They share a temp folder, caches and, in the
// sandbox, their view of processes and of the network. It is safe for concurrent use.
type Launcher struct {
	level func() Support
	// isForShell is set by [NewForShell].
	isForShell bool
	// supervising counts the supervisors whose commands still have a process.
	supervising sync.WaitGroup

	mu       sync.Mutex // guards the fields below and all that they lead to
	closed   bool
	direct   map[*proc.Process]bool
	scratch  *scratch
	standIns *standIns
	inits    map[initKey]*initProcess
	survey   *survey
	git      gitView
	proxy    *network.Proxy
	relay    *relay.Relay
	// inspector runs its programs in a sandbox like that of the last command.
	inspector   *inspect.Server
	lastProfile *confine.Profile
	lastEnv     tool.Env
	// mentioned holds the refused paths that a result has named.
	mentioned map[string]bool
}

// initKey is the part of a profile that an init process cannot change once it runs.
type initKey struct {
	// Unconfined is set for one that only starts commands under a supervisor.
	Unconfined     bool
	PrivateNetwork bool
	AllSockets     bool
	// Devices are the writable paths under /dev, as a PATH-like list.
	Devices string
	// Caches are the variables that say where its layers lie.
	Caches string
	// Isolated is set for a profile with a [confine.Isolation], whose limits follow.
	Isolated                bool
	MaxProcesses, MaxMemory uint64
}

// New returns a launcher. It starts nothing until it is used.
func New() *Launcher {
	return &Launcher{level: Level, direct: map[*proc.Process]bool{}, inits: map[initKey]*initProcess{}, mentioned: map[string]bool{}}
}

// NewForShell returns a launcher whose commands find the caches as the project's earlier ones left them.
// No other launcher shares those, so nothing that a command plants there reaches a server or a hook.
func NewForShell() *Launcher {
	l := New()
	l.isForShell = true
	return l
}

// Start runs c under profile. It runs unconfined if the profile is not enabled,
// or if the machine offers no sandbox and the profile does not require one.
func (l *Launcher) Start(profile *confine.Profile, c Command) (*Process, error) {
	personsEnv := c.Env
	var withheld []string
	c.Env, withheld = c.envUnder(profile)
	if c.program == "" {
		program, err := c.Env.LookPath(c.Argv[0])
		if err != nil {
			return nil, adviseIsolated(profile, err)
		}
		c.Argv = slices.Concat([]string{program}, c.Argv[1:])
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errors.New("the conversation has ended")
	}
	if !profile.Enabled && profile.Isolation == nil {
		return l.startUnconfined(profile, c)
	}
	if err := l.level().shortfall(profile); err != nil {
		return nil, err
	}
	if l.level().Kind == None {
		return l.startUnconfined(profile, c)
	}
	p, err := l.startConfined(profile, c, personsEnv)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", adviseIsolated(profile, err))
	}
	p.Withheld = withheld
	return p, nil
}

// startUnconfined goes by way of an init process only for a supervisor's sake: the thread that installs its filter waits for it.
func (l *Launcher) startUnconfined(profile *confine.Profile, c Command) (*Process, error) {
	if c.Supervisor == nil {
		return l.startDirect(c)
	}
	key := initKey{Unconfined: true}
	init := l.inits[key]
	if init == nil || !init.alive() {
		var err error
		init, err = l.startInit(key, nil, "")
		if err != nil {
			return nil, err
		}
		l.inits[key] = init
	}
	return init.start(&layout{recorded: withGitDirs(profile), unconfined: true}, c)
}

// initFor starts an init process if there is none for the profile. Others stay, for the sake of their jobs.
func (l *Launcher) initFor(profile *confine.Profile, env tool.Env) (init *initProcess, err error) {
	if l.scratch != nil && !l.scratch.intact() {
		l.dropScratch()
	}
	if l.scratch == nil {
		lastResort := os.TempDir()
		if profile.Isolation != nil && profile.PrivateTemp != "" {
			lastResort = filepath.Dir(profile.PrivateTemp) // since /tmp leads elsewhere
		}
		l.scratch, err = newScratch(lastResort)
		if err != nil {
			return nil, fmt.Errorf("making a temp folder (TMPDIR chooses where): %w", err)
		}
	}
	key := initKey{PrivateNetwork: profile.AllowHost != nil, AllSockets: profile.AllSockets, Devices: devices(profile)}
	if isolated := profile.Isolation; isolated != nil {
		key.Isolated, key.PrivateNetwork, key.MaxProcesses, key.MaxMemory = true, true, isolated.MaxProcesses, isolated.MaxMemory
	} else {
		key.Caches = cacheSettings(env)
	}
	if key.PrivateNetwork {
		if l.proxy == nil {
			l.proxy = network.NewProxy(profile.Isolation)
		}
		l.proxy.SetFilter(profile.AllowHost)
	}
	if init := l.inits[key]; init != nil && init.alive() {
		return init, nil
	}
	var found caches
	if !key.Isolated { // a team user's are in their own home, where a link could name any folder
		found = findCaches(env)
	}
	if l.isForShell && l.level().Kind != Seatbelt {
		found.makeMissing(env, slices.Concat(profile.Hidden, profile.ReadOnly, profile.Workdirs))
	}
	init, err = l.startInit(key, found, l.cacheStore(profile))
	if err != nil {
		return nil, err
	}
	l.inits[key] = init
	if store := l.cacheStore(profile); store.NeedsTrim() {
		go store.Trim(cachestore.MaxBytes)
	}
	if profile.Isolation != nil {
		init.report(profile.Isolation)
	}
	return init, nil
}

// Committed lists the hidden files that the sandbox leaves readable, because git holds the same content.
func (l *Launcher) Committed(profile *confine.Profile, env tool.Env) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || !profile.Enabled || l.level().Kind == None {
		return nil, nil
	}
	init, err := l.initFor(profile, env)
	if err == nil {
		_, _, err = l.prepare(init, profile, env, false)
	}
	return slices.Sorted(maps.Keys(l.git.committed)), err
}

// Serves reports whether a port of the host's loopback leads to a server in one of the launcher's private networks.
func (l *Launcher) Serves(port uint16) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(l.inits)), func(init *initProcess) bool { return init.serves(port) })
}

// Temp is the folder that sandboxed commands have as $TMPDIR, or "" before the first.
func (l *Launcher) Temp() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.scratch == nil {
		return ""
	}
	return l.scratch.temp()
}

// CacheLayers lists the layers that its commands have over the caches.
func (l *Launcher) CacheLayers() (layers []tool.CacheLayer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, init := range l.inits {
		layers = append(layers, init.cacheLayers()...)
	}
	return layers
}

// Close kills everything that the launcher started, and removes its temp folder.
func (l *Launcher) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.closed = true
	for child := range l.direct {
		child.Kill()
	}
	defer l.supervising.Wait() // so that each change is sealed
	l.dropScratch()
	if l.proxy != nil {
		l.proxy.Close()
	}
	if l.survey != nil {
		l.survey.refresh(false) // moves aside a commondir that a background job planted last
		l.survey.watcher.Close()
	}
}

// dropScratch removes the scratch folder, and the init processes that rest on it.
func (l *Launcher) dropScratch() {
	for _, init := range l.inits {
		init.close()
	}
	clear(l.inits)
	if l.relay != nil {
		l.relay.Close()
		l.relay = nil
	}
	if l.inspector != nil {
		l.inspector.Close()
		l.inspector = nil
	}
	if l.standIns != nil {
		l.standIns.Release()
		l.standIns = nil
	}
	if l.scratch != nil {
		l.scratch.remove()
	}
	l.scratch, l.git = nil, gitView{}
}
