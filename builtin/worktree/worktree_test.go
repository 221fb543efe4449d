package worktree_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/builtin/worktree"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

type repository struct {
	*tooltest.Session
	t       *testing.T
	baseRef string
	edited  []string
}

func newRepository(t *testing.T) *repository {
	testenv.Need(t, "git")
	launcher := sandbox.New()
	t.Cleanup(launcher.Close)
	r := &repository{t: t}
	r.Session = tooltest.New(t, worktree.New(worktree.Options{
		Launcher: func(*tool.Conversation) *sandbox.Launcher { return launcher },
		BaseRef:  func(*tool.Account) string { return r.baseRef },
		Edited:   func(string) ([]string, error) { return r.edited, nil },
	}).Tools()...)
	r.sh(`git init -qb main; git config user.name t; git config user.email t@example.com
		mkdir sub; echo 1 >sub/a; printf '%s\n' build .env data '*.o' app node_modules 'try.*' >.gitignore; git add .; git commit -qm first`)
	return r
}

// sh runs a script in the conversation's directory.
func (r *repository) sh(script string) string {
	r.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = r.Template.Conversation.Dir(), r.Template.Env
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func (r *repository) want(name, input, text string) {
	r.t.Helper()
	if got := r.Run(name, input).String(); !strings.Contains(got, text) {
		r.t.Fatalf("%s %s = %q, want %q", name, input, got, text)
	}
}

func TestRemovalLosesNothingUnasked(t *testing.T) {
	const commit = "echo 2 >sub/a; git commit -qam second"
	for _, c := range []struct{ name, script, refusal string }{
		{"untouched", "", ""},
		{"ignored file", "echo KEY=1 >.env", "ignored .env"},
		{"ignored folder", "mkdir data; echo 1 >data/results", "ignored data/"},
		{"ignored file with a build folder's name", "echo notes >build", "ignored build"},
		{"ignored script", "echo '#!/bin/sh' >app; chmod +x app", "ignored app"},
		{"build output", `mkdir -p build/x; cp /bin/sh build/x/tool; printf '\0' >sub/a.o; cp /bin/sh app`, ""},
		{"notes in a folder named like build output", "mkdir -p build/x; cp /bin/sh build; echo 1 >build/x/notes.md", "ignored build/ with x/notes.md"},
		{"folder that ends like build output", "mkdir try.next; echo 1 >try.next/notes.md", "ignored try.next/"},
		{"text named like an object file", "echo notes >sub/a.o", "ignored sub/a.o"},
		{"installed packages", "mkdir -p node_modules/a; touch node_modules/a/index.js node_modules/.package-lock.json", ""},
		{"notes among installed packages", "mkdir -p node_modules/a; touch node_modules/notes.md", "with notes.md"},
		{"virtual environment", "mkdir -p data/lib; touch data/pyvenv.cfg data/lib/a.py", ""},
		{"code in a virtual environment", "mkdir -p data/src; touch data/pyvenv.cfg data/src/a.py", "with src/a.py"},
		{"notes in a tagged cache", "mkdir data; touch data/CACHEDIR.TAG data/notes.md", "with notes.md"},
		{"tagged cache", "mkdir data; echo 'Signature: 8a477f597d28d172789f06886806bc55' >data/CACHEDIR.TAG", ""},
		{"empty ignored folder", "mkdir data", ""},
		{"commit on a ref of the worktree's own", commit + "; git update-ref refs/worktree/x HEAD; git reset -q --hard main", "1 unmerged"},
		{"merged", commit + "; git -C ../../.. merge -q worktree-x", ""},
		{"changed file", "echo 2 >sub/a", "M sub/a"},
		{"new file, hidden by a setting", "git config status.showUntrackedFiles no; touch b", "?? b"},
		{"change marked assume-unchanged", "git update-index --assume-unchanged sub/a; echo 2 >sub/a", "M sub/a"},
		{"change marked skip-worktree", "git update-index --skip-worktree sub/a; echo 2 >sub/a", "M sub/a"},
		{"marked and unchanged", "git update-index --skip-worktree sub/a", ""},
		{"clean clone in an ignored folder", "git clone -q . node_modules/a", ""},
		{"cache in an ignored folder", "mkdir build; touch build/.git build/CACHEDIR.TAG", ""},
		{"changed clone in an ignored folder", "git clone -q . build; touch build/b", "the repository build"},
		{"commit in an ignored folder", "git clone -q . build; git -C build -c user.name=a -c user.email=a@example.com commit -qm b --allow-empty", "the repository build"},
		{"commit", commit, "1 unmerged"},
		{"commit on no branch", "git checkout -q --detach; " + commit, "1 unmerged"},
		{"commit left on the branch", commit + "; git checkout -q --detach main", "1 unmerged"},
		{"no longer a worktree", "rm .git; touch b", "could not be checked"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRepository(t)
			r.want("EnterWorktree", `{"name":"x"}`, "on the branch worktree-x, made from main")
			r.sh(c.script)
			if c.refusal != "" {
				r.want("ExitWorktree", `{"action":"remove"}`, c.refusal)
				r.want("ExitWorktree", `{"action":"remove","discard_changes":true}`, "Removed")
			} else {
				r.want("ExitWorktree", `{"action":"remove"}`, "Removed")
			}
			if got := r.sh("pwd; git worktree list | wc -l | tr -d ' '; git branch; git status -s; ls .claude/worktrees"); got != r.Dir+"\n1\n* main" {
				t.Errorf("left behind:\n%s", got)
			}
		})
	}
}

