//go:build unix

package shell

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/sandbox"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	sandbox.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

type fixture struct {
	*tooltest.Session
	t     testing.TB
	shell *Shell
}

func newFixture(t testing.TB, options Options) *fixture {
	shell := New(options)
	return &fixture{Session: tooltest.New(t, shell.Tools()...), t: t, shell: shell}
}

// bothWays runs a test without the sandbox and in it.
func bothWays(t *testing.T, test func(*testing.T, *fixture)) {
	for name, enabled := range map[string]bool{"direct": false, "sandboxed": true} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{})
			f.Guard.Sandbox.Enabled = enabled
			if caveat := sandbox.Caveat(f.Guard.Sandbox); caveat != "" {
				t.Skip(caveat)
			}
			test(t, f)
		})
	}
}

func (f *fixture) run(in commandInput) *tool.Result { return f.Run("Bash", string(tool.JSON(in))) }

func (f *fixture) bash(script string) string { return f.run(commandInput{Command: script}).String() }

func (f *fixture) setenv(pairs ...string) { f.Template.Env = f.Template.Env.With(pairs...) }

func (f *fixture) expect(got string, parts ...string) {
	f.t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			f.t.Errorf("want %q in:\n%.2000s", part, got)
		}
	}
}

func (f *fixture) equal(got, want string) {
	f.t.Helper()
	if got != want {
		f.t.Errorf("got %.2000q, want %.2000q", got, want)
	}
}

// lifeline makes a FIFO of that name for a script to hold open. The function
// returned waits until every process that held it is dead.
func (f *fixture) lifeline() (allDead func()) {
	path := filepath.Join(f.Dir, "lifeline")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		f.t.Fatal(err)
	}
	fifo, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		f.t.Fatal(err)
	}
	return func() {
		f.t.Helper()
		defer fifo.Close()
		_ = fifo.SetReadDeadline(time.Now().Add(20 * time.Second))
		if _, err := io.ReadAll(fifo); err != nil {
			f.t.Errorf("a process survived: %v", err)
		}
	}
}
