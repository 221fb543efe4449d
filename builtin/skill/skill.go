// Package skill serves skills and commands, which are Markdown files of instructions, as a tool and as MCP prompts.
package skill

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const (
	toolName     = "Skill"
	maxArgs      = 64 << 10
	maxExpansion = 1 << 20
	maxCommands  = 100
	// personalID starts the id of a call that a person made by choosing a prompt. Clients cannot set ids.
	personalID = "prompt_"
)

// Options connect skills to the rest of toolgate.
type Options struct {
	// Config returns an account's settings as they now are.
	Config func(*tool.Account) *config.Config
	// Guard returns what the account's call of the named tool would be given, or nil if it is not served to them.
	Guard func(account *tool.Account, name string) tool.Guard
	// Denies reports whether a rule denies the account an effect of the named tool.
	Denies func(account *tool.Account, name string, effect effect.Effect) bool
	// Pick allows a skill that the person chose. Allow and Forbid add a skill's rules to the caller's turn.
	Pick   func(call *tool.Call, skill string) (withdraw func())
	Allow  func(call *tool.Call, skill string, rules []string) (withdraw func())
	Forbid func(call *tool.Call, skill string, rules []string) (withdraw func(), err error)
	// AddHooks puts a skill's hooks on a conversation. Its notes say which do not run as written.
	AddHooks func(conversation *tool.Conversation, file config.HookFile) (withdraw func(), notes []string, err error)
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
		Name: toolName, Family: "skills", Rules: tool.SkillRules,
		Description: "Load a skill: the user's or the project's own instructions for one kind of work, which you then follow. " +
			"Use it when the user types /name, and list the skills before specialised work in case one fits.",
	}, s.prepare)
}

func (s *Skills) prepare(_ context.Context, call *tool.Call, in input) (*tool.Plan, error) {
	cfg, name := s.options.Config(call.Conversation.Account), strings.TrimPrefix(strings.TrimSpace(in.Skill), "/")
	if len(in.Args) > maxArgs || strings.ContainsRune(in.Args, 0) {
		return nil, fmt.Errorf("args must be text of at most %d bytes; put the rest in a file and name it", maxArgs)
	}
	if name == "" {
		return &tool.Plan{Run: func(context.Context) (*tool.Result, error) {
			return tool.Text(s.describe(call, s.libraryOf(call.Conversation.Account).find())), nil
		}}, nil
	}
	found, ok := s.libraryOf(call.Conversation.Account).lookUp(name)
	if !ok {
		return nil, fmt.Errorf("there is no skill %.80q; call Skill with no input to list them", name)
	}
	path, err := found.path()
	if err != nil {
		return nil, err
	}
	effects := []effect.Effect{found.effect()}
	// The user's own skills can be anywhere, but a project's link must not reach what Read could not.
	if found.project {
		effects = append(effects, effect.Reads(path))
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
			result, err := s.use(ctx, cfg, call, loaded, in.Args)
			if err != nil {
				result = tool.Failure(fmt.Sprintf("The skill %s was not loaded: %v", name, err))
			}
			answer := response{!result.IsError, name}
			result.Response = tool.Respond(func() response { return answer })
			return result, nil
		},
	}, nil
}

func (s source) effect() effect.Effect { return effect.Effect{Kind: effect.Use, Name: s.name} }

var errHidden = errors.New("the rules do not let this skill's file be read")

func (s source) loadUnder(guard tool.Guard, path fspath.Path) (*skill, error) {
	if guard.Hides(path.Given, false) || guard.Hides(path.Real, false) {
		return nil, errHidden
	}
	if s.project && guard.Check(effect.Reads(path)) != nil {
		return nil, errHidden
	}
	return s.load(path)
}

// loadAll reads the skills that the rules let it, without their bodies, and says which of them are broken.
func (s *Skills) loadAll(account *tool.Account, guard tool.Guard, sources []source) (skills []*skill, broken []string) {
	for _, found := range sources {
		if s.options.Denies(account, toolName, found.effect()) {
			continue
		}
		var loaded *skill
		path, err := found.path()
		if err == nil {
			loaded, err = found.loadUnder(guard, path)
		}
		if err == nil {
			loaded.body, loaded.Description, loaded.WhenToUse = "", "", ""
			skills = append(skills, loaded)
		} else if !errors.Is(err, errHidden) {
			broken = append(broken, "[Cannot be used: "+err.Error()+"]")
		}
	}
	return skills, broken
}

// describe lists the skills that a model may call.
func (s *Skills) describe(call *tool.Call, sources []source) string {
	skills, broken := s.loadAll(call.Conversation.Account, call.Guard, sources)
	var lines []string
	for _, s := range skills {
		if !s.NotForModel {
			lines = append(lines, strings.TrimSpace(s.name+" "+termtext.Line(string(s.ArgumentHint), 200))+": "+s.summary)
		}
	}
	if lines == nil {
		lines = []string{"There are no skills. Each is a file .claude/skills/NAME/SKILL.md, in the project or the home folder."}
	}
	return strings.Join(append(lines, broken...), "\n")
}

func preview(cfg *config.Config, found source, path fspath.Path, args string) string {
	text := strings.TrimSpace("/"+found.name+" "+args) + "\nfrom " + path.Real
	if loaded, err := found.load(path); err == nil {
		if rules, _ := loaded.grants(cfg); rules != nil {
			text += "\nWhile it is followed, it allows: " + strings.Join(rules, ", ")
		}
		if len(loaded.Hooks) > 0 {
			text += "\nIt adds hooks to the conversation."
		}
		if len(loaded.DisallowedTools) > 0 {
			text += "\nWhile it is followed, it forbids: " + strings.Join(loaded.DisallowedTools, ", ")
		}
	}
	return text
}
