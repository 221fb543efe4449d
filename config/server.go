package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
)

// Server is an upstream MCP server.
type Server struct {
	// Type is "stdio", "http" or "sse" once loaded.
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	Sandbox bool              `json:"sandbox,omitempty"`
	// Shared has a team use one instance, with the admin's credentials, in place of one for each user.
	Shared bool `json:"shared,omitempty"`

	URL           string            `json:"url,omitempty"`
	Headers       map[string]string `json:"headers,omitempty"`
	HeadersHelper string            `json:"headersHelper,omitempty"`
	OAuth         *OAuth            `json:"oauth,omitempty"`

	// Prefix replaces the server's name in its tools' names; "" means none.
	Prefix          *string `json:"prefix,omitempty"`
	ProtocolVersion string  `json:"protocolVersion,omitempty"`
	// Timeout bounds each call, in milliseconds.
	Timeout int `json:"timeout,omitempty"`
	// Include and Exclude are globs over the server's own tool names.
	Include    []string `json:"include,omitempty"`
	Exclude    []string `json:"exclude,omitempty"`
	AlwaysLoad bool     `json:"alwaysLoad,omitempty"`
	Disabled   bool     `json:"disabled,omitempty"`

	Name   string `json:"-"`
	Scope  Scope  `json:"-"`
	Source string `json:"-"`
	// Written is the entry before variables were expanded, which is safe to show.
	Written json.RawMessage `json:"-"`
	// Secrets are the user's credentials that were filled in.
	Secrets []string `json:"-"`
	// State says whether the server may start. If not, Problem says why, for a person.
	State   ServerState `json:"-"`
	Problem string      `json:"-"`
}

// OAuth tells how to log in to a remote server.
type OAuth struct {
	ClientID     string `json:"clientId,omitempty"`
	ClientSecret string `json:"clientSecret,omitempty"`
	CallbackPort int    `json:"callbackPort,omitempty"`
	// AuthServerMetadataURL takes the place of discovery.
	AuthServerMetadataURL string `json:"authServerMetadataUrl,omitempty"`
	// Scopes are separated by spaces.
	Scopes string `json:"scopes,omitempty"`
}

// ServerState says whether a server may start, or what keeps it from that.
type ServerState uint8

// The states of a server's entry.
const (
	ServerReady ServerState = iota
	// ServerUntrusted is a project's entry that waits for trust.
	ServerUntrusted
	// ServerDisabled is switched off by the user.
	ServerDisabled
	// ServerBlocked is ruled out by allowedMcpServers or deniedMcpServers.
	ServerBlocked
	// ServerIncomplete refers to a variable that is not set.
	ServerIncomplete
	// ServerInvalid has a mistake in it.
	ServerInvalid
)

// unsetVariablesError names the variables that an entry needs and lacks.
type unsetVariablesError []string

func (e unsetVariablesError) Error() string {
	names := strings.Join(e, ", ")
	for _, name := range e {
		if !strings.HasPrefix(name, credentialPrefix) {
			return fmt.Sprintf("the variable %s is not set", names)
		}
	}
	return "it starts only for a team's user who has filled in the variable " + names
}

// fail records why the entry cannot be used.
func (s *Server) fail(err error) {
	s.State, s.Problem = ServerInvalid, err.Error()
	if errors.As(err, new(unsetVariablesError)) {
		s.State = ServerIncomplete
	}
}

func (s *Server) disable() {
	s.State, s.Problem = ServerDisabled, "it is disabled in the settings"
}

func (s *Server) isRemote() bool { return s.Type != "" && s.Type != "stdio" }

func (l *loader) loadServers() error {
	servers := map[string]Server{}
	if !l.flags.StrictMCPConfig {
		for _, scope := range []Scope{ScopeUser, ScopeProject, ScopeLocal} {
			doc, err := l.readFile(l.places.ServerFile(scope))
			if err != nil {
				return err
			}
			if doc != nil {
				l.addServers(servers, doc, scope)
			}
		}
	}
	for _, value := range l.flags.MCPConfigs {
		doc, err := l.readFlag("--mcp-config", value)
		if err != nil {
			return err
		}
		l.addServers(servers, doc, ScopeFlag)
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		l.config.Servers = append(l.config.Servers, servers[name])
	}
	l.nameManagedServerFile()
	return nil
}

func (l *loader) addServers(servers map[string]Server, doc *document, scope Scope) {
	entries, ok := doc.tree["mcpServers"].(tree)
	if !ok && len(doc.tree) > 0 {
		l.warn(doc.name + `: no servers are read from it, as it has no "mcpServers" object`)
	}
	environ := variablesOf(os.Environ())
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		server := Server{Name: name, Scope: scope, Source: doc.name}
		c := checker{doc: doc, shared: scope == ScopeProject}
		err := c.check([]string{"mcpServers", name}, entries[name], reflect.TypeFor[Server]())
		l.nameUnknownKeys(c.unknown)
		if written, ok := entries[name].(tree); err == nil && ok {
			err = convert(written, &server)
		}
		entry := serverEntry(l.places, doc.name, name, server)
		server.Written = entry.Value
		if err == nil {
			err = server.finish(l.config.OwnEnv, l.places)
		}
		if server.isToolgate() {
			continue
		}

		fromProject := scope == ScopeProject || scope == ScopeLocal
		disabledByName := scope == ScopeProject && slices.Contains(l.config.DisabledMcpjsonServers, name)
		blockedBecause := l.config.blocksServer(&server, environ)
		switch {
		case server.Disabled || disabledByName:
			server.disable()
		case blockedBecause != "":
			server.State, server.Problem = ServerBlocked, blockedBecause
		case err != nil:
			server.fail(err)
		case fromProject && !l.admit(entry):
			server.State, server.Problem = ServerUntrusted, "it waits for `toolgate trust`"
		}

		// What a repository says must not displace the user's own server.
		_, taken := servers[name]
		mayReplace := scope == ScopeFlag || l.flags.TrustProject || l.trust.Trusts(entry)
		if !taken || mayReplace {
			servers[name] = server
		}
	}
}

