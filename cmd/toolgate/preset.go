package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/presets"
)

func presetCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "preset [NAME]",
		Short:   "List the commented settings to start from, or print one",
		Example: "  mkdir -p .toolgate && toolgate preset develop > .toolgate/settings.jsonc && toolgate trust",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			entries, err := presets.Files.ReadDir(".")
			if err != nil {
				return err
			}
			rows := newTable("PRESET", "FOR")
			for _, entry := range entries {
				text, err := presets.Files.ReadFile(entry.Name())
				if err != nil {
					return err
				}
				name := strings.TrimSuffix(entry.Name(), ".jsonc")
				if len(args) > 0 && args[0] == name {
					_, err := os.Stdout.Write(text)
					return err
				}
				purpose, _, _ := strings.Cut(strings.TrimPrefix(string(text), "// "), "\n")
				rows.add(name, purpose)
			}
			if len(args) > 0 {
				return fmt.Errorf("there is no preset %q; toolgate preset lists them", args[0])
			}
			printTables(rows)
			return nil
		},
	}
}
