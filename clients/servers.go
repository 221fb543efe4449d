package clients

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/secret"
)

// origin is whose server it is, which decides where its entry goes.
type origin uint8

const (
	// everywhere is the user's own, for all projects. It goes to the user's list.
	everywhere origin = iota
	// private is the user's own, for this project. It goes to a list outside the project, as it may hold secrets.
	private
	// repository came with the project. It goes to the local list, where it waits for trust.
	repository
)

// source is a list of servers in a client's file.
type source struct {
	file   string
	key    []string
	origin origin
	// skip names the servers that the user has switched off.
	skip []string
	// read turns an entry into toolgate's form, with toolgate's spelling of variables.
	read func(json.RawMessage) (config.Server, error)
	// switchOff stops the client from starting the servers itself. By default their entries are removed.
	switchOff func(names []string)
}

// maxServers is the most that are moved from one list.
const maxServers = 1000

func (p *Plan) privateServers() string {
	return filepath.Join(p.places.ConfigDir, "clients", p.client.fileName(p.places))
}

// servers returns a list's entries, less toolgate's own.
func (p *Plan) servers(file string, key ...string) (entries map[string]json.RawMessage) {
	_ = json.Unmarshal(p.get(file, key...), &entries) // what is not an object lists no servers
	maps.DeleteFunc(entries, func(name string, written json.RawMessage) bool {
		var e entry
		_ = json.Unmarshal(written, &e) // the command is all that matters
		return name == serverName || strings.TrimSuffix(filepath.Base(e.Command), ".exe") == serverName
	})
	return entries
}

// move takes the sources in the client's order of precedence, since a server hides its namesakes in later ones.
func (p *Plan) move(sources ...source) {
	seen := map[string]bool{}
	for _, s := range sources {
		entries := p.servers(s.file, s.key...)
		if len(entries) > maxServers {
			p.fail(p.draft(s.file), fmt.Errorf("it lists more than the limit of %d servers; use --keep-servers", maxServers))
			return
		}
		var moved []string
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if seen[name] || slices.Contains(s.skip, name) {
				continue
			}
			seen[name] = true
			server, err := s.read(entries[name])
			if server.Disabled {
				continue
			}
			if err == nil {
				err = p.copyServer(name, server, s)
			}
			if err != nil {
				p.note("The server %s in %s stays outside the rules: %v.", name, s.file, err)
				continue
			}
			moved = append(moved, name)
			if s.switchOff == nil {
				p.remove(s.file, append(slices.Clone(s.key), name)...)
			}
		}
		if moved != nil && s.switchOff != nil {
			s.switchOff(moved)
		}
	}
}

// disabler switches servers off with an "enabled" key in each one's entry.
func (p *Plan) disabler(file, key string) func(names []string) {
	return func(names []string) {
		for _, name := range names {
			p.set(file, rawjson.Encode(false), key, name, "enabled")
		}
	}
}

// copyServer writes a server to one of toolgate's lists, or says why it cannot.
func (p *Plan) copyServer(name string, server config.Server, s source) error {
	from := s.origin
	scheme, _, hasScheme := strings.Cut(server.URL, "://")
	mayBeHTTP := !hasScheme || strings.HasPrefix(strings.ToLower(scheme), "http") || strings.Contains(scheme, "${")
	switch {
	case server.Command == "" && server.URL == "":
		return errors.New("it has no command or URL of its own")
	case server.URL == "":
		server.Type = ""
	case !mayBeHTTP, server.Type == "ws":
		return errors.New("toolgate reaches a URL only over HTTP")
	case server.Type != "sse":
		server.Type = "http"
	}
	written := string(rawjson.Encode(server))
	file := p.listFor(from)
	name = strings.Trim(patterns().invalidInName.ReplaceAllString(name, "-"), "-")
	taken := p.get(file, "mcpServers", name)
	switch {
	case name == "":
		return errors.New("its name has no ASCII letter or digit")
	case taken != nil && !sameJSON(taken, []byte(written)):
		return fmt.Errorf("%s has another of that name", file)
	case from == repository && p.holdsSecret(server):
		return errors.New("it holds a value that may be a secret, which is not copied into a project; refer to a variable, and run init again")
	case from != repository && p.holdsSecret(server) && readableByMore(file, s.file):
		return fmt.Errorf("it holds a value that may be a secret, and others can read %s; chmod 600 that, and run init again", file)
	case from == repository:
		p.note("The server %s came with the project, so it waits for `toolgate trust`.", name)
	case server.URL != "" && server.Headers == nil && from == private:
		p.note("If %s needs a login, run `toolgate mcp login %[1]s --mcp-config %q`.", name, file)
	case server.URL != "" && server.Headers == nil:
		p.note("If %s needs a login, run `toolgate mcp login %[1]s`.", name)
	}
	p.set(file, []byte(written), "mcpServers", name)
	return nil
}

// listFor is the file of toolgate's that takes the servers of an origin.
func (p *Plan) listFor(from origin) string {
	switch from {
	case everywhere:
		return p.places.ServerFile(config.ScopeUser)
	case private:
		return p.privateServers()
	default:
		return p.places.ServerFile(config.ScopeLocal)
	}
}

// readableByMore reports whether file exists, and its group or others can read it while they cannot read other.
func readableByMore(file, other string) bool {
	info, err := os.Stat(file)
	otherInfo, otherErr := os.Stat(other)
	if err != nil || otherErr != nil {
		return false
	}
	const readByGroupOrOthers = 0o044
	extraPermissions := info.Mode() &^ otherInfo.Mode()
	return extraPermissions&readByGroupOrOthers != 0
}

// holdsSecret reports whether an entry may hold a secret. A path in the workspace is none: it may come from ${workspaceFolder}.
func (p *Plan) holdsSecret(server config.Server) bool {
	server.Env = maps.Clone(server.Env)
	maps.DeleteFunc(server.Env, func(_, value string) bool {
		return p.places.Workspace != "" && strings.HasPrefix(value, p.places.Workspace)
	})
	return !sameJSON(rawjson.Encode(server), rawjson.Encode(withoutSecrets(server)))
}

// withoutSecrets hides what may be a secret. Any variable or header may, unless it refers to a variable.
func withoutSecrets(server config.Server) config.Server {
	masker := secret.NewMasker(nil, secret.AllPatterns)
	hide := func(value string) string {
		if patterns().endsInVariable.MatchString(value) {
			return value
		}
		return secret.Placeholder
	}
	server.Env, server.Headers = maps.Clone(server.Env), maps.Clone(server.Headers)
	for _, values := range []map[string]string{server.Env, server.Headers} {
		for name, value := range values {
			values[name] = hide(value)
		}
	}
	if server.OAuth != nil && server.OAuth.ClientSecret != "" {
		server.OAuth = new(*server.OAuth)
		server.OAuth.ClientSecret = hide(server.OAuth.ClientSecret)
	}
	// The masker knows a value for a secret only beside its flag, so it gets the whole line.
	line := strings.Join(server.Args, " ")
	if shown := masker.Text(line); shown != line {
		server.Args = strings.Fields(shown)
	}
	server.URL = masker.Text(server.URL)
	return server
}

// noteUnmoved names servers that the client keeps for all projects, and cannot switch off for one.
func (p *Plan) noteUnmoved(file, key string) {
	if names := slices.Sorted(maps.Keys(p.servers(file, key))); len(names) > 0 {
		p.note("%s may reach these servers of %s directly, outside the rules: %s. Switch them off in its list of servers.",
			p.client.Title, file, strings.Join(names, ", "))
	}
}
