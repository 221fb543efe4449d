package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestNewFileAndFoldersTakeTheMode(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "c")
	must(t, Write(path, []byte("new"), 0o600))
	holds(t, path, "new")
	for name, want := range map[string]os.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		if info, _ := os.Stat(name); info.Mode().Perm() != want {
			t.Errorf("%s has mode %v", name, info.Mode())
		}
	}
}

func TestModeOwnerAndAttributesAreKept(t *testing.T) {
	path := tooltest.WriteFile(t, filepath.Join(t.TempDir(), "run.sh"), "old")
	_ = os.Chown(path, 1234, 1234) // only root can
	must(t, os.Chmod(path, 0o751))
	hasAttribute := unix.Setxattr(path, "user.note", []byte("kept"), 0) == nil
	var before, after unix.Stat_t
	must(t, unix.Stat(path, &before))
	must(t, Write(path, []byte("new"), 0o600))
	must(t, unix.Stat(path, &after))
	if after.Mode != before.Mode || after.Uid != before.Uid || after.Gid != before.Gid || after.Ino == before.Ino {
		t.Errorf("before %+v, after %+v", before, after)
	}
	if n, err := unix.Getxattr(path, "user.note", nil); hasAttribute && n != len("kept") {
		t.Errorf("the attribute is lost: %v", err)
	}
}

func TestLinksSurvive(t *testing.T) {
	for name, link := range map[string]func(string, string) error{"symbolic": os.Symlink, "hard": os.Link} {
		dir := t.TempDir()
		target := tooltest.WriteFile(t, filepath.Join(dir, "target"), "old and long")
		must(t, link(target, filepath.Join(dir, name)))
		must(t, Write(filepath.Join(dir, name), []byte("new"), 0o600))
		holds(t, target, "new")
		holds(t, filepath.Join(dir, name), "new")
	}
}

func TestNewerChangeIsNotOverwritten(t *testing.T) {
	dir := tooltest.TempDir(t)
	path := tooltest.WriteFile(t, filepath.Join(dir, "f"), "old")
	file, err := Open(fspath.Path{Given: path, Real: path})
	must(t, err)
	defer file.Close()
	tooltest.WriteFile(t, path, "theirs")
	if err := file.Replace([]byte("ours"), 0o600); !errors.Is(err, ErrChanged) {
		t.Errorf("got %v", err)
	}
	holds(t, path, "theirs")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestContentBeingWrittenHasNoName(t *testing.T) {
	path := oldFile(t)
	file, err := Open(path)
	must(t, err)
	defer file.Close()
	if probe, err := file.folder.createUnnamed(0o600); err != nil {
		t.Skipf("this filesystem has no unnamed files: %v", err)
	} else {
		probe.Close()
	}
	must(t, file.swap([]byte("new"), 0o600, func(*os.File) error {
		if entries, _ := os.ReadDir(filepath.Dir(path.Real)); len(entries) != 1 {
			t.Errorf("a kill now would leave %v", entries)
		}
		return nil
	}))
	holds(t, path.Real, "new")
}

func TestTheNextChangeClearsWhatAKillLeft(t *testing.T) {
	dir := tooltest.TempDir(t)
	tooltest.WriteFile(t, filepath.Join(dir, reusedTempName), "half")
	must(t, Write(filepath.Join(dir, "other"), []byte("new"), 0o600))
	if entries, _ := os.ReadDir(dir); len(entries) != 1 || entries[0].Name() != "other" {
		t.Errorf("left: %v", entries)
	}
}

func TestAFolderWithTheTempNameIsNotInTheWay(t *testing.T) {
	dir := tooltest.TempDir(t)
	theirs := tooltest.WriteFile(t, filepath.Join(dir, reusedTempName, "theirs"), "kept")
	must(t, Write(filepath.Join(dir, "f"), []byte("new"), 0o600))
	holds(t, theirs, "kept")
}

func TestSwappedLinkCannotRedirect(t *testing.T) {
	dir, outside := tooltest.TempDir(t), t.TempDir()
	path, err := fspath.Resolve(dir, "", "sub/deeper/f")
	must(t, err)
	file, err := Open(path)
	must(t, err)
	defer file.Close()
	must(t, os.Symlink(outside, filepath.Join(dir, "sub")))
	err = file.Replace([]byte("x"), 0o600)
	if entries, _ := os.ReadDir(outside); err == nil || len(entries) > 0 {
		t.Errorf("error %v, made %v", err, entries)
	}
}

func TestReadersNeverSeeAMix(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "f")
	var group sync.WaitGroup
	for _, letter := range []string{"a", "b", "c", "d"} {
		group.Go(func() {
			for range 5 {
				err := Write(path, []byte(strings.Repeat(letter, 1e5)), 0o600)
				if got, _ := os.ReadFile(path); err != nil || strings.Count(string(got), string(got[:1])) != 1e5 {
					t.Errorf("a mix, or %v", err)
				}
			}
		})
	}
	group.Wait()
}

func TestASmallLimitIsNamedInKilobytes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long")
	if err := Write(path, make([]byte, 2049), 0o600); err != nil {
		t.Fatal(err)
	}
	resolved, _ := fspath.Resolve("", "", path)
	if _, err := ReadWhole(resolved, 2048); err == nil || !strings.Contains(err.Error(), "limit of 2 KB") {
		t.Error(err)
	}
}
