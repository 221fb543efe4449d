package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// credentialPrefix marks the variables in a server's entry that each user fills in, as in ${user:GITHUB_TOKEN}.
const credentialPrefix = "user:"

// SourceSaved is the source of the rules that a team's user saved by answering "always".
const SourceSaved = "the user's saved rules"

// TeamUser is all that sets one user's configuration apart from the team's.
type TeamUser struct {
	Name   string
	Groups []string
	// Workspace is "" where only upstreams are served. ServerHome is where the user's own stdio servers run.
	Workspace, ServerHome string
	// Env holds the NAME=value pairs that the user's processes get under the settings' own.
	Env []string
	// Saved are allow rules, and Restrictions those of the workspace's files.
	Saved        []string
	Restrictions Permissions
	Credentials  map[string]string
}

// For lays a user's own on top of the team's configuration. Nothing in the workspace is trusted.
func (c *Config) For(person TeamUser) *Config {
	user := &Config{Settings: c.Settings, OwnEnv: c.OwnEnv, trust: &Trust{}, Sources: workspaceSettings(person.Workspace)}
	user.Places = Places{Workspace: person.Workspace, ConfigDir: c.Places.ConfigDir, StateDir: c.Places.StateDir}

	p := &user.Permissions
	p.AdditionalDirectories = nil
	add := func(m TeamRules, source string) {
		p.Allow, p.Ask, p.Deny = withRules(p.Allow, m.Allow, source), withRules(p.Ask, m.Ask, source), withRules(p.Deny, m.Deny, source)
	}
	for _, group := range person.Groups {
		for key, rules := range rulesNamed(c.Team.Groups, group, false) {
			add(rules, "team.groups."+key)
		}
	}
	for key, rules := range rulesNamed(c.Team.Users, person.Name, strings.Contains(person.Name, "@")) {
		add(rules, "team.users."+key)
	}
	if !c.AllowManagedPermissionRulesOnly {
		add(TeamRules{Allow: person.Saved}, SourceSaved)
	}
	p.Ask, p.Deny = append(slices.Clip(p.Ask), person.Restrictions.Ask...), append(slices.Clip(p.Deny), person.Restrictions.Deny...)

	box := &user.Sandbox
	box.Enabled, box.FailIfUnavailable, box.AllowUnsandboxedCommands, box.ExcludedCommands = true, true, false, nil

	// The server's own environment is the admin's, so only what the settings name is passed on.
	user.ChildEnv = slices.Clone(person.Env)
	for _, pair := range c.ChildEnv {
		name, _, _ := strings.Cut(pair, "=")
		if _, set := c.Env[name]; (set || slices.Contains(c.PassEnv, name)) && !slices.ContainsFunc(person.Env, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			user.ChildEnv = append(user.ChildEnv, pair)
		}
	}
	for _, server := range c.Servers {
		user.Servers = append(user.Servers, c.serverFor(person, server))
	}
	return user
}

// rulesNamed yields the entries whose key is name in any case, so that a slip in case escapes no deny or ask rule.
// Allow rules need the exact name, unless it is an email address.
func rulesNamed(entries map[string]TeamRules, name string, isAddress bool) iter.Seq2[string, TeamRules] {
	return func(yield func(string, TeamRules) bool) {
		keys := slices.DeleteFunc(slices.Collect(maps.Keys(entries)), func(key string) bool { return !strings.EqualFold(key, name) })
		slices.Sort(keys)
		for _, key := range keys {
			rules := entries[key]
			sameAddress := isAddress && len(key) == len(name) // the lengths differ where the Kelvin sign stands for k
			if key != name && !sameAddress {
				rules.Allow = nil
			}
			if !yield(key, rules) {
				return
			}
		}
	}
}

func withRules(rules []Rule, texts []string, source string) []Rule {
	rules = slices.Clip(rules)
	for _, text := range texts {
		rules = append(rules, Rule{Text: text, Source: source})
	}
	return rules
}

