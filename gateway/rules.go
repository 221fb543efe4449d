package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/gateway/catalog"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
)

// Rules is one configuration, compiled. A call keeps the one it began with until it is judged again.
type Rules struct {
	Config  *config.Config
	Policy  *policy.Policy
	Hooks   *hooks.Set
	Catalog *catalog.Catalog
	// Warnings name likely mistakes in the settings.
	Warnings []string
	// Notices are what each conversation is told once, since a stdio user never sees stderr.
	Notices []string

	// SavedIn says where "always" is kept, unless that is the project.
	SavedIn string

	// waitingHooks are the project's untrusted hooks, and ifTrusted the policy that trust would give.
	waitingHooks *hooks.Set
	ifTrusted    func() (*policy.Policy, error)
	// places are for compiling the hooks of skills and agents.
	places policy.Places
}

// Compile turns a configuration into rules. It adds to places the files that the configuration makes sensitive.
func Compile(cfg *config.Config, places policy.Places, builtins []*tool.Tool, upstreams catalog.Upstreams) (*Rules, error) {
	rules := &Rules{
		Config:       cfg,
		places:       places,
		Hooks:        hooks.Compile(cfg.Hooks, places),
		waitingHooks: hooks.Compile(cfg.WaitingSettings.Hooks, places),
	}
	places.Guarded = slices.Concat(places.Guarded, cfg.Sources, cfg.PluginFolders, commandFiles(cfg, rules.Hooks, cfg.Servers))
	var err error
	rules.Policy, err = policy.Compile(&cfg.Settings, places)
	if err != nil {
		return nil, err
	}
	rules.Catalog, err = catalog.New(builtins, upstreams, rules.Policy, &cfg.Settings)
	if err != nil {
		return nil, err
	}
	rules.ifTrusted = sync.OnceValues(func() (*policy.Policy, error) {
		settings, waiting := cfg.Settings, cfg.WaitingSettings.Permissions
		settings.Permissions.Allow = slices.Concat(settings.Permissions.Allow, waiting.Allow)
		settings.Permissions.AdditionalDirectories = slices.Concat(settings.Permissions.AdditionalDirectories, waiting.AdditionalDirectories)
		return policy.Compile(&settings, places)
	})
	rules.Warnings = slices.Concat(cfg.Warnings, rules.Policy.Warnings(), rules.Hooks.Warnings())
	rules.Notices = notices(cfg, rules.Warnings)
	return rules, nil
}

// WithNotice returns a copy of the rules with one more notice.
func (r *Rules) WithNotice(notice string) *Rules {
	noted := *r
	noted.Notices = append(slices.Clip(r.Notices), notice)
	return &noted
}

// Mode is the permission mode in force in a conversation.
func (r *Rules) Mode(conversation *tool.Conversation) tool.Mode {
	if conversation.Parent != nil {
		return subagentMode(r.Mode(conversation.Parent), conversation.Mode())
	}
	if mode := conversation.Mode(); mode != "" {
		return mode
	}
	return tool.Mode(r.Config.Permissions.DefaultMode)
}

// subagentMode is the sub-agent's own mode where that allows nothing which the parent's does not, and else the parent's.
// A dontAsk that gives way still holds, through [Rules.refusesAsks].
func subagentMode(parent, own tool.Mode) tool.Mode {
	// Mode dontAsk would follow allow rules that plan overrides, and open the network that contained closes.
	parentLimitsMore := parent == tool.ModePlan || parent == tool.ModeContained
	if own == tool.ModePlan || own == tool.ModeDontAsk && !parentLimitsMore {
		return own
	}
	return parent
}

// refusesAsks reports whether a conversation, or one above it, is in mode dontAsk.
func (r *Rules) refusesAsks(conversation *tool.Conversation) bool {
	if conversation.Parent == nil {
		return r.Mode(conversation) == tool.ModeDontAsk
	}
	return conversation.Mode() == tool.ModeDontAsk || r.refusesAsks(conversation.Parent)
}

// commandFiles returns the regular files that hooks and servers name. Whoever changes one runs code outside the sandbox.
func commandFiles(cfg *config.Config, set *hooks.Set, servers []config.Server) (files []string) {
	env := tool.Env(cfg.ChildEnv)
	add := func(dir string, words []string) {
		for i, word := range words {
			if _, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(word, "-") {
				word = value
			}
			if i == 0 && !strings.ContainsRune(word, filepath.Separator) {
				word, _ = exec.LookPath(word)
			}
			path, err := fspath.Resolve(dir, cfg.Places.Home, word)
			if err != nil {
				continue
			}
			if info, err := os.Stat(path.Real); err == nil && info.Mode().IsRegular() {
				files = append(files, path.Given)
			}
		}
	}
	for _, hook := range set.All() {
		add(cfg.Places.Workspace, hook.Words(env))
	}
	for _, server := range servers {
		if server.Problem != "" {
			continue
		}
		add(server.Cwd, append([]string{server.Command}, server.Args...))
		add(server.Cwd, hooks.Words(server.HeadersHelper, env))
		if at := slices.Index(server.Args, "-c"); at >= 0 && at+1 < len(server.Args) {
			add(server.Cwd, hooks.Words(server.Args[at+1], env))
		}
	}
	return files
}

func notices(cfg *config.Config, warnings []string) (notices []string) {
	if len(cfg.Waiting) > 0 {
		notices = append(notices, "These entries in the project's files are not applied until the user runs `toolgate trust` in a terminal:"+sample(cfg.Waiting))
	}
	if len(cfg.Vanished) > 0 {
		notices = append(notices, "These rules were removed from the project's files, but hold until the user runs `toolgate trust`:"+sample(cfg.Vanished))
	}
	if len(warnings) > 0 {
		notices = append(notices, "The settings have mistakes; `toolgate doctor` lists them all:"+sample(warnings))
	}
	for _, server := range cfg.Servers {
		if server.State != config.ServerReady && server.State != config.ServerUntrusted && server.State != config.ServerDisabled {
			notices = append(notices, fmt.Sprintf("The server %q is not started: %s.", server.Name, server.Problem))
		}
	}
	return notices
}

// sample lists the first few items, a short line each.
func sample[T config.Entry | string](items []T) string {
	const shown = 5
	var list strings.Builder
	for _, item := range items[:min(len(items), shown)] {
		list.WriteString("\n- " + termtext.Line(fmt.Sprint(item), 240))
	}
	if len(items) > shown {
		fmt.Fprintf(&list, "\n- and %d more", len(items)-shown)
	}
	return list.String()
}
