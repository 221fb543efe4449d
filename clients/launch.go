package clients

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// searchKey is passed on if it is set when init runs.
const searchKey = "BRAVE_API_KEY"

// Launch is how a client reaches toolgate: by a command, or at a URL.
type Launch struct {
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	// Env holds no secrets. Those are Variables, which the client passes on by name.
	Env       map[string]string `json:"env,omitempty"`
	Variables []string          `json:"variables,omitempty"`

	URL string `json:"url,omitempty"`
	// TokenVariable holds the bearer token. Without one the client logs in by itself.
	TokenVariable string `json:"tokenVariable,omitempty"`
}

// entry is a server in the JSON that most clients use. Each client takes some of its keys.
type entry struct {
	Type       string            `json:"type,omitempty"`
	Command    string            `json:"command,omitempty"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	URL        string            `json:"url,omitempty"`
	HTTPURL    string            `json:"httpUrl,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	Timeout    int64             `json:"timeout,omitempty"`
	AlwaysLoad bool              `json:"alwaysLoad,omitempty"`
	Trust      bool              `json:"trust,omitempty"`
}

// entry spells the launch with a client's references to variables.
func (l Launch) entry(reference func(string) string) entry {
	e := entry{Type: "stdio", Command: l.Command, Args: l.Args, Env: maps.Clone(l.Env), URL: l.URL}
	if l.URL != "" {
		e.Type = "http"
	}
	if reference == nil {
		return e
	}
	for _, name := range l.Variables {
		e.Env[name] = reference(name)
	}
	if l.TokenVariable != "" {
		e.Headers = map[string]string{"Authorization": "Bearer " + reference(l.TokenVariable)}
	}
	return e
}

// localLaunch starts this program so that it finds what a terminal finds, whatever the client does to the environment.
func (p *Plan) localLaunch() Launch {
	launch := Launch{Command: p.request.Binary, Args: []string{"serve"}, Env: map[string]string{
		"PATH":            os.Getenv("PATH"),
		"XDG_CONFIG_HOME": filepath.Dir(p.places.ConfigDir),
		"XDG_STATE_HOME":  under("XDG_STATE_HOME", p.places, ".local", "state"),
	}}
	for _, name := range []string{"CLAUDE_CONFIG_DIR", "XDG_DATA_HOME", "XDG_CACHE_HOME"} {
		if dir := os.Getenv(name); dir != "" {
			launch.Env[name] = dir
		}
	}
	launch.Args = append(launch.Args, "-C", p.places.Workspace)
	if p.request.OwnStateDir {
		launch.Args = append(launch.Args, "--state-dir", p.places.StateDir)
	}
	// The flag would override a choice made in the settings.
	if p.client.limitsTools && p.request.Config.Tools == nil {
		launch.Args = append(launch.Args, "--tools", coreTools)
	}
	if p.get(p.privateServers(), "mcpServers") != nil {
		launch.Args = append(launch.Args, "--mcp-config", p.privateServers())
	}
	launch.Variables = p.variables(launch, os.Getenv(searchKey) != "")
	return launch
}

// variables names those that a launch must be passed: the search key, and those that the servers refer to
// once the plan is applied. A server that is hidden or waits for trust counts, since it can start later without another init.
func (p *Plan) variables(launch Launch, withSearchKey bool) (names []string) {
	for _, list := range []string{p.places.ServerFile(config.ScopeUser), p.places.ServerFile(config.ScopeProject), p.places.ServerFile(config.ScopeLocal), p.privateServers()} {
		for _, written := range p.servers(list, "mcpServers") {
			var server config.Server
			_ = json.Unmarshal(written, &server) // loading the settings reports a faulty entry
			for _, match := range patterns().variable.FindAllSubmatch(rawjson.Encode(server), -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	if withSearchKey {
		names = append(names, searchKey)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		hasValue := launch.Env[name] != "" || p.request.Config.Env[name] != ""
		isAlwaysSet := name == "HOME" || name == "CLAUDE_PROJECT_DIR"
		return hasValue || isAlwaysSet
	})
}

// Environ is the environment in which the client starts toolgate, if it was itself started from this one.
func (c *Client) Environ(launch Launch) (environ []string) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		basic := slices.Contains([]string{"HOME", "USER", "LOGNAME", "SHELL", "USERPROFILE", "APPDATA", "SYSTEMROOT"}, strings.ToUpper(name))
		passedByName := c.reference != nil && slices.Contains(launch.Variables, name)
		if basic || passedByName || !c.stripsEnv {
			environ = append(environ, pair)
		}
	}
	for name, value := range launch.Env {
		environ = append(environ, name+"="+value)
	}
	return environ
}
