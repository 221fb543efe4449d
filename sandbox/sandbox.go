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
	"slices"
	"sync"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/sandbox/network"
	"github.com/toolgate/toolgate/sandbox/sharedtmp"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool"
)

// Launcher starts one conversation's processes. They share a temp folder, caches and, in the
// sandbox, their view of processes and of the network. It is safe for concurrent use.
type Launcher struct {
	level func() Support
	// supervising counts the supervisors whose commands still have a process.
	supervising sync.WaitGroup

	mu      sync.Mutex // guards the fields below and all that they lead to
	closed  bool
	direct  map[*proc.Process]bool
	scratch *scratch
	inits   map[initKey]*initProcess
	survey  *survey
	git     gitView
	proxy   *network.Proxy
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
	// Isolated is set for a profile with a [confine.Isolation], whose limits follow.
	Isolated                bool
	MaxProcesses, MaxMemory uint64
}

// New returns a launcher. It starts nothing until it is used.
func New() *Launcher {
	return &Launcher{level: Level, direct: map[*proc.Process]bool{}, inits: map[initKey]*initProcess{}, mentioned: map[string]bool{}}
}

// Start runs c under profile. It runs unconfined if the profile is not enabled,
// or if the machine offers no sandbox and the profile does not require one.
func (l *Launcher) Start(profile *confine.Profile, c Command) (*Process, error) {
	c.Env = c.envWithout(profile.WithheldEnv)
	if c.program == "" {
		program, err := lookPath(c.Argv[0], c.Env)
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
	p, err := l.startConfined(profile, c)
	if err != nil {
		return nil, fmt.Errorf("sandbox: %w", adviseIsolated(profile, err))
	}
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
		init, err = l.startInit(key, nil)
		if err != nil {
			return nil, err
		}
		l.inits[key] = init
	}
	return init.start(&layout{recorded: withGitDirs(profile), unconfined: true}, c)
}

func (l *Launcher) startConfined(profile *confine.Profile, c Command) (*Process, error) {
	init, places, env, err := l.prepare(profile, c.Env, c.Supervisor != nil)
	if err != nil {
		return nil, err
	}
	c.Env = env
	p, err := init.start(places, c)
	if err != nil {
		return nil, err
	}
	survey := l.survey
	p.notes = func(output string) []string {
		l.mu.Lock()
		defer l.mu.Unlock()
		advice := advisor{layout: places, isolated: profile.Isolation != nil, output: output, failed: p.code != 0, mentioned: l.mentioned}
		notes := init.takeNotes()
		met := supervisor.Met{Git: true} // with no supervisor, assume that git ran
		if c.Supervisor != nil {
			met = c.Supervisor.Met()
		}
		notes = append(notes, advice.on(met)...)
		if l.proxy != nil {
			notes = append(notes, advice.onHosts(l.proxy.TakeRefused())...)
		}
		if !l.closed && survey == l.survey {
			survey.refresh(true)
			notes = append(notes, survey.takeNotes(places.absent, c.Supervisor != nil)...)
		}
		return notes
	}
	return p, nil
}

// prepare brings everything up to date for one command.
func (l *Launcher) prepare(profile *confine.Profile, env tool.Env, watched bool) (*initProcess, *layout, tool.Env, error) {
	init, err := l.initFor(profile, env)
	if err != nil {
		return nil, nil, nil, err
	}
	if l.survey == nil || l.survey.profile != profile.Base() {
		l.survey = newSurvey(profile.Base(), l.survey)
	}
	l.survey.refresh(false)

	if err := l.survey.checkSize(); err != nil {
		return nil, nil, nil, err
	}
	wanted := l.survey.places()
	own, root := place{Path: l.scratch.dir, Use: readOnly}, revealed
	var links map[string]string
	if profile.Isolation != nil {
		var system []place
		system, links = systemView()
		wanted, own.Use, root = append(wanted, system...), revealed, hidden
	}
	wanted = append(wanted, own, place{Path: l.scratch.temp(), Use: writable, rank: ownTemp})
	for _, dir := range profile.Opened {
		wanted = append(wanted, place{Path: dir, Use: writable})
	}
	var claims sharedtmp.Claims
	if watched && !profile.Limits.ReadOnly && sharedtmp.Dir() != "" {
		claims = profile.TempClaims
	}
	ownSockets := claims.List()
	cachePlaces, variables := init.caches.arrange(wanted, l.scratch)
	wanted = append(wanted, cachePlaces...)
	wanted = append(wanted, init.hostSockets(profile, wanted, ownSockets)...)
	variables = append(variables, "TMPDIR="+l.scratch.temp(), "TMUX_TMPDIR="+l.scratch.temp())
	if init.proxyAddress != "" {
		variables = append(variables, network.Variables(init.proxyAddress)...)
	}
	env = SetEnv(env, variables...)

	places := plan(root, wanted)
	places.Links, places.recorded, places.hasMounts = links, slices.Concat(profile.Workdirs, l.survey.gitDirs), l.level().Kind == Namespaces
	places.Sockets, places.allSockets, places.Offline = profile.Sockets, profile.AllSockets, profile.AllowHost != nil
	places.SharesTemp, places.claims, places.OwnSockets, places.sealed = claims != "", claims, ownSockets, profile.Isolation != nil
	if l.level().Kind != Landlock {
		env, err = l.git.reconcile(init, places, env, l.scratch)
		if err != nil {
			return nil, nil, nil, err
		}
	}
	return init, places, places.limit(profile.Limits, env, l.scratch.temp()), nil
}

// initFor starts an init process if there is none for the profile. Others stay, for the sake of their jobs.
func (l *Launcher) initFor(profile *confine.Profile, env tool.Env) (init *initProcess, err error) {
	if l.scratch != nil && !l.scratch.intact() {
		l.dropScratch()
	}
	if l.scratch == nil {
		l.scratch, err = newScratch()
		if err != nil {
			return nil, fmt.Errorf("making a temp folder (TMPDIR chooses where): %w", err)
		}
	}
	key := initKey{PrivateNetwork: profile.AllowHost != nil, AllSockets: profile.AllSockets, Devices: devices(profile)}
	if isolated := profile.Isolation; isolated != nil {
		key.Isolated, key.PrivateNetwork, key.MaxProcesses, key.MaxMemory = true, true, isolated.MaxProcesses, isolated.MaxMemory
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
	init, err = l.startInit(key, found)
	if err != nil {
		return nil, err
	}
	l.inits[key] = init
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
	_, _, _, err := l.prepare(profile, env, false)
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

// Close kills everything that the launcher started, and removes its temp folder and caches.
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
	if l.scratch != nil {
		l.scratch.remove()
	}
	l.scratch, l.git = nil, gitView{}
}
