//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

func TestEditsFromManyProcessesAreAllInTheFile(t *testing.T) {
	const processes, editsEach = 4, 25
	w := newWorld(t)
	var before strings.Builder
	for n := range processes * editsEach {
		fmt.Fprintf(&before, "<%d>old\n", n)
	}
	w.write("f.txt", before.String())

	// Some other program keeps the folder locked throughout, as "flock . make" does.
	folder, err := os.Open(w.path("."))
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}

	var clients []*client
	for range processes {
		clients = append(clients, w.stdio(dial{}, "--allowedTools", "Edit"))
	}
	var edits sync.WaitGroup
	for n := range processes * editsEach {
		edits.Go(func() {
			input := object{"file_path": "f.txt", "old_string": fmt.Sprintf("<%d>old", n), "new_string": fmt.Sprintf("<%d>new", n)}
			if r := clients[n%processes].call("Edit", input); r.failed {
				t.Errorf("edit %d failed: %s", n, r.text)
			}
		})
	}
	edits.Wait()
	if lost := strings.Count(w.read("f.txt"), "old"); lost > 0 {
		t.Errorf("%d edits are not in the file", lost)
	}
}

// Wherever the kill falls, undo lists the edit if it was made and not otherwise, and takes back all that came before.
func TestAKilledEditLeavesNothingBehindAndUndoGoesOn(t *testing.T) {
	w := newWorld(t)
	before := "old\n" + strings.Repeat("x", 16<<20)
	edit := func(name, from, to string) []string {
		return []string{"call", "--allowedTools", "Edit", "Edit", encode(object{"file_path": name, "old_string": from, "new_string": to})}
	}
	w.write("big.txt", before)
	w.write("small.txt", "one\n")
	w.must(edit("small.txt", "one", "two")...)
	w.killDuring(func(int) []string { return edit("big.txt", "old", "new") }, func(round int) {
		wasMade := w.read("big.txt") != before
		if listed := strings.Contains(w.must("undo"), "big.txt"); listed != wasMade {
			t.Fatalf("round %d: the edit was made: %v, and is listed: %v", round, wasMade, listed)
		}
		if wasMade {
			w.must("undo", "--last")
		}
	})
	w.must("undo", "--last")
	if w.read("small.txt") != "one\n" || w.read("big.txt") != before {
		t.Error("undo did not restore both files")
	}
	if left, _ := filepath.Glob(w.path(".toolgate-*")); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
