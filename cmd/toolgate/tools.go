package main

import (
	"cmp"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/upstream"
)

// toolRow is a tool, or a server whose tools are unknown, as the tools command lists it.
type toolRow struct {
	Name        string `json:"name"`
	Family      string `json:"family,omitempty"`
	Server      string `json:"server,omitempty"`
	Served      bool   `json:"served"`
	Listed      bool   `json:"listed"`
	Reason      string `json:"reason,omitempty"`
	Description string `json:"description,omitempty"`
}

func toolsCommand(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List what is served, and what is not and why",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := o.open(app.Listing)
			if err != nil {
				return err
			}
			defer a.Close()
			printFindings(a)
			rows := []toolRow{}
			for _, t := range a.Owner.Rules().Catalog.All(cmd.Context()) {
				row := toolRow{Name: t.Name, Family: t.Family, Served: t.Unavailable == "", Listed: t.Listed(), Reason: t.Unavailable, Description: t.Description}
				if t.Upstream != nil {
					row.Server = t.Upstream.Server
				}
				rows = append(rows, row)
			}
			statuses, err := a.Owner.Servers.Statuses(cmd.Context(), false)
			if err != nil {
				return err
			}
			for _, status := range statuses {
				if status.Health != upstream.Connected {
					rows = append(rows, toolRow{Name: status.Name + "__*", Server: status.Name, Reason: cmp.Or(status.Error, "denied by a rule")})
				}
			}
			if asJSON {
				return printJSON(rows)
			}
			printTools(rows)
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

func printTools(rows []toolRow) {
	served, missing := newTable("TOOL", "FROM", "DOES"), newTable("NOT SERVED", "FROM", "WHY")
	for _, row := range rows {
		summary, _, _ := strings.Cut(strings.Join(strings.Fields(row.Description), " "), ". ")
		from := cmp.Or(row.Server, row.Family)
		switch {
		case !row.Served:
			missing.add(row.Name, from, row.Reason)
		case !row.Listed:
			served.add(row.Name, from+" (by ToolSearch)", clipCell(summary))
		default:
			served.add(row.Name, from, clipCell(summary))
		}
	}
	printTables(served, missing)
}
