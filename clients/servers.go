package clients

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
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
	// read turns an entry into toolgate's form.
	read func(json.RawMessage) (config.Server, error)
	// switchOff stops the client from starting the server itself. By default its entry is removed.
	switchOff func(name string)
}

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
				err = p.adopt(name, server, s)
			}
			switch {
			case err != nil:
				p.note("The server %s in %s stays outside the rules: %v.", name, s.file, err)
			case s.switchOff != nil:
				s.switchOff(name)
			default:
				p.remove(s.file, append(slices.Clone(s.key), name)...)
			}
		}
	}
}

// adopt writes a server to one of toolgate's lists, or says why it cannot.
func (p *Plan) adopt(name string, server config.Server, s source) error {
	from := s.origin
	if server.Command == "" && server.URL == "" {
		return errors.New("it has no command or URL of its own")
	}
	if server.URL == "" {
		server.Type = ""
	} else if server.Type != "sse" {
		server.Type = "http"
	}
	written := string(rawjson.Encode(server))
	workspace := strings.Trim(string(rawjson.Encode(p.places.Workspace)), `"`)
	written = strings.NewReplacer("${workspaceFolder}", workspace, "${userHome}", "${HOME}").Replace(written)
	written = regexp.MustCompile(`\$?\{env:(\w+)\}`).ReplaceAllString(written, "$${$1}")
	if own := regexp.MustCompile(`\{(input|file|config|command):[^}]*\}|\{workspaceFolder\w+\}`).FindString(written); own != "" {
		return fmt.Errorf("only the client can fill in %s", own)
	}
	file := [...]string{p.places.ServerFile(config.ScopeUser), p.privateServers(), p.places.ServerFile(config.ScopeLocal)}[from]
	name = strings.Trim(regexp.MustCompile(`[^\w-]+`).ReplaceAllString(name, "-"), "-")
	switch taken := p.get(file, "mcpServers", name); {
	case name == "":
		return errors.New("its name has no ASCII letter or digit")
	case taken != nil && !sameJSON(taken, []byte(written)):
		return fmt.Errorf("%s has another of that name", file)
	case from == repository && holdsSecret(server):
		return errors.New("it holds a value that may be a secret, which is not copied into a project; refer to a variable, and run init again")
	case holdsSecret(server) && readableByMore(file, s.file):
		return fmt.Errorf("it holds a value that may be a secret, and others can read %s; chmod 600 that, and run init again", file)
	case from == repository:
		p.note("The server %s came with the project, so it waits for `toolgate trust`.", name)
	case server.URL != "" && server.Headers == nil && from == private:
		p.note("If %s needs a login, run `toolgate mcp login %[1]s --mcp-config %q`.", name, file)
	case server.URL != "" && server.Headers == nil:
		p.note("If %s needs a login, run `toolgate mcp login %[1]s`.", name)
	}
	p.set(file, []byte(written), "mcpServers", name)
	p.moved = append(p.moved, written)
	return nil
}

// readableByMore reports whether a file is there, and its mode lets in readers that the other's keeps out.
func readableByMore(file, other string) bool {
	info, err := os.Stat(file)
	otherInfo, otherErr := os.Stat(other)
	return err == nil && otherErr == nil && info.Mode()&^otherInfo.Mode()&0o044 != 0
}

func holdsSecret(server config.Server) bool {
	return !sameJSON(rawjson.Encode(server), rawjson.Encode(withoutSecrets(server)))
}

// withoutSecrets hides what may be a secret. Any variable or header may, unless it refers to a variable.
func withoutSecrets(server config.Server) config.Server {
	const hidden = "[masked]"
	reference := regexp.MustCompile(`(\$\{\w+(:-[^}]*)?|\{env:\w+)\}$`)
	hide := func(value string) string {
		if reference.MatchString(value) {
			return value
		}
		return hidden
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
	// A flag and its value are known for a secret only when seen together.
	line := strings.Join(server.Args, " ")
	if shown := maskedText(line); shown != line {
		server.Args = strings.Fields(shown)
	}
	server.URL = maskedText(server.URL)
	return server
}

// readCommon reads the entry that Claude's programs, Cursor and VS Code share.
func readCommon(written json.RawMessage) (config.Server, error) {
	var e struct {
		config.Server
		EnvFile string          `json:"envFile"`
		Auth    json.RawMessage `json:"auth"`
	}
	err := json.Unmarshal(written, &e)
	if e.EnvFile != "" || e.Auth != nil {
		err = cmp.Or(err, errors.New("toolgate has no counterpart of its envFile or auth key"))
	}
	if e.Type == "ws" {
		err = errors.New("toolgate does not speak WebSocket")
	}
	return e.Server, err
}

// noteDirect names servers that the client keeps for all projects, and cannot switch off for one.
func (p *Plan) noteDirect(file, key string) {
	if names := slices.Sorted(maps.Keys(p.servers(file, key))); len(names) > 0 {
		p.note("%s may reach these servers of %s directly, outside the rules: %s. Switch them off in its list of servers.",
			p.client.Title, file, strings.Join(names, ", "))
	}
}
