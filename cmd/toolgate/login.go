package main

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/upstream/login"
)

// withServer adapts work on the server that the first argument names to a command.
func (o *options) withServer(work func(context.Context, *app.App, config.Server) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a, err := o.open(app.OneShot)
		if err != nil {
			return err
		}
		defer a.Close()
		servers := a.Config().Servers
		at := slices.IndexFunc(servers, func(s config.Server) bool { return s.Name == args[0] })
		switch {
		case at < 0:
			return fmt.Errorf("there is no server %q; toolgate mcp list shows them", args[0])
		case servers[at].Problem != "":
			return fmt.Errorf("the server %q cannot be used: %s", args[0], servers[at].Problem)
		}
		return work(cmd.Context(), a, servers[at])
	}
}

func mcpLoginCommand(o *options) *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a remote server with OAuth",
		Args:  cobra.ExactArgs(1),
		RunE: o.withServer(func(ctx context.Context, a *app.App, server config.Server) error {
			earlier, err := a.Owner.Logins.Scopes(ctx, server)
			if err != nil {
				return err
			}
			if len(earlier.Missing) > 0 {
				printText(os.Stdout, server.Name+" has asked for more access: "+strings.Join(earlier.Missing, " "))
			}
			grant, err := login.FromTerminal(ctx, server, earlier, func(address string) {
				printText(os.Stdout, "Log in at:\n\n  "+address+"\n\nIf the browser is on another machine, it ends at a page that does not load. Paste that page's address here.")
				if !noBrowser {
					openBrowser(address)
				}
			}, os.Stdin)
			if err != nil {
				return fmt.Errorf("logging in to %s: %w", server.Name, err)
			}
			if err := a.Owner.Logins.Save(ctx, server, grant); err != nil {
				return err
			}
			fmt.Println("Logged in to", server.Name)
			return nil
		}),
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the URL")
	return o.addSettingsFlags(cmd)
}

func mcpLogoutCommand(o *options) *cobra.Command {
	return o.addSettingsFlags(&cobra.Command{
		Use:   "logout NAME",
		Short: "Forget the login to a server",
		Args:  cobra.ExactArgs(1),
		RunE: o.withServer(func(ctx context.Context, a *app.App, server config.Server) error {
			return a.Owner.Logins.Save(ctx, server, nil)
		}),
	})
}

// openBrowser tries to show a web page. The URL has been printed, so a failure is not reported.
func openBrowser(address string) {
	// A server chose this URL, and any other scheme could start a program.
	parsed, err := url.Parse(address)
	isWeb := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http")
	if !isWeb {
		return
	}
	cmd := exec.Command(cmp.Or(os.Getenv("BROWSER"), "xdg-open"), address)
	switch runtime.GOOS {
	case "darwin":
		cmd = exec.Command("open", address)
	case "windows":
		cmd = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	}
	go func() { _ = cmd.Run() }()
}
