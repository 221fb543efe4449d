package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/config"
)

// pendingTrust is what `toolgate trust` would confirm.
type pendingTrust struct {
	Waiting []config.Entry `json:"waiting"`
	Removed []config.Entry `json:"removed"`
}

func trustCommand(o *options) *cobra.Command {
	var list, asJSON, revoke bool
	cmd := &cobra.Command{
		Use:   "trust",
		Short: "Let this project's files apply",
		Long: "Show the entries of this project's files that wait for trust, and trust them on a y from the terminal.\n" +
			"Trust is bound to each entry's content: after a pull, only what changed waits again.",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			places, err := o.projectPlaces()
			if err != nil {
				return err
			}
			if revoke {
				return config.UpdateTrust(places, func(t *config.Trust) { t.Trusted = nil })
			}
			pending, err := findPendingTrust(places)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(pending)
			case len(pending.Waiting)+len(pending.Removed) == 0:
				fmt.Println("Nothing waits for trust in", places.Workspace)
				return nil
			case list:
				printText(os.Stdout, pending.String())
				return nil
			}
			return pending.grant(places)
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "only show what waits")
	cmd.Flags().BoolVar(&asJSON, "json", false, "only show what waits, as JSON")
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take back all trust in this project")
	return cmd
}

// projectPlaces is places for a command that means nothing without a project.
func (o *options) projectPlaces() (config.Places, error) {
	places, err := o.places()
	if err == nil && places.Workspace == "" {
		err = errors.New("this is not a project's folder; go to one, or name it with -C")
	}
	return places, err
}

func findPendingTrust(places config.Places) (pendingTrust, error) {
	cfg, err := config.Load(places, config.Flags{})
	if err != nil {
		return pendingTrust{}, err
	}
	record, err := config.ReadTrust(places)
	if err != nil {
		return pendingTrust{}, err
	}
	waiting := append([]config.Entry{}, cfg.Waiting...)
	waiting = append(waiting, slices.DeleteFunc(skillEntries(cfg), cfg.Admits)...)
	return pendingTrust{Waiting: waiting, Removed: append([]config.Entry{}, record.Vanished...)}, nil
}

// grant trusts the entries as they were shown, whatever the files say by now.
func (p pendingTrust) grant(places config.Places) error {
	if err := confirm(fmt.Sprintf("In %s:\n\n%s\nHooks and servers run as you, outside the sandbox. Trust all this?", places.Workspace, p)); err != nil {
		return fmt.Errorf("%w (--trust-project trusts a project for one run)", err)
	}
	err := config.UpdateTrust(places, func(t *config.Trust) {
		t.Add(p.Waiting...)
		t.Vanished = config.Without(t.Vanished, p.Removed)
	})
	if err == nil {
		fmt.Println("Trusted.")
	}
	return err
}

func (p pendingTrust) String() string {
	var text strings.Builder
	for _, group := range []struct {
		sign    string
		entries []config.Entry
	}{{"+", p.Waiting}, {"-", p.Removed}} {
		file := ""
		for _, entry := range group.entries {
			if entry.File != file {
				file = entry.File
				text.WriteString(file + "\n")
			}
			fmt.Fprintf(&text, "  %s %s %s\n", group.sign, strings.ReplaceAll(entry.Key, "\n", `\n`), entry.Value)
		}
	}
	return text.String()
}

// skillEntries lists what the project's skills and agents need trust for.
func skillEntries(cfg *config.Config) []config.Entry {
	entries := skill.Entries(cfg.Places)
	for _, file := range subagent.HookFiles(nil, cfg.Places) {
		entries = append(entries, file.Entries(cfg.Places)...)
	}
	return entries
}
