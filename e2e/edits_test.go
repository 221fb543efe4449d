//go:build linux

package e2e

import (
	"fmt"
	"os"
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
