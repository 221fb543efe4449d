package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func watching(t *testing.T, options Options) (string, *Watcher) {
	root := tooltest.TempDir(t)
	w := New([]string{root}, options)
	t.Cleanup(w.Close)
	return root, w
}

func changed(t *testing.T, w *Watcher) (names []string) {
	t.Helper()
	if !w.Drain(func(e Entry) { names = append(names, filepath.Base(e.Path)) }) {
		t.Fatal("the drain was not trusted")
	}
	return slices.Compact(names)
}

// picture maps each path to the file's content.
type picture map[string]string

func (p picture) apply(e Entry) {
	if e.Gone {
		maps.DeleteFunc(p, func(path, _ string) bool { return fspath.Within(e.Path, path) })
		return
	}
	content, _ := os.ReadFile(e.Path)
	p[e.Path] = e.Type.String() + string(content)
}

func TestDrainAgreesWithAFreshScan(t *testing.T) {
	root, w := watching(t, Options{})
	random := rand.New(rand.NewPCG(1, 2))
	anyPath := func() string {
		path := root
		for range 1 + random.IntN(3) {
			path = filepath.Join(path, string(rune('a'+random.IntN(3))))
		}
		return path
	}
	got := picture{}
	w.Scan(got.apply)
	for round := range 200 {
		for step := range 1 + random.IntN(12) {
			// Many of these fail, which is one more case.
			switch random.IntN(6) {
			case 0, 1:
				_ = os.MkdirAll(anyPath(), 0o755)
			case 2:
				_ = os.WriteFile(anyPath(), fmt.Append(nil, round, step), 0o644)
			case 3, 4:
				_ = os.Rename(anyPath(), anyPath())
			case 5:
				_ = os.RemoveAll(anyPath())
			}
		}
		if !w.Drain(got.apply) {
			t.Fatalf("round %d was not trusted", round)
		}
		want, fresh := picture{}, New([]string{root}, Options{})
		fresh.Scan(want.apply)
		go fresh.Close() // closing waits for the kernel
		if !maps.Equal(got, want) {
			t.Fatalf("round %d:\n got %v\nwant %v", round, got, want)
		}
	}
}

func TestOptionsLeaveOutFoldersAndWrites(t *testing.T) {
	root, w := watching(t, Options{NamesOnly: true, Descend: func(dir string) bool { return filepath.Base(dir) != "skipped" }})
	old := tooltest.WriteFile(t, root+"/old", "")
	w.Scan(nil)
	tooltest.WriteFile(t, old, "more")
	tooltest.WriteFile(t, root+"/skipped/inner", "")
	if got := changed(t, w); !slices.Equal(got, []string{"skipped"}) {
		t.Errorf("got %v", got)
	}
}

func TestWatchFileSeesAWriteByAnotherLink(t *testing.T) {
	root, w := watching(t, Options{Quota: NewQuota(2)})
	tooltest.WriteFile(t, root+"/inside", "")
	tooltest.WriteFile(t, root+"/second", "")
	w.Scan(nil)
	if !w.WatchFile(root, "inside") || w.WatchFile(root, "second") {
		t.Fatal("a quota of one is for the first file alone")
	}
	outside := tooltest.TempDir(t) + "/outside"
	if err := os.Link(root+"/inside", outside); err != nil {
		t.Fatal(err)
	}
	tooltest.WriteFile(t, outside, "new")
	if got := changed(t, w); !slices.Equal(got, []string{"inside"}) {
		t.Errorf("got %v", got)
	}
	if !w.WatchFile(root, "second") {
		t.Error("the watch that fired did not go back to the quota")
	}
	w.Scan(nil)
	if !w.WatchFile(root, "inside") {
		t.Error("a scan did not give its watches back")
	}
}

func TestRunningOutOfWatchesLeavesSomeToOthers(t *testing.T) {
	root, w := watching(t, Options{Quota: NewQuota(100)})
	watchAll := func() (watched int) {
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			tooltest.WriteFile(t, root+"/"+name, "")
			if w.WatchFile(root, name) {
				watched++
			}
		}
		return watched
	}
	w.Scan(nil)
	before := watchAll()
	w.yieldIfExhausted(unix.ENOSPC)
	if w.Drain(func(Entry) {}) {
		t.Error("the drain was trusted")
	}
	w.Scan(nil)
	// With the folder's own, that is six and then three.
	if after := watchAll(); before != 5 || after != 2 {
		t.Errorf("%d watches, and then %d", before, after)
	}
}

func TestDrainAsksForAScan(t *testing.T) {
	cases := map[string]func(t *testing.T, root string){
		"the root is replaced": func(t *testing.T, root string) {
			if err := os.Rename(root, root+"-old"); err != nil {
				t.Fatal(err)
			}
			tooltest.WriteFile(t, root+"/file", "")
		},
		"a filesystem is mounted": func(t *testing.T, root string) {
			place := filepath.Dir(tooltest.WriteFile(t, root+"/a b/covered", ""))
			if err := unix.Mount("none", place, "tmpfs", 0, ""); err != nil {
				t.Skip(err)
			}
			t.Cleanup(func() { _ = unix.Unmount(place, unix.MNT_DETACH) })
		},
		"the queue overflows": func(t *testing.T, root string) {
			text, _ := os.ReadFile("/proc/sys/fs/inotify/max_queued_events")
			limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
			files := []string{tooltest.WriteFile(t, root+"/a", ""), tooltest.WriteFile(t, root+"/b", "")}
			for i := range limit {
				_ = os.Chmod(files[i%2], 0o600)
			}
		},
	}
	for name, disturb := range cases {
		t.Run(name, func(t *testing.T) {
			root, w := watching(t, Options{})
			w.Scan(nil)
			disturb(t, root)
			if w.Drain(func(Entry) {}) {
				t.Fatal("the drain was trusted")
			}
			w.Scan(nil)
			if got := changed(t, w); got != nil {
				t.Errorf("after the scan, got %v", got)
			}
		})
	}
}
