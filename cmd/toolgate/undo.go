package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/undo"
)

func undoCommand(o *options) *cobra.Command {
	var asJSON, last bool
	var conversation string
	cmd := &cobra.Command{
		Use:   "undo [ID...]",
		Short: "List the file changes that tools made, or take some back",
		Long: "With no argument, list what Write, Edit and NotebookEdit changed in this project, newest first.\n" +
			"Otherwise restore the changes named. If a file has changed since, nothing is restored.",
		RunE: func(_ *cobra.Command, ids []string) error {
			places, err := o.projectPlaces()
			if err != nil {
				return err
			}
			if places.StateDir == "" {
				return config.ErrNoStateDir
			}
			store := undo.New(filepath.Join(places.StateDir, "undo"))
			changes, err := store.List(places.Workspace)
			if err != nil {
				return err
			}
			if len(ids) == 0 && conversation == "" && !last {
				return printChanges(changes, places.Workspace, asJSON)
			}
			if changes, err = chooseChanges(changes, ids, conversation, last); err != nil {
				return err
			}
			if err := store.Restore(changes...); err != nil {
				return err
			}
			if asJSON {
				return printJSON(changes)
			}
			for _, change := range changes {
				printText(os.Stdout, fmt.Sprintf("Undid %s: %s", change.ID, change.Describe(places.Workspace)))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&conversation, "conversation", "", "restore all that the conversation with this `id` changed")
	cmd.Flags().BoolVar(&last, "last", false, "restore the newest change")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// chooseChanges returns the changes that any of the arguments names. Each must name some.
func chooseChanges(changes []undo.Change, ids []string, conversation string, last bool) (chosen []undo.Change, err error) {
	const hint = "; `toolgate undo` lists this project's changes"
	for _, id := range ids {
		if !slices.ContainsFunc(changes, func(c undo.Change) bool { return c.ID == id }) {
			return nil, fmt.Errorf("no change has the id %.40q"+hint, id)
		}
	}
	if conversation != "" && !slices.ContainsFunc(changes, func(c undo.Change) bool { return c.Conversation == conversation }) {
		return nil, fmt.Errorf("the conversation %.40q has no change to undo"+hint, conversation)
	}
	for i, change := range changes {
		if last && i == 0 || conversation != "" && change.Conversation == conversation || slices.Contains(ids, change.ID) {
			chosen = append(chosen, change)
		}
	}
	if chosen == nil {
		return nil, errors.New("there is no change to undo in this project")
	}
	return chosen, nil
}

func printChanges(changes []undo.Change, workspace string, asJSON bool) error {
	if asJSON {
		return printJSON(append([]undo.Change{}, changes...))
	}
	if len(changes) == 0 {
		fmt.Println("There is no change to undo in this project.")
	}
	rows := newTable("ID", "WHEN", "CONVERSATION", "CHANGE")
	for _, change := range changes {
		rows.add(change.ID, change.Time.Local().Format(time.DateTime), change.Conversation, change.Describe(workspace))
	}
	printTables(rows)
	return nil
}
