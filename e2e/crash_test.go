//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// killDuring runs a command once to time it, and then again and again, killing it at a random point. check follows each run.
func (w *world) killDuring(args func(round int) []string, check func(round int)) {
	const rounds = 25
	random := rand.New(rand.NewPCG(1, 2))
	start := time.Now()
	w.must(args(0)...)
	whole := time.Since(start)
	check(0)
	for round := 1; round <= rounds; round++ {
		cmd := w.command(args(round)...)
		if err := cmd.Start(); err != nil {
			w.t.Fatal(err)
		}
		killing := time.AfterFunc(time.Duration(random.Int64N(int64(whole))), func() { _ = cmd.Process.Kill() })
		_ = cmd.Wait()
		killing.Stop()
		check(round)
	}
}

func (w *world) wantWholeAuditLines() {
	w.t.Helper()
	for line := range strings.Lines(w.read(auditFile)) {
		if strings.TrimSpace(line) != "" && !json.Valid([]byte(line)) {
			w.t.Fatalf("a torn audit line: %.200q", line)
		}
	}
}

func TestAKilledEditLeavesTheOldFileOrTheNew(t *testing.T) {
	w := newWorld(t)
	before := strings.Repeat("old "+strings.Repeat("x", 1000)+"\n", 4000)
	w.killDuring(func(int) []string {
		w.write("big.txt", before)
		return []string{"call", "--allowedTools", "Edit", "Edit", `{"file_path": "big.txt", "old_string": "old", "new_string": "newer", "replace_all": true}`}
	}, func(round int) {
		if now := w.read("big.txt"); now != before && now != strings.ReplaceAll(before, "old", "newer") {
			t.Fatalf("round %d left a mix of %d bytes", round, len(now))
		}
		w.wantWholeAuditLines()
	})
}

func TestAKilledSettingsWriteLeavesAValidFile(t *testing.T) {
	w := newWorld(t)
	w.killDuring(func(round int) []string {
		return []string{"mcp", "add", fmt.Sprint("server", round), "--", "true"}
	}, func(round int) {
		if text := w.read(".toolgate/mcp.json"); !json.Valid([]byte(text)) || !strings.Contains(text, `"server0"`) {
			t.Fatalf("round %d left %q", round, text)
		}
		w.must("trust", "--list")
	})
}

func TestAKilledMigrationIsFinishedByTheNextStart(t *testing.T) {
	w := newWorld(t)
	creating := func(round int) []string {
		return []string{"--state-dir", w.path(fmt.Sprint("~/state", round)), "call", "TaskCreate", `{"subject": "s", "description": "d"}`}
	}
	w.killDuring(creating, func(round int) { w.must(creating(round)...) })
}

// smallDisk mounts a tiny filesystem at a name, and returns a function that fills it or, with false, makes room again.
func (w *world) smallDisk(name string) (fill func(bool)) {
	dir := w.path(name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		w.t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err != nil {
		w.t.Skipf("a filesystem cannot be mounted here: %v", err)
	}
	w.t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return func(full bool) {
		_ = os.Remove(filepath.Join(dir, "filler"))
		if full && os.WriteFile(filepath.Join(dir, "filler"), make([]byte, 4<<20), 0o644) == nil {
			w.t.Fatal("the disk did not fill")
		}
	}
}

func TestAFullDiskLosesNoFile(t *testing.T) {
	w := newWorld(t)
	fill := w.smallDisk(".")
	w.write("a.txt", "old\n")
	w.must("mcp", "add", "first", "--", "true")
	servers := w.read(".toolgate/mcp.json")
	fill(true)
	edit := []string{"call", "--allowedTools", "Edit", "Edit", encode(object{"file_path": "a.txt", "old_string": "old", "new_string": strings.Repeat("new", 5000)})}
	contains(t, w.run(edit...).all(), "no space left")
	contains(t, w.run("mcp", "add", "second", "--", "true").all(), "no space left")
	if w.read("a.txt") != "old\n" || w.read(".toolgate/mcp.json") != servers {
		t.Errorf("left %q and %q", w.read("a.txt"), w.read(".toolgate/mcp.json"))
	}
	fill(false)
	w.must(edit...)
}

func TestAFullStateDiskStopsChangesAndRecovers(t *testing.T) {
	w := newWorld(t)
	fill := w.smallDisk("~/.local")
	c := w.stdio(dial{}, "--allowedTools", "Bash", "--no-sandbox")
	c.ok("Bash", object{"command": "true"})
	fill(true)
	long := object{"command": "touch ran # " + strings.Repeat("x", 8000)}
	c.fails("Bash", long, "did not run", "no space left")
	if w.exists("ran") {
		t.Error("a call ran unrecorded")
	}
	c.fails("TaskList", nil, "--state-dir")
	fill(false)
	c.ok("Bash", long)
	c.ok("TaskList", nil)
	w.wantWholeAuditLines()
}

func TestWithNoHomeTheErrorNamesTheFlag(t *testing.T) {
	w := newWorld(t)
	write := []string{"call", "--allowedTools", "Write", "Write", `{"file_path": "a.txt", "content": "x"}`}
	for _, home := range []string{"", w.write("~/a-file", "") + "/home"} {
		w.env = []string{"HOME=" + home}
		contains(t, w.run(write...).all(), "--state-dir")
		contains(t, w.run("approvals").all(), "--state-dir")
		w.must(append(write, "--state-dir", w.path("~/my state é"))...)
	}
}