// serverFor fills in an entry anew, with the user's credentials and folders.
func (c *Config) serverFor(person TeamUser, base Server) Server {
	if base.Shared || base.State != ServerReady && base.State != ServerIncomplete {
		return base
	}
	server := Server{Name: base.Name, Scope: base.Scope, Source: base.Source, Written: base.Written, Secrets: slices.Clip(base.Secrets)}
	_ = json.Unmarshal(base.Written, &server) // it was encoded from this type
	variables := maps.Clone(c.OwnEnv)
	variables["CLAUDE_PROJECT_DIR"] = person.Workspace
	var missing []string
	for _, name := range base.Credentials() {
		if value, ok := person.Credentials[name]; ok {
			variables[credentialPrefix+name], server.Secrets = value, append(server.Secrets, value)
		} else {
			missing = append(missing, name)
		}
	}
	switch err := server.finish(variables, Places{Workspace: person.ServerHome, Home: person.ServerHome}); {
	case server.Disabled:
		server.disable()
	case err != nil && missing != nil:
		server.State = ServerIncomplete
		server.Problem = fmt.Sprintf("it needs the user's own %s, which they can add under Credentials in toolgate's console", strings.Join(missing, " and "))
	case err != nil:
		server.fail(err)
	case server.Type == "stdio":
		// What the model can write must not decide what runs with the user's credentials.
		server.Sandbox, server.Env = true, maps.Collect(maps.All(server.Env))
		server.Env["HOME"] = person.ServerHome
	default:
		server.Cwd = base.Cwd
	}
	return server
}

// Credentials names those that the entry wants from each user.
func (s *Server) Credentials() (names []string) {
	for _, rest := range strings.Split(string(s.Written), "${"+credentialPrefix)[1:] {
		if end := strings.IndexAny(rest, ":}"); end > 0 && !slices.Contains(names, rest[:end]) {
			names = append(names, rest[:end])
		}
	}
	return names
}

func workspaceSettings(workspace string) (paths []string) {
	below, _ := fileLayers(Places{Workspace: workspace})
	for _, l := range below {
		if l.path != "" {
			paths = append(paths, l.path)
		}
	}
	return paths
}

// RestrictionStamp changes when a settings file in the workspace does. Each call takes one: a watch
// would not see what another replica writes, and an answer kept for a while would let a call pass a new deny rule.
func RestrictionStamp(workspace string) string {
	var stamp []byte
	for _, dir := range [...]string{".claude", ".toolgate"} {
		if _, err := os.Lstat(join(workspace, dir)); err == nil {
			stamp = appendStamps(stamp, workspace, dir)
		}
	}
	return string(stamp)
}

// appendStamps follows links just as far as ReadRestrictions does.
func appendStamps(stamp []byte, workspace, dir string) []byte {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return fmt.Append(stamp, err)
	}
	defer root.Close()
	for _, path := range workspaceSettings(workspace) {
		if filepath.Base(filepath.Dir(path)) != dir {
			continue
		}
		if info, err := root.Stat(filepath.Join(dir, filepath.Base(path))); err == nil {
			stamp = fmt.Append(stamp, path, info.Size(), info.ModTime().UnixNano())
		} else if !errors.Is(err, fs.ErrNotExist) {
			stamp = fmt.Append(stamp, err)
		}
	}
	return stamp
}

// ReadRestrictions returns the deny and ask rules in a workspace's files. No link leads it out of the workspace.
func ReadRestrictions(workspace string) (found Permissions, err error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return found, err
	}
	defer root.Close()
	size := 0
	for _, path := range workspaceSettings(workspace) {
		text, err := readUnder(root, path)
		if err != nil {
			return found, err
		}
		size += len(text)
		if size > maxRestrictionBytes {
			return found, fmt.Errorf("%s: a workspace's settings files may hold %d KiB together", path, maxRestrictionBytes>>10)
		}
		l := layer{claude: true}
		l.doc, err = parse(path, text)
		if err == nil {
			_, err = l.validate()
		}
		if err != nil {
			return found, err
		}
		l.annotate(l.doc.tree, Places{Workspace: workspace})
		var settings Settings
		if err := convert(l.doc.tree, &settings); err != nil {
			return found, err
		}
		found.Ask, found.Deny = append(found.Ask, settings.Permissions.Ask...), append(found.Deny, settings.Permissions.Deny...)
	}
	if len(found.Ask)+len(found.Deny) > maxRestrictions {
		return Permissions{}, fmt.Errorf("the workspace's settings hold more than %d deny and ask rules", maxRestrictions)
	}
	return found, nil
}

// A user can rewrite these files at will, and the server, which everyone shares, reads them each time.
const (
	maxRestrictions     = 2000
	maxRestrictionBytes = 128 << 10
)

// readUnder returns nil for a file that is missing.
func readUnder(root *os.Root, path string) ([]byte, error) {
	name, _ := filepath.Rel(root.Name(), path)
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: not a regular file", path)
	}
	return asText(readOpened(file, MaxFileBytes))
}
