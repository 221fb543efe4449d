package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/app"

	"github.com/spf13/cobra"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/secret"
	"github.com/toolgate/toolgate/upstream"
)

func mcpCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "mcp", Short: "Manage upstream MCP servers", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(mcpAddCommand(o), mcpAddJSONCommand(o), mcpRemoveCommand(o), mcpListCommand(o), mcpGetCommand(o), mcpAcceptCommand(o), mcpLoginCommand(o), mcpLogoutCommand(o))
	return cmd
}

func scopeFlag(cmd *cobra.Command, fallback config.Scope) *string {
	return cmd.Flags().StringP("scope", "s", string(fallback), "local (this project, only you), project (.mcp.json) or user")
}

func mcpAddCommand(o *options) *cobra.Command {
	var server config.Server
	var env, headers []string
	var login config.OAuth
	cmd := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG...])",
		Short: "Add a server",
		Example: "  toolgate mcp add memory -- npx -y @modelcontextprotocol/server-memory\n" +
			"  toolgate mcp add --transport http docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'",
		Args: cobra.MinimumNArgs(2),
	}
	scope := scopeFlag(cmd, config.ScopeLocal)
	flags := cmd.Flags()
	flags.StringVarP(&server.Type, "transport", "t", "", "stdio, http or sse (default stdio, or http for a URL)")
	flags.VarP(listOf(&env), "env", "e", "a variable for the server, as `NAME=value`")
	flags.VarP(listOf(&headers), "header", "H", "an HTTP header, as `'Name: value'`")
	flags.StringVar(&login.ClientID, "client-id", "", "a registered OAuth client's id")
	flags.IntVar(&login.CallbackPort, "callback-port", 0, "the `port` of that client's redirect URL")
	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		server.Env, err = pairs("--env", env, "=")
		if err != nil {
			return err
		}
		server.Headers, err = pairs("--header", headers, ":")
		if err != nil {
			return err
		}
		if login != (config.OAuth{}) {
			server.OAuth = &login
		}
		if server.Type == "" && (strings.HasPrefix(args[1], "http://") || strings.HasPrefix(args[1], "https://")) {
			server.Type = "http"
		}
		server.Type = cmp.Or(server.Type, "stdio")
		switch {
		case server.Type == "stdio":
			server.Command, server.Args = args[1], args[2:]
		case len(args) > 2:
			return fmt.Errorf("a server of type %s takes a URL and no arguments", server.Type)
		default:
			server.URL = args[1]
		}
		return o.addServer(config.Scope(*scope), args[0], server)
	}
	return cmd
}

func pairs(flag string, texts []string, separator string) (map[string]string, error) {
	values := map[string]string{}
	for _, text := range texts {
		name, value, ok := strings.Cut(text, separator)
		if !ok || name == "" {
			return nil, fmt.Errorf("%s needs a name and a value with %q between them", flag, separator)
		}
		if separator == ":" {
			value = strings.TrimSpace(value)
		}
		values[name] = value
	}
	return values, nil
}

func mcpAddJSONCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "add-json NAME 'JSON'", Short: "Add a server from its entry in .mcp.json form", Args: cobra.ExactArgs(2)}
	scope := scopeFlag(cmd, config.ScopeLocal)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		var server config.Server
		decoder := json.NewDecoder(strings.NewReader(args[1]))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&server); err != nil {
			return fmt.Errorf("the entry: %w", err)
		}
		return o.addServer(config.Scope(*scope), args[0], server)
	}
	return cmd
}

func (o *options) addServer(scope config.Scope, name string, server config.Server) error {
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		return fmt.Errorf("the name %q may hold only letters, digits, hyphens and underscores", name)
	}
	places, err := o.places()
	if err != nil {
		return err
	}
	if err := config.AddServer(places, scope, name, server); err != nil {
		return err
	}
	fmt.Printf("Added %s to %s\n", name, places.ServerFile(scope))
	return nil
}

func mcpRemoveCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "remove NAME", Short: "Remove a server", Args: cobra.ExactArgs(1)}
	scope := scopeFlag(cmd, "")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		places, err := o.places()
		if err != nil {
			return err
		}
		var holders []config.Scope
		for _, candidate := range []config.Scope{config.ScopeLocal, config.ScopeProject, config.ScopeUser} {
			has, err := config.HasServer(places, candidate, args[0])
			if err != nil {
				return err
			}
			if has && (*scope == "" || *scope == string(candidate)) {
				holders = append(holders, candidate)
			}
		}
		switch {
		case len(holders) == 0:
			return fmt.Errorf("there is no server %q to remove; toolgate mcp list shows them", args[0])
		case len(holders) > 1:
			return fmt.Errorf("%q is in the scopes %v; choose one with --scope", args[0], holders)
		}
		if err := config.RemoveServer(places, holders[0], args[0]); err != nil {
			return err
		}
		fmt.Printf("Removed %s from %s\n", args[0], places.ServerFile(holders[0]))
		return nil
	}
	return cmd
}

// statusCommand connects to the servers that its arguments name, or to all, and shows them.
func statusCommand(o *options, cmd *cobra.Command, show func([]upstream.Status, bool) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		a, err := o.open(app.Listing)
		if err != nil {
			return err
		}
		defer a.Close()
		statuses, err := a.Owner.Servers.Statuses(cmd.Context(), true, args...)
		if err != nil {
			return err
		}
		for i := range statuses {
			statuses[i].Config = secret.NewMasker(nil, secret.AllPatterns).JSON(statuses[i].Config)
		}
		return show(statuses, *asJSON)
	}
	return o.addSettingsFlags(cmd)
}

func mcpListCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the servers with their health", Args: cobra.NoArgs}
	return statusCommand(o, cmd, func(statuses []upstream.Status, asJSON bool) error {
		if asJSON {
			return printJSON(statuses)
		}
		if len(statuses) == 0 {
			fmt.Println("There are no servers; toolgate mcp add adds one.")
		}
		rows := newTable("NAME", "SCOPE", "STATUS", "TOOLS", "TOKENS", "")
		for _, s := range statuses {
			rows.add(s.Name, string(s.Scope), string(s.Health), fmt.Sprint(len(s.Tools)), fmt.Sprintf("~%d", s.Tokens), cmp.Or(s.Error, changedNote(s)))
		}
		printTables(rows)
		return nil
	})
}

func changedNote(s upstream.Status) string {
	if len(s.Changed) == 0 {
		return ""
	}
	return fmt.Sprintf("%s changed; toolgate mcp accept %s accepts that", strings.Join(s.Changed, ", "), s.Name)
}

func mcpGetCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{Use: "get NAME", Short: "Show a server's entry, health, tools and last stderr lines", Args: cobra.ExactArgs(1)}
	return statusCommand(o, cmd, func(statuses []upstream.Status, asJSON bool) error {
		s := statuses[0]
		if asJSON {
			return printJSON(s)
		}
		about := newTable("Name:", s.Name)
		for _, row := range [][]string{
			{"Scope:", fmt.Sprintf("%s (%s)", s.Scope, s.Source)}, {"Entry:", string(s.Config)}, {"Status:", string(s.Health)},
			{"Error:", s.Error}, {"Protocol:", s.Protocol}, {"Changed:", changedNote(s)},
		} {
			if row[1] != "" {
				about.add(row...)
			}
		}
		tools, stderr := newTable("TOOL", fmt.Sprintf("TOKENS (~%d)", s.Tokens), ""), newTable("LAST LINES ON STDERR")
		for _, t := range s.Tools {
			tools.add(t.Name, fmt.Sprintf("~%d", t.Tokens), t.Unavailable)
		}
		for _, line := range s.Stderr {
			stderr.add(line)
		}
		printTables(about, tools, stderr)
		return nil
	})
}

func mcpAcceptCommand(o *options) *cobra.Command {
	return o.addSettingsFlags(&cobra.Command{
		Use:   "accept NAME",
		Short: "Accept the changes to a server's tools, and show them",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := o.open(app.Listing)
			if err != nil {
				return err
			}
			defer a.Close()
			differences, err := a.Owner.Servers.Accept(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			for _, name := range slices.Sorted(maps.Keys(differences)) {
				printText(os.Stdout, differences[name])
			}
			fmt.Printf("Accepted %d changed tools of %s.\n", len(differences), args[0])
			return nil
		},
	})
}
