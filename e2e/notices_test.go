//go:build linux

package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/testenv"
)

func TestTheNoticesCoverWhatIsLinked(t *testing.T) {
	w := newWorld(t)
	root, err := exec.Command("go", "env", "GOROOT").Output()
	succeeds(t, err)
	if _, err := os.Stat(strings.TrimSpace(string(root)) + "/LICENSE"); err != nil {
		testenv.Missing(t, "this Go was packaged without its licence, unlike one from go.dev")
	}
	cmd := exec.Command("go", "run", "./packaging/notices", runtime.GOOS, runtime.GOARCH, w.path("notices"))
	cmd.Dir = ".."
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	built, err := buildinfo.ReadFile(binary)
	succeeds(t, err)

	notices := w.read("notices")
	for _, module := range built.Deps {
		contains(t, notices, "=\n"+module.Path+" "+module.Version+"\n")
	}
	contains(t, notices, "\nGo "+built.GoVersion+"\n", "The Go Authors", "--- NOTICE", "--- ftoa/LICENSE_LUCENE", "The PDFium Authors")
	lacks(t, notices, "go.uber.org/goleak") // only tests use it
}
