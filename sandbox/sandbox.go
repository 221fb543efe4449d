// Package sandbox starts processes under a [confine.Profile].
//
// For each command, a survey of the working directories and the profile yield a
// layout: the places that are writable, read-only and hidden. On Linux a keeper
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
	"github.com/toolgate/toolgate/tool"
)

// Launcher starts one conversation's processes. They share a temp folder, caches and, in the
// sandbox, their view of processes and of the network. It is safe for concurrent use.
type Launcher struct {
	level func() Support

	mu      sync.Mutex // guards the fields below and all that they lead to
	closed  bool
	direct  map[*proc.Process]bool
	scratch *scratch
	keepers map[isolation]*keeper
	survey  *survey
	git     gitView
	proxy   *proxy
}

// isolation is the part of a profile that a keeper cannot change once it runs.
type isolation struct {
	PrivateNetwork bool
	AllSockets     bool
	// Devices are the writable paths under /dev, as a PATH-like list.
	Devices string
	// Isolation and the limits are those of [confine.Isolation].
	Isolation               bool
	MaxProcesses, MaxMemory uint64
}

// New returns a launcher. It starts nothing until it is used.
func New() *Launcher {
	return &Launcher{level: Level, direct: map[*proc.Process]bool{}, keepers: map[isolation]*keeper{}}
}

// Start runs c under profile. It runs unconfined if the profile is not enabled,
// or if the machine offers no sandbox and the profile does not require one.
func (l *Launcher) Start(profile *confine.Profile, c Command) (*Process, error) {
	c.Env = c.envWithout(profile.WithheldEnv)
	if c.program == "" {
		program, err := lookPath(c.Argv[0], c.Env)
		if err != nil {
			return nil, adviseCell(profile, err)
		}
		c.Argv = slices.Concat([]string{program}, c.Argv[1:])
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return nil, errors.New("the conversation has ended")
	case profile.Isolation != nil && l.level().Kind != Namespaces:
		return nil, fmt.Errorf("a team's server starts no process outside a whole sandbox, and here %s", l.level().Why)
	case profile.Isolation != nil, profile.Enabled && l.level().Kind != None:
		p, err := l.startConfined(profile, c)
		if err != nil {
			return nil, fmt.Errorf("sandbox: %w", adviseCell(profile, err))
		}
		return p, nil
	case profile.Enabled && profile.Required:
		return nil, fmt.Errorf("sandbox.failIfUnavailable is set, and this machine offers no sandbox: %s", l.level().Why)
	}
	return l.startDirect(c)
}

func (l *Launcher) startConfined(profile *confine.Profile, c Command) (*Process, error) {
	k, places, env, err := l.prepare(profile, c.Env)
	if err != nil {
		return nil, err
	}
	c.Env = env
	p, err := k.start(places, c)
	if err != nil {
		return nil, err
	}
	survey, kind := l.survey, l.level().Kind
	p.explain = func(output string) []string {
		l.mu.Lock()
		defer l.mu.Unlock()
		notes := explain(output, places, profile, kind)
		if why := k.killedFor.Load(); why != nil {
			notes = append(notes, *why)
		}
		if l.proxy != nil {
			notes = append(notes, l.proxy.takeNotes()...)
		}
		if !l.closed && survey == l.survey {
			survey.refresh(true)
			notes = append(notes, survey.takeNotes(places.absent)...)
		}
		if profile.Isolation != nil {
			return forCell(notes)
		}
		return notes
	}
	return p, nil
}

// prepare brings everything up to date for one command.
func (l *Launcher) prepare(profile *confine.Profile, env tool.Env) (*keeper, *layout, tool.Env, error) {
	k, err := l.keeperFor(profile, env)
	if err != nil {
		return nil, nil, nil, err
	}
	if l.survey == nil || l.survey.profile != profile {
		l.survey = newSurvey(profile, l.survey)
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
	cachePlaces, variables := k.caches.arrange(wanted, l.scratch)
	wanted = append(wanted, cachePlaces...)
	wanted = append(wanted, k.hostSockets(profile, wanted)...)
	variables = append(variables, "TMPDIR="+l.scratch.temp())
	if k.proxyAddress != "" {
		variables = append(variables, proxyVariables(k.proxyAddress)...)
	}
	env = SetEnv(env, variables...)

	places := plan(root, wanted)
	places.Links = links
	places.Sockets, places.Offline = profile.Sockets, profile.AllowHost != nil
	if l.level().Kind != Landlock {
		if env, err = l.git.reconcile(k, places, env, l.scratch); err != nil {
			return nil, nil, nil, err
		}
	}
	return k, places, env, nil
}

// keeperFor starts a keeper if there is none for the profile. Others stay, for the sake of their jobs.
func (l *Launcher) keeperFor(profile *confine.Profile, env tool.Env) (k *keeper, err error) {
	if l.scratch != nil && !l.scratch.intact() {
		l.dropScratch()
	}
	if l.scratch == nil {
		if l.scratch, err = newScratch(); err != nil {
			return nil, fmt.Errorf("making a temp folder (TMPDIR chooses where): %w", err)
		}
	}
	key := isolation{PrivateNetwork: profile.AllowHost != nil, AllSockets: profile.AllSockets, Devices: devices(profile)}
	if cell := profile.Isolation; cell != nil {
		key.Isolation, key.PrivateNetwork, key.MaxProcesses, key.MaxMemory = true, true, cell.MaxProcesses, cell.MaxMemory
	}
	if key.PrivateNetwork {
		if l.proxy == nil {
			l.proxy = newProxy(profile.Isolation)
		}
		l.proxy.setFilter(profile.AllowHost)
	}
	if k := l.keepers[key]; k != nil && k.alive() {
		return k, nil
	}
	var found caches
	if !key.Isolation { // a member's are in their own home, where a link could name any folder
		found = findCaches(env)
	}
	if k, err = l.startKeeper(key, found); err != nil {
		return nil, err
	}
	if l.keepers[key] = k; profile.Isolation != nil {
		k.report(profile.Isolation)
	}
	return k, nil
}

// Committed lists the hidden files that the sandbox leaves readable, because git holds the same content.
func (l *Launcher) Committed(profile *confine.Profile, env tool.Env) ([]string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || !profile.Enabled || l.level().Kind == None {
		return nil, nil
	}
	_, _, _, err := l.prepare(profile, env)
	return slices.Sorted(maps.Keys(l.git.committed)), err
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
	l.dropScratch()
	if l.proxy != nil {
		l.proxy.close()
	}
	if l.survey != nil {
		l.survey.refresh(false) // moves aside what a background job planted last
		l.survey.watcher.Close()
	}
}

// dropScratch removes the scratch folder, and the keepers that rest on it.
func (l *Launcher) dropScratch() {
	for _, k := range l.keepers {
		k.close()
	}
	clear(l.keepers)
	if l.scratch != nil {
		l.scratch.remove()
	}
	l.scratch, l.git = nil, gitView{}
}
