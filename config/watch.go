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
	// debounceTime lets an editor finish a save that takes several steps.
	debounceTime = 40 * time.Millisecond
	// maxReloadWait bounds AwaitReload, whose caller may be a ConfigChange hook of that very reload.
	maxReloadWait = 2 * time.Second
	// pollInterval is how often the files are read where the system cannot watch them.
	pollInterval = time.Second
)

// Reloader hands each good load of the settings to its owner, and keeps the last good one through a bad edit.
type Reloader struct {
	flags Flags
	// apply takes a new config, and the sources that changed. Its error rejects the config.
	apply func(next *Config, changed []string) error
	// pending is set when a file changes, and closed when its reload is done.
	pending atomic.Pointer[chan struct{}]
	broken  atomic.Pointer[error]
	stop    chan struct{}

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

// AwaitReload waits for the reload of a change already seen, so that a call made after a save obeys it.
func (r *Reloader) AwaitReload() {
	if done := r.pending.Load(); done != nil {
		select {
		case <-*done:
		case <-time.After(maxReloadWait):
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
		err = r.apply(next, next.changedSince(r.current))
		if err != nil {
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
	stillGone := Without(Without(r.current.Vanished, confirmed), next.restrictions)
	next.Vanished = slices.Concat(stillGone, vanished)
	next.keepVanished()
	return next, nil
}

func (c *Config) sameAs(other *Config) bool {
	sameFiles := c.Places == other.Places && len(c.changedSince(other)) == 0
	return sameFiles && len(c.Vanished) == len(other.Vanished) && c.hasTrustOf(other)
}

func (c *Config) hasTrustOf(other *Config) bool {
	if c.trust == nil {
		return true // --trust-project trusts everything
	}
	sameEntries := slices.Equal(c.trust.Trusted, other.trust.Trusted) && slices.Equal(c.trust.ClientOnly, other.trust.ClientOnly)
	return sameEntries && c.trust.Mode == other.trust.Mode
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
			r.debounceAndReload(events, report)
		}
	}()
}

func (r *Reloader) debounceAndReload(events <-chan fsnotify.Event, report func(error)) {
	done := make(chan struct{})
	r.pending.Store(&done)
	defer close(done)
	defer r.pending.Store(nil)
	debounce := time.After(debounceTime)
	for waiting := true; waiting; {
		select {
		case <-events: // this reload covers them
		case <-debounce:
			waiting = false
		case <-r.stop:
			return
		}
	}
	before := r.Broken()
	err := r.Reload()
	if err == nil {
		return
	}
	alreadyReported := before != nil && before.Error() == err.Error()
	if !alreadyReported {
		report(err)
	}
}

// rewatch watches the nearest existing folder above each source, since editors replace a file by renaming.
// It reports whether the system granted every watch.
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
				if err := r.watcher.Add(dir); err != nil {
					complete = false
				}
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
		isAbove := strings.HasPrefix(path, name+string(filepath.Separator))
		isDropIn := path == filepath.Join(filepath.Dir(name), "*")
		return path == name || isAbove || isDropIn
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
