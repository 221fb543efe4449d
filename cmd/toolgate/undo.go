package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/app"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/undo"
)

type undoOptions struct {
	choice            undo.Choice
	paths             []string
	force             bool
	diff, all, asJSON bool
}

func undoCommand(o *options) *cobra.Command {
	var u undoOptions
	cmd := &cobra.Command{
		Use:   "undo [ID...]",
		Short: "List what edits and commands changed, or take some back",
		Long: "With no argument, list what edits and shell commands changed in this project, newest first.\n" +
			"Otherwise restore the changes named: all of them, or nothing if a file has changed since. A restore can itself be undone.",
		Example: "  toolgate undo --last\n  toolgate undo --diff k3x7q2m5\n  toolgate undo --to k3x7q2m5 --path src",
		RunE: func(_ *cobra.Command, ids []string) error {
			u.choice.IDs, u.choice.Partial = ids, u.force || u.diff
			return o.undo(u)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&u.choice.Last, "last", false, "restore the newest change")
	flags.StringVar(&u.choice.Conversation, "conversation", "", "restore all that the conversation with this `id` changed")
	flags.StringVar(&u.choice.To, "to", "", "rewind a conversation to before the change with this `id`")
	flags.StringArrayVar(&u.paths, "path", nil, "restore only this `file` or folder; repeat it for more")
	flags.BoolVar(&u.force, "force", false, "replace files that have changed since, keeping the newer content first")
	flags.BoolVar(&u.diff, "diff", false, "show the changes, or the newest, and restore nothing")
	flags.BoolVar(&u.all, "all", false, "list restores too")
	flags.BoolVar(&u.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *options) undo(u undoOptions) error {
	places, err := o.projectPlaces()
	if err != nil {
		return err
	}
	if places.StateDir == "" {
		return config.ErrNoStateDir
	}
	store := undo.New(filepath.Join(places.StateDir, "undo"), undoLimits(places))
	all, err := store.List(places.Workspace)
	if err != nil {
		return err
	}
	if u.choice.IsZero() && !u.diff {
		if u.paths != nil || u.force {
			return errors.New("say which changes to restore: an ID, --last, --to or --conversation")
		}
		return printChanges(slices.DeleteFunc(all, func(c undo.Change) bool { return c.IsUndo() && !u.all }), u.asJSON)
	}
	u.choice.Last = u.choice.Last || u.choice.IsZero()
	chosen, err := store.Choose(all, u.choice)
	if err != nil {
		return fmt.Errorf("%w; `toolgate undo` lists this project's changes", err)
	}
	paths, err := undoPaths(places, u.paths)
	if err != nil {
		return err
	}
	if u.diff {
		return printDiff(all, chosen, paths, u.asJSON)
	}
	restored, err := store.Restore(undo.Origin{Workspace: places.Workspace, Tool: "toolgate undo"}, chosen, undo.Options{Paths: paths, Force: u.force})
	if err != nil {
		return err
	}
	if err := store.Announce(restored); err != nil {
		return err
	}
	if u.asJSON {
		return printJSON(restored.Changes)
	}
	printText(os.Stdout, fmt.Sprintf("%s\nTo bring it back: toolgate undo %s", restored, restored.ID))
	return nil
}

// undoLimits reads the settings only if the store asks. Undo works while they are broken, and then deletes nothing for size.
func undoLimits(places config.Places) func() undo.Limits {
	return sync.OnceValue(func() undo.Limits {
		cfg, err := config.Load(places, config.Flags{})
		if err != nil {
			return undo.Limits{ProjectBytes: math.MaxInt64, TotalBytes: math.MaxInt64}
		}
		return undo.LimitsOf(cfg.Undo)
	})
}

// undoPaths takes names from the current folder if that is in the project, and else from the project's top.
func undoPaths(places config.Places, names []string) (paths []string, err error) {
	dir := places.Workspace
	current, _ := os.Getwd() // if it has been removed, the project's top will do
	if here, err := app.RealDir("", places.Home, current); err == nil && fspath.Within(dir, here) {
		dir = here
	}
	for _, name := range names {
		path, err := fspath.Resolve(dir, places.Home, name)
		if err != nil {
			return nil, fmt.Errorf("--path: %w", err)
		}
		paths = append(paths, path.Given, path.Real)
	}
	return paths, nil
}

func printDiff(all, chosen []undo.Change, paths []string, asJSON bool) error {
	diffs, err := undo.Diff(all, chosen, paths)
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(append([]undo.FileDiff{}, diffs...))
	}
	printText(os.Stdout, cmp.Or(undo.Unified(diffs), "Those changes made no difference there. `toolgate undo` lists the others."))
	return nil
}

func printChanges(changes []undo.Change, asJSON bool) error {
	if asJSON {
		return printJSON(append([]undo.Change{}, changes...))
	}
	if len(changes) == 0 {
		fmt.Println("There is no change to undo in this project.")
	}
	rows := newTable("ID", "WHEN", "CONVERSATION", "CHANGE")
	for _, change := range changes {
		rows.add(change.ID, change.Time.Local().Format(time.DateTime), change.Conversation, change.Describe())
	}
	printTables(rows)
	return nil
}
