// Package skill serves skills and commands, which are Markdown files of instructions, as a tool and as MCP prompts.
package skill

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/internal/tool"
)

const (
	toolName     = "Skill"
	maxArgs      = 64 << 10
	maxExpansion = 1 << 20
	// personalID starts the id of a call that a person made by choosing a prompt. Clients cannot set ids.
	personalID = "prompt_"
)

// Options connect skills to the rest of toolgate.
type Options struct {
	// Config returns a principal's settings as they now are.
	Config func(*tool.Principal) *config.Config
	// Guard returns what the principal's call of the named tool would be given, or nil if it is not served to them.
	Guard func(principal *tool.Principal, name string) tool.Guard
	// Denies reports whether a rule denies the principal an effect of the named tool.
	Denies func(principal *tool.Principal, name string, effect tool.Effect) bool
}

// Skills finds skills afresh on each use, so a new or changed one needs no restart.
type Skills struct {
	options Options
}

type input struct {
	Skill string `json:"skill,omitempty" desc:"Omit to list them"`
	Args  string `json:"args,omitempty"`
}

type response struct {
	Success bool   `json:"success"`
	Name    string `json:"commandName"`
}

// New returns the family. It reads nothing.
func New(options Options) *Skills { return &Skills{options} }

// Tool returns Skill.
func (s *Skills) Tool() *tool.Tool {
	return tool.New(tool.Spec{
		Name: toolName, Family: "skills",
		Description: "Load a skill: the user's or the project's own instructions for one kind of work, which you then follow. " +
			"Use it when the user types /name, and list the skills before specialised work in case one fits.",
	}, s.prepare)
}

func (s *Skills) prepare(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
	cfg, name := s.options.Config(call.Conversation.Principal), strings.TrimPrefix(strings.TrimSpace(in.Skill), "/")
	if len(in.Args) > maxArgs || strings.ContainsRune(in.Args, 0) {
		return nil, fmt.Errorf("args must be text of at most %d bytes; put the rest in a file and name it", maxArgs)
	}
	if name == "" {
		return &tool.Plan{Run: func(context.Context) (*tool.Result, error) { return tool.Text(s.describe(call, find(cfg.Places))), nil }}, nil
	}
	found, ok := lookUp(cfg.Places, name)
	if !ok {
		return nil, fmt.Errorf("there is no skill %.80q; call Skill with no input to list them", name)
	}
	path, err := found.path()
	if err != nil {
		return nil, err
	}
	effects := []tool.Effect{found.effect()}
	// The user's own skills can be anywhere, but a project's link must not reach what Read could not.
	if found.project {
		effects = append(effects, tool.Reads(path))
	}
	return &tool.Plan{
		Effects: effects, Nests: true,
		Preview: func() string { return preview(cfg, found, path, in.Args) },
		Run: func(ctx context.Context) (*tool.Result, error) {
			loaded, err := found.loadUnder(call.Guard, path)
			if err != nil {
				return nil, err
			}
			if bool(loaded.NotForModel) && !strings.HasPrefix(call.ID, personalID) {
				return nil, fmt.Errorf("only the user can start %s, as a slash command; it sets disable-model-invocation", name)
			}
			return loaded.use(ctx, cfg, call, in.Args)
		},
	}, nil
}

func (s source) effect() tool.Effect { return tool.Effect{Kind: tool.Use, Name: s.name} }

var errHidden = errors.New("the rules do not let this skill's file be read")

func (s source) loadUnder(guard tool.Guard, path tool.Path) (*skill, error) {
	if guard.Hides(path.Given, false) || guard.Hides(path.Real, false) || s.project && guard.Check(tool.Reads(path)) != nil {
		return nil, errHidden
	}
	return s.load(path)
}

// loadAll reads the skills that the rules let it, and says which of them are broken.
func (s *Skills) loadAll(principal *tool.Principal, guard tool.Guard, sources []source) (skills []*skill, broken []string) {
	for _, found := range sources {
		if s.options.Denies(principal, toolName, found.effect()) {
			continue
		}
		var loaded *skill
		path, err := found.path()
		if err == nil {
			loaded, err = found.loadUnder(guard, path)
		}
		if err == nil {
			skills = append(skills, loaded)
		} else if !errors.Is(err, errHidden) {
			broken = append(broken, "[Cannot be used: "+err.Error()+"]")
		}
	}
	return skills, broken
}

// describe lists the skills that a model may call.
func (s *Skills) describe(call *tool.Call, sources []source) string {
	skills, broken := s.loadAll(call.Conversation.Principal, call.Guard, sources)
	var lines []string
	for _, s := range skills {
		if !s.NotForModel {
			lines = append(lines, strings.TrimSpace(s.name+" "+termtext.Line(string(s.ArgumentHint), 200))+": "+s.summary())
		}
	}
	if lines == nil {
		lines = []string{"There are no skills. Each is a file .claude/skills/NAME/SKILL.md, in the project or the home folder."}
	}
	return strings.Join(append(lines, broken...), "\n")
}

