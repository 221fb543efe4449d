package clients

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/gitrepo"
	"github.com/toolgate/toolgate/internal/rawjson"
)

func claudeCode() *Client {
	const state, local = 0, 1
	// toolgate reads Claude Code's settings too, so it must know which entries are for Claude Code alone.
	addForClient := func(p *Plan, items []string, key ...string) {
		for _, item := range p.add(p.file(local), items, key...) {
			p.next.ClientOnly = append(p.next.ClientOnly, config.NewEntry(p.places, p.file(local), strings.Join(key, "."), item).Digest())
		}
	}
	return &Client{
		Name: "claude-code", Title: "Claude Code", program: "claude",
		folder: func(p config.Places) string { return p.ClaudeDir },
		files: func(p config.Places) []string {
			return []string{filepath.Join(under("CLAUDE_CONFIG_DIR", p), ".claude.json"), filepath.Join(p.Workspace, ".claude", "settings.local.json")}
		},
		resultFolders: func(p config.Places) []string {
			temp := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CODE_TMPDIR"), "/tmp"), "claude-"+strconv.Itoa(os.Getuid()))
			return []string{
				filepath.Join(p.ClaudeDir, "projects", slug(p.Workspace), "*", "tool-results"),
				filepath.Join(temp, slug(p.Workspace), "*", "tasks"), // the output of jobs in the background
			}
		},
		hook:      claudeHook(),
		reference: func(name string) string { return "${" + name + ":-}" },
		register: func(p *Plan, launch Launch) {
			e := launch.entry(p.client.reference)
			e.AlwaysLoad, e.Timeout = true, callTimeout.Milliseconds()
			p.set(p.file(state), rawjson.Encode(e), "projects", projectRoot(p.places), "mcpServers", serverName)
			addForClient(p, []string{"mcp__" + serverName}, "permissions", "allow")
		},
		moveServers: func(p *Plan) {
			project := projectRoot(p.places)
			disable := func(names []string) { p.add(p.file(state), names, "projects", project, "disabledMcpServers") }
			off := p.usersList(p.file(state), "projects", project, "disabledMcpServers")
			p.move(
				source{file: p.file(state), key: []string{"projects", project, "mcpServers"}, origin: private, read: readCommon, switchOff: disable, skip: off},
				source{file: p.file(state), key: []string{"mcpServers"}, origin: everywhere, read: readCommon, switchOff: disable, skip: off},
			)
			shared := p.servers(p.places.ServerFile(config.ScopeProject), "mcpServers")
			addForClient(p, slices.Sorted(maps.Keys(shared)), "disabledMcpjsonServers")
		},
		switchOff: func(p *Plan) {
			addForClient(p, p.replaced([]string{"Bash", "PowerShell", "Monitor"},
				"REPL", "Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep", "LSP", "WebFetch", "EnterWorktree", "ExitWorktree",
			), "permissions", "deny")
			p.note("Outside the rules stay Claude Code's WebSearch, plugins and connectors, and what you run with ! or attach with @.")
		},
	}
}

func claudeHook() *hook {
	files := func(p config.Places) []string {
		project := filepath.Join(p.Workspace, ".claude")
		return []string{filepath.Join(project, "settings.local.json"), filepath.Join(project, "settings.json"), filepath.Join(p.ClaudeDir, "settings.json")}
	}
	return &hook{
		files: files, sharesRules: true,
		toolsAreOff: func(p config.Places) bool {
			return slices.ContainsFunc(files(p), func(file string) bool { return slices.Contains(decodeList(peek(file, "permissions", "deny")), "Read") })
		},
		install: func(p *Plan, file, command string) {
			h := handler{Command: command, Timeout: int64(hookTimeout.Seconds())}
			if runtime.GOOS == "windows" {
				h.Shell = "powershell"
			}
			p.addObject(file, h.group(), "hooks", "PreToolUse")
			// The word that a command has run only shows a rewrite to be lost, so nothing need wait for it.
			unawaited := h
			unawaited.Async = true
			for _, event := range []string{"PostToolUse", "PostToolUseFailure"} {
				p.addObject(file, h.group("Write", "Edit", "MultiEdit", "NotebookEdit"), "hooks", event)
				p.addObject(file, unawaited.group("Bash", "Monitor"), "hooks", event)
			}
		},
		obstacles: func(p *Plan) []Obstacle {
			managed := filepath.Join(p.places.ClaudeManagedDir, "managed-settings.json")
			return append(
				switchedOff(p, append([]string{managed}, files(p.places)...), "true", "disableAllHooks"),
				switchedOff(p, []string{managed}, "true", "allowManagedHooksOnly")...,
			)
		},
	}
}

// projectRoot is the folder under which Claude Code and Codex file a project: the root of its repository, if it is in one.
func projectRoot(places config.Places) string {
	repo, _ := gitrepo.Find(places.Workspace)
	if filepath.Base(repo.CommonDir) == ".git" {
		return filepath.ToSlash(filepath.Dir(repo.CommonDir))
	}
	return filepath.ToSlash(places.Workspace)
}

// ClaudeMemory is the folder in which Claude Code has its model keep notes on the project.
func ClaudeMemory(places config.Places) string {
	return filepath.Join(places.ClaudeDir, "projects", slug(projectRoot(places)), "memory")
}
