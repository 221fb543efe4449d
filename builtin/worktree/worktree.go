// Package worktree gives a conversation, or a sub-agent, a git checkout of its own.
package worktree

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

const family = "worktree"

// Options connect the tools to the rest of toolgate.
type Options struct {
	// Launcher returns the one that runs a conversation's commands.
	Launcher func(*tool.Conversation) *sandbox.Launcher
	// BaseRef returns the setting worktree.baseRef.
	BaseRef func(*tool.Account) string
	// Edited lists the real paths of the files that the file tools have changed for a workspace.
	Edited func(workspace string) ([]string, error)
}

// Worktrees is the family of tools.
type Worktrees struct {
	options  Options
	sessions tool.Slot[*session]
}

// session is where a conversation is, if it has entered a worktree.
type session struct {
	mu   sync.Mutex // guards the fields below, and makes entering and leaving take turns
	tree *Worktree  // nil outside one
	// root and dir are where the conversation was before.
	root, dir string
}

// New returns the family. It starts nothing.
func New(options Options) *Worktrees {
	return &Worktrees{options: options, sessions: tool.Slot[*session]{New: func(*tool.Conversation) *session { return new(session) }}}
}

// Tools lists the family's tools.
func (w *Worktrees) Tools() []*tool.Tool {
	return []*tool.Tool{w.enterTool(), w.exitTool()}
}

type enterInput struct {
	Name string `json:"name,omitempty" desc:"For a new worktree; default random"`
	Path string `json:"path,omitempty" desc:"An existing worktree, instead of name"`
}

type enterResponse struct {
	Path    string `json:"worktreePath"`
	Branch  string `json:"worktreeBranch,omitempty"`
	Message string `json:"message"`
}

func (w *Worktrees) enterTool() *tool.Tool {
	spec := tool.Spec{
		Name: "EnterWorktree", StartsProcess: true, LeadOnly: true, Family: family, NeedsWorkspace: true, Deferred: true,
		Description: "Move this conversation into a git worktree, when the user wants work kept apart from their checkout. A new one is made in " +
			".claude/worktrees from the default branch, without uncommitted changes. Relative paths and commands then apply there until ExitWorktree.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in enterInput) (*tool.Plan, error) {
		plan := &tool.Plan{Effects: []effect.Effect{{Kind: effect.Change}}}
		open := func(ctx context.Context) (*Worktree, error) { return w.Create(ctx, call, in.Name) }
		if in.Path != "" {
			if in.Name != "" {
				return nil, errors.New("give name or path, not both")
			}
			path, err := call.Path(in.Path)
			if err != nil {
				return nil, err
			}
			if err := checkBoundary(call, path.Real); err != nil {
				return nil, err
			}
			if _, ours := nameOf(call.Conversation.Account.Workspace, path.Real); !ours {
				plan.Effects = append(plan.Effects, effect.Effect{Kind: effect.Consent, Why: path.Real + " becomes a working directory"})
			}
			open = func(ctx context.Context) (*Worktree, error) { return w.find(ctx, call, path.Real) }
		}
		plan.Run = func(ctx context.Context) (*tool.Result, error) { return w.enter(ctx, call.Conversation, open) }
		return plan, nil
	})
}

// checkBoundary keeps a team's user in their workspace. They write the records by which git says what is a worktree.
func checkBoundary(call *tool.Call, path string) error {
	if p := call.Conversation.Account; p.Boundary != nil && !fspath.Within(p.Workspace, path) {
		return fmt.Errorf("on this shared server a worktree must be inside %s", p.Workspace)
	}
	return nil
}

func (w *Worktrees) enter(ctx context.Context, c *tool.Conversation, open func(context.Context) (*Worktree, error)) (*tool.Result, error) {
	v := w.sessions.Of(c)
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.tree != nil {
		return nil, fmt.Errorf("this conversation is in the worktree %s already; call ExitWorktree first", v.tree.Path)
	}
	tree, err := open(ctx)
	if err != nil {
		return nil, err
	}
	v.tree, v.root, v.dir = tree, c.Root(), c.Dir()
	c.SetRoot(tree.Root)

	text := "Now working in " + tree.Root
	if tree.Branch != "" {
		text += ", on the branch " + tree.Branch
	}
	if tree.base != "" {
		text += fmt.Sprintf(", made from %s (%.8s)", tree.base, tree.start)
	}
	text += ". Use paths under it: absolute paths from before still name the other checkout."
	result := tool.Text(text)
	result.Response = tool.Respond(func() enterResponse { return enterResponse{tree.Path, tree.Branch, text} })
	return result, nil
}

type exitInput struct {
	Action  string `json:"action" enum:"keep,remove"`
	Discard bool   `json:"discard_changes,omitempty" desc:"Only if the user agreed to lose the work"`
}

type exitResponse struct {
	enterResponse
	Action           string `json:"action"`
	OriginalDir      string `json:"originalCwd"`
	DiscardedFiles   int    `json:"discardedFiles,omitempty"`
	DiscardedCommits int    `json:"discardedCommits,omitempty"`
}

func (w *Worktrees) exitTool() *tool.Tool {
	spec := tool.Spec{
		Name: "ExitWorktree", StartsProcess: true, LeadOnly: true, Family: family, NeedsWorkspace: true, Deferred: true, Destructive: true,
		Description: "Return to where the conversation was before EnterWorktree. remove also deletes the worktree and its branch, " +
			"but refuses to lose unmerged commits or uncommitted files (ignored ones too, build output aside) without discard_changes.",
	}
	return tool.New(spec, func(_ context.Context, call *tool.Call, in exitInput) (*tool.Plan, error) {
		plan := &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) { return w.exit(ctx, call, in) }}
		if in.Action == "remove" {
			plan.Effects = []effect.Effect{{Kind: effect.Change}}
		}
		return plan, nil
	})
}

func (w *Worktrees) exit(ctx context.Context, call *tool.Call, in exitInput) (*tool.Result, error) {
	v := w.sessions.Of(call.Conversation)
	v.mu.Lock()
	defer v.mu.Unlock()
	tree := v.tree
	if tree == nil {
		return nil, errors.New("this conversation has not entered a worktree")
	}
	var lost Work
	text := "Kept " + tree.Path
	if in.Action == "remove" {
		var err error
		lost, err = w.Remove(ctx, call, tree, in.Discard)
		if errors.Is(err, ErrHoldsWork) {
			return nil, fmt.Errorf("%w. Commit and merge the work, move out or delete ignored files, leave with action keep, or ask the user before you set discard_changes", err)
		}
		if err != nil {
			return nil, err
		}
		text = "Removed " + tree.Path
		if lost.exists() {
			text += ", discarding " + lost.String()
		}
		if len(lost.Built) > 0 {
			text += ", with its build output (" + nameSome(lost.Built) + ")"
		}
	}
	v.tree = nil
	call.Conversation.SetRoot(v.root)
	if isDir(v.dir) {
		call.Conversation.SetDir(v.dir)
	}
	dir := call.Conversation.Dir()
	text += ". The current directory is now " + dir + "."
	result := tool.Text(text)
	result.Response = tool.Respond(func() exitResponse {
		return exitResponse{enterResponse{tree.Path, tree.Branch, text}, in.Action, dir, len(lost.Files), lost.Commits}
	})
	return result, nil
}