func serverEntry(places Places, path, name string, server Server) Entry {
	return NewEntry(places, path, "mcpServers."+name, server)
}

// finish expands variables and fills in the type.
func (s *Server) finish(environ map[string]string, places Places) error {
	var unset []string
	expand := func(text string) string { return expandVariables(text, environ, &unset) }
	s.Command = expand(s.Command)
	s.URL = expand(s.URL)
	s.Cwd = places.absolute(places.Workspace, expand(s.Cwd))
	for i, arg := range s.Args {
		s.Args[i] = expand(arg)
	}
	for _, values := range []map[string]string{s.Env, s.Headers} {
		for name, value := range values {
			values[name] = expand(value)
		}
	}
	if s.OAuth != nil {
		s.OAuth.ClientID, s.OAuth.ClientSecret = expand(s.OAuth.ClientID), expand(s.OAuth.ClientSecret)
		s.OAuth.AuthServerMetadataURL = expand(s.OAuth.AuthServerMetadataURL)
	}
	if unset != nil {
		slices.Sort(unset)
		return unsetVariablesError(slices.Compact(unset))
	}
	return s.normalizeType()
}

// normalizeType gives the type its one spelling, and checks that the entry has what that type needs.
func (s *Server) normalizeType() error {
	switch s.Type {
	case "", "stdio":
		if s.Type == "" && s.Command == "" && s.URL != "" {
			return errors.New(`a "url" needs "type": "http" or "sse"`)
		}
		s.Type = "stdio"
		if s.Command == "" {
			return errors.New(`it has no "command"`)
		}
	case "streamable-http", "http", "sse":
		s.Type = strings.TrimPrefix(s.Type, "streamable-")
		parsed, err := url.Parse(s.URL)
		isWeb := err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
		if !isWeb || parsed.Host == "" {
			return errors.New(`its "url" must start with http:// or https://`)
		}
	default:
		return fmt.Errorf("the type %q is not supported; use stdio, http or sse", s.Type)
	}
	return nil
}

// isToolgate reports whether the entry is the one by which a client starts toolgate.
func (s *Server) isToolgate() bool {
	self, _ := os.Executable()
	namesToolgate := func(word string) bool {
		name, _, _ := strings.Cut(strings.TrimSuffix(filepath.Base(word), ".exe"), "@")
		return name == "toolgate" || word == self
	}
	words := append([]string{s.Command}, s.Args...)
	at := slices.IndexFunc(words, namesToolgate)
	isWrapped := at > 0 && slices.Contains(words[at:], "serve") // as in go run …/toolgate@latest serve
	return at == 0 || isWrapped
}

// expandVariables fills in ${NAME} and ${NAME:-default}. A bare $NAME is ordinary text.
func expandVariables(text string, environ map[string]string, unset *[]string) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		name, fallback, hasFallback := strings.Cut(inside, ":-")
		value, set := environ[name]
		if !set && !hasFallback {
			*unset = append(*unset, name)
		}
		out.WriteString(before + cmp.Or(value, fallback))
		text = after
	}
}

// AddServer writes a server to a scope's file and trusts just that entry.
func AddServer(places Places, scope Scope, name string, server Server) error {
	path := places.ServerFile(scope)
	if path == "" {
		return fmt.Errorf("the scope %q has no file here; use local, project or user, with -C for a project", scope)
	}
	entry := serverEntry(places, path, name, server)
	if !strings.Contains(server.URL, "${") {
		if err := server.normalizeType(); err != nil {
			return err
		}
	}
	err := editProjectFile(places, path, func(e *Editor) error {
		if e.Get("mcpServers", name) != nil {
			return fmt.Errorf("a server named %q is already there; remove it first", name)
		}
		return e.Set([]string{"mcpServers", name}, entry.Value)
	})
	if err != nil || scope == ScopeUser {
		return err
	}
	return UpdateTrust(places, func(t *Trust) { t.Add(entry) })
}

// HasServer reports whether a scope's file lists the server.
func HasServer(places Places, scope Scope, name string) (bool, error) {
	text, err := readText(places.ServerFile(scope))
	if err != nil {
		return false, err
	}
	doc, err := parse(places.ServerFile(scope), text)
	return err == nil && lookup(doc.tree, "mcpServers", name) != nil, err
}

// RemoveServer takes a server out of a scope's file.
func RemoveServer(places Places, scope Scope, name string) error {
	return editProjectFile(places, places.ServerFile(scope), func(e *Editor) error { return e.Remove("mcpServers", name) })
}
