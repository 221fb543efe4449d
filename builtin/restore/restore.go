// Package restore provides Undo, with which the model takes back its own conversation's changes.
package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/undo"
)

const (
	// maxListed bounds a list, and maxPreview the diff that a person is shown.
	maxListed  = 50
	maxPreview = 64 << 10
)

type input struct {
	List  bool     `json:"list,omitempty" desc:"Only list the changes, newest first"`
	IDs   []string `json:"ids,omitempty" desc:"The changes to take back"`
	To    string   `json:"to,omitempty" desc:"Take back this change and all later ones"`
	Paths []string `json:"paths,omitempty" desc:"Restore only these files or folders"`
	Force bool     `json:"force,omitempty" desc:"Replace files that have changed since; their newer content is kept"`
}

// Tool returns Undo.
func Tool(store *undo.Store) *tool.Tool {
	spec := tool.Spec{
		Name: "Undo", Family: "files", Destructive: true, NeedsWorkspace: true,
		Description: "Take back what your edits and shell commands changed in files, including removals, moves, untracked files and git's refs. " +
			"With no input, the latest change. It restores everything or nothing, and can itself be undone.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
		if in.List {
			return &tool.Plan{Run: func(context.Context) (*tool.Result, error) { return list(store, call) }}, nil
		}
		return prepare(store, call, in)
	})
}

// ownChanges returns all of the project's changes, and those of them that are the caller's.
func ownChanges(store *undo.Store, call *tool.Call) (all, own []undo.Change, err error) {
	all, err = store.List(call.Conversation.Account.Workspace)
	own = slices.DeleteFunc(slices.Clone(all), func(c undo.Change) bool { return !c.BelongsTo(call.Conversation.ID) })
	return all, own, err
}

func list(store *undo.Store, call *tool.Call) (*tool.Result, error) {
	_, own, err := ownChanges(store, call)
	if err != nil {
		return nil, err
	}
	if len(own) == 0 {
		return tool.Text("This conversation has no change to undo."), nil
	}
	var text strings.Builder
	for _, c := range own[:min(len(own), maxListed)] {
		fmt.Fprintf(&text, "%s  %s  %s\n", c.ID, c.Time.Local().Format(time.TimeOnly), c.Describe())
	}
	if len(own) > maxListed {
		fmt.Fprintf(&text, "[%d earlier ones are not shown]\n", len(own)-maxListed)
	}
	return tool.Text(text.String()), nil
}

func prepare(store *undo.Store, call *tool.Call, in input) (*tool.Plan, error) {
	options := undo.Options{Force: in.Force}
	for _, name := range in.Paths {
		path, err := call.Path(name)
		if err != nil {
			return nil, err
		}
		options.Paths = append(options.Paths, path.Given, path.Real)
	}
	all, own, err := ownChanges(store, call)
	if err != nil {
		return nil, err
	}
	chosen, err := store.Choose(own, undo.Choice{IDs: in.IDs, To: in.To, Last: len(in.IDs) == 0 && in.To == ""})
	if err != nil {
		return nil, fmt.Errorf("%w in this conversation", err)
	}
	plan, err := undo.NewPlan(chosen, options)
	if err != nil {
		return nil, err
	}
	effects := effectsOf(plan)
	return &tool.Plan{
		Effects: effects,
		Preview: func() string { return preview(all, plan.Changes, options.Paths) },
		Run: func(context.Context) (*tool.Result, error) {
			options.Check = func(now *undo.Plan) error {
				if !slices.Equal(effectsOf(now), effects) {
					return errors.New("the files changed while the call was judged, so nothing was restored; repeat it")
				}
				return nil
			}
			restored, err := store.Restore(undo.OriginOf(call), chosen, options)
			if err != nil {
				return nil, err
			}
			return tool.Textf("%s\nTo bring it back, undo the change %s.", restored, restored.ID), nil
		},
	}, nil
}

// effectsOf declares each write that a restore would make.
func effectsOf(plan *undo.Plan) (effects []effect.Effect) {
	paths, movedFolders := plan.Writes()
	for i, path := range slices.Concat(paths, movedFolders) {
		effects = append(effects, effect.Effect{Kind: effect.Write, How: effect.Restoring, Path: fspath.Path{Given: path, Real: path}, Tree: i >= len(paths)})
	}
	return effects
}

func preview(all, chosen []undo.Change, paths []string) string {
	var text strings.Builder
	for _, c := range chosen {
		fmt.Fprintf(&text, "Take back %s: %s\n", c.ID, c.Describe())
	}
	diffs, _ := undo.Diff(all, chosen, paths) // the lines above still say what is asked
	text.WriteString("\nThis is what would be taken back:\n")
	text.WriteString(undo.Unified(diffs))
	shown, _ := termtext.Clip(text.String(), maxPreview)
	return shown
}
