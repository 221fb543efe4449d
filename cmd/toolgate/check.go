package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// verdict is a decision as check prints it.
type verdict struct {
	Text     string         `json:"text,omitempty"`
	Decision policy.Verdict `json:"decision"`
	Reason   string         `json:"reason"`
	Rule     string         `json:"rule"`
	Source   string         `json:"source"`
	Parts    []verdict      `json:"parts,omitempty"`
	// Suggested are allow rules that would lift an ask.
	Suggested []string `json:"suggested,omitempty"`
}

func checkCommand(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "check TOOL ['JSON' | -]",
		Short:   "Say what the rules decide for a call, and why",
		Long:    "Say what the rules decide for a call, and why. Nothing runs: no tool, hook or server. The exit status is 0 whenever there is a decision.",
		Example: `  toolgate check Bash '{"command": "npm test && git push"}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, call, err := o.openCall(args, app.Checking)
			if err != nil {
				return err
			}
			defer a.Close()
			printFindings(a)
			decided, err := check(cmd.Context(), a, call)
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(decided)
			}
			printText(os.Stdout, decided.String())
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return o.addSettingsFlags(cmd)
}

// printFindings tells a person at a terminal what a conversation would be told.
func printFindings(a *app.App) {
	for _, finding := range a.Findings() {
		tell(finding)
	}
}

func check(ctx context.Context, a *app.App, call tool.Call) (verdict, error) {
	e, err := a.Gateway.Check(ctx, call)
	decided := verdict{Decision: e.Verdict, Reason: e.Reason, Rule: e.Rule, Source: e.Source, Suggested: e.Suggested}
	for _, part := range e.Parts {
		decided.Parts = append(decided.Parts, verdict{Text: part.Text, Decision: part.Verdict, Reason: part.Reason, Rule: part.Rule, Source: part.Source})
	}
	return decided, err
}

func (v verdict) String() string {
	text := fmt.Sprintf("%s: %s\n", v.Decision, v.Reason)
	for _, part := range v.Parts {
		if len(v.Parts) > 1 {
			text += fmt.Sprintf("  %-5s %s\n        %s\n", part.Decision, strings.ReplaceAll(part.Text, "\n", `\n`), part.Reason)
		}
	}
	if v.Suggested != nil {
		text += "This in permissions.allow would allow it: " + strings.Join(v.Suggested, ", ") + "\n"
	}
	return text
}
