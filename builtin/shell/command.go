package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	maxScript = 1 << 20

	defaultTimeout           = 2 * time.Minute
	maxTimeout               = 10 * time.Minute
	defaultBackgroundTimeout = 30 * time.Minute
	maxBackgroundTimeout     = 2 * time.Hour
	noTimeout                = 365 * 24 * time.Hour

	defaultInline = 30_000
	minInline     = 200
	maxInline     = 150_000
)

type commandInput struct {
	Command     string   `json:"command"`
	Timeout     int64    `json:"timeout,omitempty" min:"0" desc:"Milliseconds until it is killed (default 120000, max 600000; in the background 1800000, max 7200000)"`
	Description string   `json:"description,omitempty" desc:"What it does, in a few words"`
	Background  bool     `json:"run_in_background,omitempty" desc:"Return a task id at once, for TaskOutput and TaskStop"`
	AllowWrite  []string `json:"allowWrite,omitempty" desc:"Ask a person to let it change these paths too; only after the sandbox refused a write there"`
	Unsandboxed bool     `json:"dangerouslyDisableSandbox,omitempty" desc:"Ask a person to run it outside the sandbox; only after the sandbox blocked it"`
}

// interpreter is a shell. Its argv reads a script from descriptor 4, and on leaving
// writes a NUL, its directory and a newline to descriptor 3.
type interpreter struct {
	name  string
	argv  []string
	env   []string
	rules tool.RuleFamily
	// unavailable and localOnly are those of the [tool.Spec].
	unavailable, localOnly string
	analyze                func(ctx context.Context, call *tool.Call, script, dir string, env tool.Env) []effect.Effect
}

// command is a script with all that was fixed when it was analysed.
type command struct {
	commandInput
	shell       *Shell
	session     *session
	call        *tool.Call
	interpreter interpreter

	dir     string
	lostDir string // the conversation's directory, if it has been deleted
	exports exports
	env     tool.Env
	effects []effect.Effect
	// watch is set when the command starts, unless there is no store.
	watch *watch
}

func commandSpec(name, description string, language interpreter) tool.Spec {
	return tool.Spec{
		Name: name, Description: description, Family: family, Rules: language.rules,
		Unavailable: language.unavailable, LocalOnly: language.localOnly, StartsProcess: true,
		Destructive: true, OpenWorld: true, NeedsWorkspace: true, PagesItself: true,
	}
}

func (s *Shell) commandTool(name, description string, language interpreter) *tool.Tool {
	return tool.New(commandSpec(name, description, language), func(ctx context.Context, call *tool.Call, in commandInput) (*tool.Plan, error) {
		if in.Background {
			return s.plan(ctx, call, language, in, (*command).runInBackground)
		}
		return s.plan(ctx, call, language, in, (*command).runInForeground)
	})
}

func (s *Shell) plan(ctx context.Context, call *tool.Call, language interpreter, in commandInput, run func(*command, context.Context) (*tool.Result, error)) (*tool.Plan, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return nil, errors.New("command is empty")
	case len(in.Command) > maxScript:
		return nil, fmt.Errorf("command is longer than %d bytes; put it in a file with Write, and run that", maxScript)
	case strings.ContainsRune(in.Command, 0):
		return nil, errors.New(`command holds a NUL byte; have printf '\0' produce it instead`)
	case in.Background && isOn(call.Env, "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"):
		return nil, errors.New("background tasks are switched off by CLAUDE_CODE_DISABLE_BACKGROUND_TASKS; run the command with Bash in the foreground")
	case in.Background && call.Conversation.OneShot:
		return nil, errors.New("a background task would end with this single call; run the command with Bash in the foreground")
	}
	c := &command{commandInput: in, shell: s, session: s.sessions.Of(call.Conversation), call: call, interpreter: language, dir: call.Dir()}
	if info, err := os.Stat(c.dir); err != nil || !info.IsDir() {
		c.lostDir, c.dir = c.dir, call.Conversation.Root()
	}
	c.session.mu.Lock()
	c.exports = c.session.exports
	c.session.mu.Unlock()
	c.analyze(ctx)

	effects := c.effects
	if in.Unsandboxed {
		effects = append(slices.Clip(effects), effect.Effect{Kind: effect.Unsandbox})
	}
	for _, name := range in.AllowWrite {
		path, err := call.Path(name)
		if err != nil {
			return nil, fmt.Errorf("allowWrite: %w", err)
		}
		effects = append(slices.Clip(effects), effect.Effect{Kind: effect.Open, Path: path, Tree: true})
	}
	identity := rawjson.Set(call.Input, "description", nil) // a model rewords the description when it repeats a call
	return &tool.Plan{Effects: effects, Identity: identity, Preview: c.preview, Survey: c.unpushed, Run: func(ctx context.Context) (*tool.Result, error) {
		if err := c.loadEnvFiles(ctx); err != nil {
			return nil, err
		}
		return run(c, ctx)
	}}, nil
}

func (c *command) analyze(ctx context.Context) {
	c.env = shellEnv(c.exports.apply(c.baseEnv()), c.dir, c.interpreter.env...)
	// The sandbox gives TMPDIR another value, so the analysis must not rely on this one.
	c.effects = c.interpreter.analyze(ctx, c.call, c.Command, c.dir, c.env.With("TMPDIR="))
}

func (c *command) preview() string {
	var where []string
	if c.dir != c.call.Conversation.Root() {
		where = append(where, "in "+c.dir)
	}
	if c.Background {
		where = append(where, "in the background")
	}
	if c.AllowWrite != nil {
		where = append(where, "able to change all in "+strings.Join(c.AllowWrite, " and "))
	}
	if c.Unsandboxed {
		where = append(where, "OUTSIDE THE SANDBOX")
	}
	if where == nil {
		return c.Command
	}
	return "Runs " + strings.Join(where, ", ") + ":\n" + c.Command
}

func (c *command) timeout() time.Duration {
	if c.call.Console != nil {
		return noTimeout
	}
	usual, most := defaultBackgroundTimeout.Milliseconds(), maxBackgroundTimeout.Milliseconds()
	if !c.Background {
		usual = number(c.call.Env, "BASH_DEFAULT_TIMEOUT_MS", defaultTimeout.Milliseconds())
		most = max(usual, number(c.call.Env, "BASH_MAX_TIMEOUT_MS", maxTimeout.Milliseconds()))
	}
	return time.Duration(min(cmp.Or(c.Timeout, usual), most)) * time.Millisecond
}

// inlineLimit is how many bytes of output one result holds.
func (s *Shell) inlineLimit(env tool.Env) int {
	limit := int(number(env, "BASH_MAX_OUTPUT_LENGTH", defaultInline))
	if s.options.MaxOutput != nil {
		limit = cmp.Or(s.options.MaxOutput(), limit)
	}
	return min(max(limit, minInline), maxInline)
}

func number(env tool.Env, name string, fallback int64) int64 {
	if value, err := strconv.ParseInt(env.Get(name), 10, 32); err == nil && value > 0 {
		return value
	}
	return fallback
}

func isOn(env tool.Env, name string) bool {
	on, _ := strconv.ParseBool(env.Get(name))
	return on
}