func preview(cfg *config.Config, found source, path tool.Path, args string) string {
	text := strings.TrimSpace("/"+found.name+" "+args) + "\nfrom " + path.Real
	if loaded, err := found.load(path); err == nil {
		if rules, _ := loaded.grants(cfg); rules != nil {
			text += "\nIt allows until this conversation ends: " + strings.Join(rules, ", ")
		}
	}
	return text
}

// grants returns the allowed tools that are trusted, and whether others wait.
func (s *skill) grants(cfg *config.Config) (rules []string, waiting bool) {
	values := newValues("", nil, s.variables(cfg))
	for _, rule := range s.AllowedTools {
		if s.isTrusted(cfg, grantKey, rule) {
			rules = append(rules, values.fillText(rule))
		} else {
			waiting = true
		}
	}
	return rules, waiting
}

func (s *skill) variables(cfg *config.Config) map[string]string {
	return map[string]string{"CLAUDE_SKILL_DIR": filepath.Dir(s.file), "CLAUDE_PROJECT_DIR": cfg.Places.Workspace}
}

// use gives the skill's grants, which its own commands may need, and returns its instructions.
func (s *skill) use(ctx context.Context, cfg *config.Config, call *tool.Call, args string) (*tool.Result, error) {
	rules, waiting := s.grants(cfg)
	call.Conversation.Grant(rules...)
	text, err := s.expand(ctx, cfg, call, args)
	result := tool.Textf("Skill %s. Paths in it are relative to %s.\n\n%s", s.name, filepath.Dir(s.file), text)
	if err != nil {
		result = tool.Failure(fmt.Sprintf("The skill %s was not loaded: %v", s.name, err))
	}
	if rules != nil {
		result.Add("[The skill allows these until this conversation ends: " + strings.Join(rules, ", ") + "]")
	}
	if waiting {
		result.Add("[The skill's allowed-tools are not applied until the user runs `toolgate trust` in a terminal.]")
	}
	if len(s.DisallowedTools) > 0 {
		result.Add("[The skill forbids these while you follow it, though toolgate does not enforce that: " + strings.Join(s.DisallowedTools, ", ") + "]")
	}
	if s.Hooks != "" {
		result.Add("[The skill's hooks do not run; tell the user that only hooks in settings do.]")
	}
	result.Response = tool.Respond(func() response { return response{err == nil, s.name} })
	return result, nil
}

// expand fills in the body, and replaces each inline command by its output.
func (s *skill) expand(ctx context.Context, cfg *config.Config, call *tool.Call, args string) (string, error) {
	values := newValues(args, s.Arguments, s.variables(cfg))
	values.variables["CLAUDE_SESSION_ID"] = call.Conversation.Top().ID
	if strings.Count(s.body, "$")*len(args) > 64*maxExpansion {
		return "", errTooLong
	}
	var text strings.Builder
	for _, p := range s.parts() {
		text.WriteString(values.fillText(p.text))
		if p.command != "" {
			output, err := s.runInline(ctx, cfg, call, p.command, values)
			if err != nil {
				return "", fmt.Errorf("its command `%s`: %w", termtext.Line(p.command, 200), err)
			}
			text.WriteString(output)
		}
		if text.Len() > maxExpansion {
			return "", errTooLong
		}
	}
	if !values.used && values.all != "" {
		text.WriteString("\n\nARGUMENTS: " + values.all)
	}
	return text.String(), nil
}

var errTooLong = errors.New("filled in, it would be over 1 MB; pass shorter args")

func (s *skill) runInline(ctx context.Context, cfg *config.Config, call *tool.Call, command string, values *values) (string, error) {
	switch {
	case cfg.DisableSkillShellExecution:
		return "[Not run, since disableSkillShellExecution is set: " + command + "]", nil
	case !s.isTrusted(cfg, commandKey, command):
		return "[Not run until the user runs `toolgate trust`: " + command + "]", nil
	case s.Shell != "" && s.Shell != "bash":
		return "", fmt.Errorf("it is for %.40s, and inline commands run only in bash", s.Shell)
	}
	filled, err := values.fillCommand(command)
	if err != nil {
		return "", err
	}
	// A cd in a skill is its own business.
	defer call.Conversation.SetDir(call.Conversation.Dir())
	result := call.Invoker.Call(ctx, tool.Call{Tool: "Bash", Input: rawjson.Object{}.AddText("command", filled).Bytes()})
	if result.IsError {
		return "", errors.New(result.String())
	}
	output, _, _ := strings.Cut(result.String(), "\n[The current directory is now ")
	return output, nil
}
