// Command toolgate serves coding tools and the user's other MCP servers to any MCP client, under one policy.
//
// This package has the commands, their flags and their printing. The package app is the program itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/builtin/repl"
	"github.com/toolgate/toolgate/builtin/search"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/native"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/sandbox/relay"
	"github.com/toolgate/toolgate/share"
)

// release is set by the linker in a packaged build.
var release string

// exitStatus ends the program with a status, all else having been said.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

func main() {
	runHelper()
	paceCollector(0)
	os.Exit(run())
}

// runHelper never returns in a process that toolgate has started as its reaper, its sandbox, a stand-in for ssh, the REPL's engine or the shared process.
func runHelper() {
	proc.Main()
	sandbox.Main()
	relay.Main()
	repl.Main()
	share.Main(func() share.Service {
		tightHeap.Store(true)
		paceCollector(0)
		return search.NewService()
	})
}

func run() int {
	cmd, err := rootCommand().ExecuteContextC(context.Background())
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if err != nil && cmd.Name() == "hook" {
		fmt.Fprintln(os.Stderr, termtext.Safe(native.Refusal(err).Reason))
		return int(blocks)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "toolgate:", termtext.Safe(err.Error()))
		return 1
	}
	return 0
}

func rootCommand() *cobra.Command {
	o := &options{}
	root := &cobra.Command{
		Use:               "toolgate",
		Short:             "Coding tools and your MCP servers, behind one policy",
		Version:           version(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: o.complete,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	o.addPlaceFlags(root)
	root.AddCommand(
		serveCommand(o), callCommand(o), checkCommand(o), hookCommand(o), toolsCommand(o), agentCommand(o),
		mcpCommand(o), initCommand(o), trustCommand(o), doctorCommand(o), presetCommand(),
		approvalsCommand(o), approveCommand(o), denyCommand(o), auditCommand(o), undoCommand(o), tokenCommand(o), consoleCommand(o),
		&cobra.Command{
			Use: "version", Short: "Print the version", Args: cobra.NoArgs,
			Run: func(*cobra.Command, []string) { fmt.Println("toolgate", version()) },
		},
	)
	return root
}

var version = sync.OnceValue(func() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "dev"
})

// untilSignalled returns a context that ends at the first request to stop. A second one ends the process.
func untilSignalled(parent context.Context) (context.Context, context.CancelFunc) {
	// Without this, writing to a client that has gone would end the process before it tidies up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
