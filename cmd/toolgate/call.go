package main

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/gateway/server"
	"github.com/toolgate/toolgate/tool"
)

func callCommand(o *options) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "call TOOL ['JSON' | -]",
		Short:   "Make one call through the whole pipeline",
		Long:    "Make one call through the whole pipeline. An ask goes to the terminal. The exit status is 1 if the call fails or is refused.",
		Example: `  toolgate call Grep '{"pattern": "TODO", "output_mode": "content"}'`,
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, call, err := o.openCall(args, app.OneShot)
			if err != nil {
				return err
			}
			defer a.Close()
			defer call.Conversation.End()
			ctx, stop := untilSignalled(cmd.Context())
			defer stop()
			if isTerminal(os.Stdin) || isTerminal(os.Stderr) {
				call.Asker = terminalAsker{}
			}
			result := a.Gateway.Call(ctx, call)
			if asJSON {
				fmt.Printf("%s\n", server.EncodeResult(result))
			} else {
				printResult(result)
			}
			if result.IsError {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as MCP has it")
	return o.addModelFlags(o.addSettingsFlags(cmd))
}

// openCall assembles the program for the one call that the arguments describe.
func (o *options) openCall(args []string, purpose app.Purpose) (a *app.App, call tool.Call, err error) {
	call.Tool = args[0]
	if len(args) > 1 {
		call.Input = []byte(args[1])
	}
	if string(call.Input) == "-" {
		call.Input, err = io.ReadAll(io.LimitReader(os.Stdin, server.MaxMessageBytes+1))
		if err != nil {
			return nil, call, err
		}
	}
	call.Input = bytes.TrimSpace(call.Input)
	if len(call.Input) > server.MaxMessageBytes {
		return nil, call, fmt.Errorf("the input is larger than the limit of %d MiB", server.MaxMessageBytes>>20)
	}
	a, err = o.open(purpose)
	if err != nil {
		return nil, call, err
	}
	call.Conversation = tool.NewConversation(a.Owner.Account())
	call.Conversation.OneShot, call.Conversation.Client = true, "toolgate call"
	return a, call, nil
}

// printResult keeps stdout for the tool's own words.
func printResult(result *tool.Result) {
	for _, block := range result.Blocks() {
		switch {
		case block.Data != nil:
			fmt.Printf("[%s, %d bytes; --json prints the data]\n", block.MIMEType, len(block.Data))
		case block.Aside:
			printText(os.Stderr, block.Text)
		default:
			printText(os.Stdout, block.Text)
		}
	}
}