func TestRemovalNamesWhatWentWithIt(t *testing.T) {
	r := newRepository(t)
	r.want("EnterWorktree", `{}`, "Now working")
	r.sh("mkdir build; cp /bin/sh build; echo KEY=1 >.env")
	r.want("ExitWorktree", `{"action":"remove","discard_changes":true}`, "1 uncommitted file(s) (ignored .env), with its build output (build/)")
}

func TestAnEditedFileIsWorkEvenAmongBuildOutput(t *testing.T) {
	r := newRepository(t)
	r.want("EnterWorktree", `{}`, "Now working")
	r.sh("mkdir -p node_modules/a; touch node_modules/a/index.js")
	r.edited = []string{filepath.Join(r.Template.Conversation.Dir(), "node_modules/a/index.js")}
	r.want("ExitWorktree", `{"action":"remove"}`, "ignored node_modules/ with a/index.js")
	r.sh("rm node_modules/a/index.js")
	r.want("ExitWorktree", `{"action":"remove"}`, "Removed")
}

func TestKeepAndReturn(t *testing.T) {
	r := newRepository(t)
	r.want("ExitWorktree", `{"action":"keep"}`, "has not entered")
	for _, name := range []string{"../x", "a b", "/x", ".git", "a$b", strings.Repeat("x", 65)} {
		r.want("EnterWorktree", `{"name":"`+name+`"}`, "name must be")
	}
	r.want("EnterWorktree", `{"name":"fix/one"}`, "Now working in")
	r.want("EnterWorktree", `{}`, "ExitWorktree first")
	r.sh("touch kept")
	r.want("ExitWorktree", `{"action":"keep"}`, "Kept")
	r.want("EnterWorktree", `{"name":"fix/one"}`, "exists already")
	r.want("EnterWorktree", `{"path":"sub"}`, "not a worktree")
	r.want("EnterWorktree", `{"path":".claude/worktrees/fix/one"}`, "worktree-fix/one")
	r.sh("rm kept; git worktree lock .")
	r.want("ExitWorktree", `{"action":"remove"}`, "locked")
}

func TestForeignWorktreeNeedsAPersonAndStays(t *testing.T) {
	r := newRepository(t)
	outside := filepath.Join(tooltest.TempDir(t), "other")
	r.sh("git worktree add -q " + tooltest.Quote(outside))
	input := `{"path":"` + outside + `"}`
	if plan, err := r.Prepare(t.Context(), "EnterWorktree", []byte(input)); err != nil || plan.Effects[1].Kind != effect.Consent {
		t.Fatalf("plan %+v, %v", plan, err)
	}
	r.want("EnterWorktree", input, outside)
	r.want("ExitWorktree", `{"action":"remove","discard_changes":true}`, "only worktrees in")
}

func TestBaseAndSubfolder(t *testing.T) {
	r := newRepository(t)
	r.sh("git checkout -qb topic; echo 2 >sub/a; git commit -qam second; printf '#!/bin/sh\\nexit 1' >.git/hooks/post-checkout; chmod +x .git/hooks/post-checkout")
	for baseRef, want := range map[string]string{"": "1", "head": "2"} {
		r.baseRef = baseRef
		r.Template.Conversation = tool.NewConversation(&tool.Account{Workspace: filepath.Join(r.Dir, "sub")})
		r.want("EnterWorktree", `{}`, "Now working")
		if got := r.sh("cat a"); got != want {
			t.Errorf("baseRef %q: a holds %s", baseRef, got)
		}
		r.want("ExitWorktree", `{"action":"remove"}`, "Removed")
	}
}

func TestLinkedFolderIsRefused(t *testing.T) {
	r := newRepository(t)
	r.sh("ln -s " + tooltest.Quote(tooltest.TempDir(t)) + " .claude")
	r.want("EnterWorktree", `{}`, "symbolic link")
}

type hooks func(tool.Event) []string

func (h hooks) Raise(_ context.Context, event tool.Event) tool.Reaction {
	return tool.Reaction{Context: h(event)}
}

func TestHooksTakeGitsPlace(t *testing.T) {
	r := newRepository(t)
	r.Template.Events = hooks(func(tool.Event) []string { return []string{"it failed"} })
	r.want("EnterWorktree", `{}`, "it failed")

	made := tooltest.TempDir(t)
	r.Template.Events = hooks(func(event tool.Event) []string {
		if event.Name == "WorktreeRemove" && strings.Contains(string(event.Fields), made) {
			_ = os.Remove(made)
		}
		return []string{"copying\n" + made}
	})
	r.want("EnterWorktree", `{}`, "Now working in "+made)
	r.want("ExitWorktree", `{"action":"remove"}`, "could not be checked")
	r.want("ExitWorktree", `{"action":"remove","discard_changes":true}`, "Removed")
}
