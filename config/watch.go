package config

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// settleTime lets an editor finish a save that takes several steps.
	settleTime = 40 * time.Millisecond
	// pollInterval is the pace of reloading where the system grants no watch.
	pollInterval = time.Second
)

// Reloader hands each good load of the settings to its owner, and keeps the last good one through a bad edit.
type Reloader struct {
	flags Flags
	// apply takes a new config, and the sources that changed. Its error rejects the config.
	apply func(next *Config, changed []string) error
	// settling is set from a file's change until its reload is done.
	settling atomic.Pointer[chan struct{}]
	broken   atomic.Pointer[error]
	stop     chan struct{}

	mu      sync.Mutex // serializes loads; guards the fields below
	current *Config
	// rejected is what apply last turned down, so that it is not offered twice.
	rejected *Config
	watcher  *fsnotify.Watcher
	watched  []string
}

// NewReloader follows the settings from a first load on. They are watched only after a call to Watch.
func NewReloader(first *Config, flags Flags, apply func(next *Config, changed []string) error) *Reloader {
	return &Reloader{flags: flags, apply: apply, current: first, stop: make(chan struct{})}
}

// Settle waits for the reload of a change already seen, so that a call made after a save obeys it.
func (r *Reloader) Settle() {
	if done := r.settling.Load(); done != nil {
		select {
		case <-*done:
		case <-time.After(2 * time.Second): // a ConfigChange hook may itself be the caller
		}
	}
}

// Broken returns why the files as they now are could not be loaded, or nil.
func (r *Reloader) Broken() error {
	if err := r.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// Reload reads every layer again.
func (r *Reloader) Reload() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reload(r.current.Places)
}

// SetWorkspace adopts a workspace that was not known at the start.
func (r *Reloader) SetWorkspace(dir string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	places := r.current.Places
	places.Workspace = dir
	return r.reload(places)
}

func (r *Reloader) reload(places Places) error {
	r.rewatch()
	next, err := r.loadKeepingRules(places)
	switch {
	case err != nil || next.sameAs(r.current):
		r.rejected = nil
	case r.rejected != nil && next.sameAs(r.rejected):
		err = r.Broken()
	default:
		if err = r.apply(next, next.changedSince(r.current)); err != nil {
			r.rejected = next
		} else {
			r.current, r.rejected = next, nil
			r.rewatch()
		}
	}
	r.broken.Store(&err)
	return err
}

// loadKeepingRules loads so that a project's deny or ask rule cannot be dropped by editing its file alone.
func (r *Reloader) loadKeepingRules(places Places) (*Config, error) {
	next, err := load(places, r.flags, r.current)
	if err != nil || r.flags.TrustProject {
		return next, err
	}
	vanished := Without(r.current.restrictions, next.restrictions)
	vanished = slices.DeleteFunc(vanished, func(e Entry) bool { return slices.Contains(next.trust.ClientOnly, e.Digest()) })
	if len(vanished) > 0 {
		err := UpdateTrust(places, func(t *Trust) { t.Vanished = append(Without(t.Vanished, vanished), vanished...) })
		if err != nil {
			return nil, err
		}
	}
	confirmed := Without(r.current.Vanished, next.trust.Vanished)
	vanished = append(Without(Without(r.current.Vanished, confirmed), next.restrictions), vanished...)
	next.Vanished = vanished
	next.keepVanished()
	return next, nil
}

func (c *Config) sameAs(other *Config) bool {
	return c.Places == other.Places && len(c.changedSince(other)) == 0 && len(c.Vanished) == len(other.Vanished) &&
		(c.trust == nil || slices.Equal(c.trust.Trusted, other.trust.Trusted) && slices.Equal(c.trust.ClientOnly, other.trust.ClientOnly))
}

func (c *Config) changedSince(other *Config) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(c.texts)), maps.Keys(other.texts))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return bytes.Equal(c.texts[path], other.texts[path]) })
}

// Watch reloads on every change to a source, until Close. Failures go to report.
func (r *Reloader) Watch(report func(error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var events <-chan fsnotify.Event
	var overflows <-chan error
	var poll <-chan time.Time
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		r.watcher, events, overflows = watcher, watcher.Events, watcher.Errors
	}
	if !r.rewatch() {
		poll = time.Tick(pollInterval)
	}
	go func() {
		for {
			select {
			case <-r.stop:
				return
			case event := <-events:
				if !r.concerns(event.Name) {
					continue
				}
			case <-overflows:
			case <-poll:
			}
			r.reloadSettled(events, report)
		}
	}()
}

func (r *Reloader) reloadSettled(events <-chan fsnotify.Event, report func(error)) {
	done := make(chan struct{})
	r.settling.Store(&done)
	defer close(done)
	defer r.settling.Store(nil)
	for settled := time.After(settleTime); settled != nil; {
		select {
		case <-events:
		case <-settled:
			settled = nil
		case <-r.stop:
			return
		}
	}
	before := r.Broken()
	if err := r.Reload(); err != nil && (before == nil || before.Error() != err.Error()) {
		report(err)
	}
}

// rewatch watches the nearest existing folder above each source, since files come and go by rename.
func (r *Reloader) rewatch() (complete bool) {
	if r.watcher == nil {
		return false
	}
	places := r.current.Places
	r.watched = append(slices.Clone(r.current.Sources), places.trustFile(), join(places.ClaudeManagedDir, "managed-settings.d", "*"))
	for path := range r.current.texts {
		if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
			r.watched = append(r.watched, target)
		}
	}
	complete = true
	seen := map[string]bool{".": true}
	for _, path := range r.watched {
		for dir := filepath.Dir(path); !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			if _, err := os.Stat(dir); err == nil {
				complete = r.watcher.Add(dir) == nil && complete
				break
			}
		}
	}
	return complete
}

// concerns reports whether name is a source or a folder on the way to one.
func (r *Reloader) concerns(name string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.watched, func(path string) bool {
		return path == name || strings.HasPrefix(path, name+string(filepath.Separator)) || path == filepath.Join(filepath.Dir(name), "*")
	})
}

// Close stops watching.
func (r *Reloader) Close() {
	close(r.stop)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.watcher != nil {
		// Closing an inotify descriptor blocks for milliseconds, which an exit need not wait for.
		go r.watcher.Close()
		r.watcher = nil
	}
}
