package main

import (
	"context"
	"fmt"
	"os"
	"strings"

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
			a, call, err := o.openCall(args)
			if err != nil {
				return err
			}
			defer a.Close()
			a.printFindings()
			decided, err := a.check(cmd.Context(), call)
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
func (a *app) printFindings() {
	for _, finding := range a.findings() {
		printText(os.Stderr, "toolgate: "+finding)
	}
}

func (a *app) check(ctx context.Context, call tool.Call) (verdict, error) {
	r := a.realm(call.Conversation.Account)
	checked := r.current().Catalog.Builtin(call.Tool)
	if checked == nil {
		checked = r.hub.Named(call.Tool)
	}
	switch {
	case checked == nil:
		return verdict{}, fmt.Errorf("there is no tool %q; toolgate tools lists them", call.Tool)
	case checked.Unavailable == "left out by --tools":
		return verdict{Decision: policy.Deny, Reason: checked.Name + " is left out by --tools.", Source: "--tools"}, nil
	}
	decision, suggested, err := a.gateway.Check(ctx, checked, call)
	decided := verdict{Decision: decision.Verdict, Reason: decision.Reason, Rule: decision.Rule, Source: decision.Source, Suggested: suggested}
	for _, part := range decision.Parts {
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
