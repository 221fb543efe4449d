package app

import (
	"slices"

	"github.com/toolgate/toolgate/builtin/ask"
	"github.com/toolgate/toolgate/builtin/brief"
	"github.com/toolgate/toolgate/builtin/discover"
	"github.com/toolgate/toolgate/builtin/file"
	"github.com/toolgate/toolgate/builtin/lsp"
	"github.com/toolgate/toolgate/builtin/notify"
	"github.com/toolgate/toolgate/builtin/plan"
	"github.com/toolgate/toolgate/builtin/repl"
	"github.com/toolgate/toolgate/builtin/restore"
	"github.com/toolgate/toolgate/builtin/schedule"
	"github.com/toolgate/toolgate/builtin/search"
	"github.com/toolgate/toolgate/builtin/shell"
	"github.com/toolgate/toolgate/builtin/shell/loginshell"
	"github.com/toolgate/toolgate/builtin/skill"
	"github.com/toolgate/toolgate/builtin/subagent"
	"github.com/toolgate/toolgate/builtin/task"
	"github.com/toolgate/toolgate/builtin/web"
	"github.com/toolgate/toolgate/builtin/worktree"
	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/share"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

// builtins are the built-in tools, and the families whose state other parts of the app use.
type builtins struct {
	all   []*tool.Tool
	names *policy.Builtins

	files     *file.Files
	shell     *shell.Shell
	tasks     *task.Tasks
	skills    *skill.Skills
	subagents *subagent.Agents
	scheduler *schedule.Scheduler
}

// newBuiltins builds the tools. A new family is one more line in the list at its end.
func (a *App) newBuiltins() *builtins {
	languageServers := lsp.New(a.Config)
	a.onClose(languageServers.Close)
	searcher := search.New(search.Options{
		IndexMemoryMB: func() int { return a.Config().Search.IndexMemoryMB },
		Shared:        share.Dialer{StateDir: a.places.StateDir, Start: share.Spawn},
	})
	a.onClose(searcher.Close)

	b := &builtins{tasks: task.New(a.store), skills: a.newSkills()}
	b.files = file.New(file.Options{CacheDir: a.statePath("cache"), Undo: a.undo, Observe: languageServers.Observe})
	b.shell = shell.New(shell.Options{
		Undo: a.undo, EnvFile: a.Gateway.EnvFile, MaxOutput: func() int { return a.Config().BashOutputMaxChars },
		LoginShell: &loginshell.Cache{File: a.statePath("login-shell"), NeverRuns: a.options.Purpose == Checking}, Secrets: config.Secrets(),
	})
	worktrees := worktree.New(worktree.Options{
		Launcher: b.shell.Launcher,
		Edited:   b.files.Edited,
		BaseRef:  func(account *tool.Account) string { return a.configOf(account).Worktree.BaseRef },
	})
	noModel := a.agents.unavailable()
	b.subagents = subagent.New(subagent.Options{Runner: a.agents, Types: a.agents.types, Shell: b.shell, Worktrees: worktrees, Unavailable: noModel})
	b.scheduler = schedule.New(schedule.Options{Store: a.store, Log: a.log, Run: a.agents.runStored, Rights: a.agents.rights, Account: a.creator, Unavailable: noModel})
	a.onClose(b.scheduler.Close)

	b.all = slices.Concat(
		b.files.Tools(),
		[]*tool.Tool{restore.Tool(a.undo)},
		searcher.Tools(),
		b.shell.Tools(),
		web.New(web.Options{Config: a.Config, PDF: b.files.PDF(), Answer: a.agents.answerFromPage, IsOwn: a.accounts.isOwnAddress, Serves: b.shell.Serves}).Tools(),
		languageServers.Tools(),
		b.tasks.Tools(),
		plan.Tools(plan.Options{Mode: a.modeOf, MayPrompt: a.mayPrompt}),
		[]*tool.Tool{ask.Tool(a.mayPrompt), brief.Tool(a.briefSources(b)), repl.Tool()},
		worktrees.Tools(),
		[]*tool.Tool{b.skills.Tool()},
		b.subagents.Tools(),
		b.scheduler.Tools(),
		notify.Tools(func(account *tool.Account) config.Notifications { return a.configOf(account).Notifications }),
		[]*tool.Tool{a.artifactTool()},
		discover.Tools(func(account *tool.Account) *upstream.Hub { return a.userOf(account).Servers }),
	)
	for _, t := range b.all {
		if why := a.accounts.unavailable(t); why != "" {
			t.Unavailable = why
		}
	}
	b.names = policy.NewBuiltins(b.all)
	return b
}
