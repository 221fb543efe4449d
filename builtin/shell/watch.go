package shell

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy/cmdline"
	"github.com/toolgate/toolgate/sandbox/supervisor"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

// maxRecordedCommand is how much of a command's text names its change.
const maxRecordedCommand = 400

// watch is what keeps a command's changes: a recording, and the supervisor that feeds it.
type watch struct {
	store     *undo.Store
	origin    undo.Origin
	recording *undo.Recording
	// supervisor is nil where the run is not watched. Only the files that the command names are then kept.
	supervisor *supervisor.Supervisor
	named      []undo.Named
}

// beginWatch returns nil if there is no store.
func (c *command) beginWatch(ctx context.Context) (*watch, error) {
	store := c.shell.options.Undo
	if store == nil {
		return nil, nil
	}
	w := &watch{store: store, origin: undo.OriginOf(c.call)}
	w.origin.Command, _ = termtext.Clip(c.Command, maxRecordedCommand)
	w.recording = store.Begin(w.origin, ignore.UserOf(c.call.Env.Get, c.call.Conversation.Account.Boundary))
	if !c.call.Guard.Watches() {
		w.named = c.namedWrites()
		return w, w.keepNamed(ctx, c)
	}
	if c.Background {
		w.recording.Detach()
	}
	w.supervisor = supervisor.New(supervisor.Options{Guard: c.call.Guard, Recording: w.recording, Command: c.Command, Repositories: &c.session.repositories})
	return w, nil
}

// namedWrites lists what the command's text changes in the working directories. Removals come last, since they are kept without a copy.
func (c *command) namedWrites() []undo.Named {
	var written, removed []undo.Named
	workdirs := c.call.Guard.Profile().Workdirs
	for _, e := range c.effects {
		holdsIt := func(dir string) bool { return fspath.Within(dir, e.Path.Real) }
		if e.Kind != effect.Write || !slices.ContainsFunc(workdirs, holdsIt) {
			continue
		}
		// A command may replace a link, or write through it.
		if link, isLink := linkAt(e.Path); isLink && slices.ContainsFunc(workdirs, func(dir string) bool { return fspath.Within(dir, link) }) {
			written = append(written, undo.Named{Path: link})
		}
		switch {
		case e.How == effect.AsRemoval:
			removed = append(removed, undo.Named{Path: e.Path.Real, Tree: e.Tree, Removed: true})
		case e.Tree && e.Walk != nil && e.Walk.Only != nil:
			// Of the folder that find starts in, only the files with these names can change.
			cmdline.Walk(&e, func(path string) bool {
				if fspath.Within(e.Path.Real, path) {
					written = append(written, undo.Named{Path: path})
				}
				return true
			})
		default:
			written = append(written, undo.Named{Path: e.Path.Real, Tree: e.Tree})
		}
	}
	return append(written, removed...)
}

// linkAt returns the real path of the link that a path ends in, if it does.
func linkAt(path fspath.Path) (string, bool) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path.Given))
	link := filepath.Join(dir, filepath.Base(path.Given))
	return link, err == nil && link != path.Real
}

// keepNamed keeps those files before a command that nothing watches. If it fails, the command must not run.
func (w *watch) keepNamed(ctx context.Context, c *command) error {
	for _, named := range w.named {
		err := supervisor.Keep(w.recording, func(r *undo.Recording) error { return r.WillChange(named) }, func(e effect.Effect, what string) error {
			return c.seek(ctx, e, what)
		})
		if err != nil {
			w.recording.Close()
			return fmt.Errorf("the command did not run: %w", err)
		}
	}
	return nil
}

// seek has an effect judged in full, for a command that has no supervisor to do that.
func (c *command) seek(ctx context.Context, e effect.Effect, what string) error {
	return c.call.Guard.Seek(ctx, e, what+"\n\nIt is part of this command:\n"+c.Command)
}

// abandon is for a command that could not be started.
func (w *watch) abandon() {
	if w != nil {
		w.recording.Close()
	}
}

// finish comes after the command has exited. It returns what the model should know.
func (w *watch) finish() []string {
	if w == nil {
		return nil
	}
	if w.supervisor == nil {
		defer w.recording.Close()
		for _, named := range w.named {
			w.recording.HasChanged(named)
		}
		return []string{w.recording.Seal().String()}
	}
	w.supervisor.CheckPointers()
	report := w.recording.Seal()
	w.recording.Detach()
	notes := w.supervisor.TakeNotes()
	if w.supervisor.IsStopped() {
		return append(notes, w.takeBack())
	}
	return append(notes, report.String())
}

// takeBack undoes what a command that was stopped partway has changed.
func (w *watch) takeBack() string {
	w.recording.Close()
	report := w.recording.Seal()
	if report.ID == "" {
		return "The command was stopped there, before it had changed anything."
	}
	changes, err := w.store.List(w.origin.Workspace)
	if err == nil {
		changes, err = w.store.Choose(changes, undo.Choice{IDs: []string{report.ID}})
	}
	var restored *undo.Restored
	if err == nil {
		// Build output that was too large to keep must not stand in the way of the rest.
		restored, err = w.store.Restore(w.origin, changes, undo.Options{SkipLost: true})
	}
	switch {
	case err != nil:
		return fmt.Sprintf("The command was stopped there, and what it had changed (change %s) could not be taken back: %v", report.ID, err)
	case restored.Skipped != nil:
		return "The command was stopped there. What it had changed was taken back, but for " + termtext.Line(strings.Join(restored.Skipped, ", "), 300) + "."
	}
	return "The command was stopped there, and all that it had changed was taken back."
}
