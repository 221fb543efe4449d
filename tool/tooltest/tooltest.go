// Package tooltest runs tools in a scratch workspace with no gateway around them.
package tooltest

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/spool"
	"github.com/toolgate/toolgate/sandbox/confine"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/effect"
)

// Session is one conversation with a set of tools.
type Session struct {
	// Dir is the workspace.
	Dir string
	// Template is copied for each call. Change it to add an Asker, Progress or Env.
	Template tool.Call
	Guard    *Guard

	t     testing.TB
	tools []*tool.Tool
}

// New starts a session in an empty workspace, with a scratch HOME and no sandbox.
func New(t testing.TB, tools ...*tool.Tool) *Session {
	t.Helper()
	dir := TempDir(t)
	conversation := tool.NewConversation(&tool.Account{Name: "test", Workspace: dir, Output: spool.Folder{Dir: TempDir(t)}})
	s := &Session{Dir: dir, Guard: &Guard{Sandbox: &confine.Profile{Workdirs: []string{dir}}}, t: t, tools: tools}
	s.Template = tool.Call{
		Conversation: conversation,
		Env:          tool.Env{"PATH=" + os.Getenv("PATH"), "HOME=" + TempDir(t)},
		Guard:        s.Guard,
		Invoker:      s,
		Events:       noHooks{},
	}
	t.Cleanup(conversation.End)
	return s
}

// AwkwardName is in the path of every scratch folder, so that each test also tries a space and letters outside ASCII.
const AwkwardName = "é 日"

// TempDir is a scratch folder's real path.
func TempDir(t testing.TB) string {
	t.Helper()
	parent, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(parent, AwkwardName)
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// DependOn lists every folder under root, so that go test's cache sees a change to sources which only a go command run by the test reads.
func DependOn(root string) {
	_ = filepath.WalkDir(root, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return filepath.SkipDir
		}
		return nil
	})
}

// FreeAddress is a loopback address on which nothing listens just now.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Quote makes a path one word of a shell command.
func Quote(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }

// WriteFile puts a file in the workspace and returns its path.
func (s *Session) WriteFile(name, content string) string {
	s.t.Helper()
	return WriteFile(s.t, filepath.Join(s.Dir, name), content)
}

// WriteFile writes a file, with any missing folders, and returns its path.
func WriteFile(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// Run validates, prepares and runs a call. Errors come back as failed results.
func (s *Session) Run(name, input string) *tool.Result {
	return s.Call(s.t.Context(), tool.Call{Tool: name, Input: []byte(input)})
}

// Prepare validates and prepares a call.
func (s *Session) Prepare(ctx context.Context, name string, input []byte) (*tool.Plan, error) {
	i := slices.IndexFunc(s.tools, func(t *tool.Tool) bool { return t.Name == name })
	if i < 0 {
		return nil, fmt.Errorf("no tool is named %q", name)
	}
	if err := s.tools[i].Schema.Validate(input); err != nil {
		return nil, err
	}
	call := s.Template
	call.Tool, call.Input = name, input
	return s.tools[i].Prepare(ctx, &call)
}

// Tools implements [tool.Invoker].
func (s *Session) Tools(context.Context) []*tool.Tool { return s.tools }

// Call implements [tool.Invoker].
func (s *Session) Call(ctx context.Context, call tool.Call) *tool.Result {
	plan, err := s.Prepare(ctx, call.Tool, call.Input)
	if err != nil {
		return tool.Failure(err.Error())
	}
	result, err := plan.Run(ctx)
	if err != nil {
		return tool.Failure(err.Error())
	}
	return result
}

// Guard refuses the listed paths, all under them, and the listed hosts.
type Guard struct {
	Denied  []string
	Sandbox *confine.Profile
	Watched bool
}

// Denies implements [tool.Guard].
func (g *Guard) Denies(e effect.Effect) bool { return g.Check(e) != nil }

// Seek implements [tool.Guard].
func (g *Guard) Seek(_ context.Context, e effect.Effect, _ string) error { return g.Check(e) }

// Watches implements [tool.Guard].
func (g *Guard) Watches() bool { return g.Watched }

// Check implements [tool.Guard].
func (g *Guard) Check(effect effect.Effect) error {
	if g.Hides(effect.Path.Real, false) || slices.Contains(g.Denied, effect.Name) {
		return fmt.Errorf("%s%s is denied", effect.Path.Given, effect.Name)
	}
	return nil
}

// Hides implements [tool.Guard].
func (g *Guard) Hides(path string, _ bool) bool {
	return slices.ContainsFunc(g.Denied, func(denied string) bool { return fspath.Within(denied, path) })
}

// Profile implements [tool.Guard].
func (g *Guard) Profile() *confine.Profile { return g.Sandbox }

type noHooks struct{}

func (noHooks) Raise(context.Context, tool.Event) tool.Reaction { return tool.Reaction{} }
