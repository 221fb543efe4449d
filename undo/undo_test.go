package undo

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/tool/tooltest"
)

func change(t *testing.T, s *Store, path, content string) Change {
	t.Helper()
	before, missing := os.ReadFile(path)
	kept, err := s.Keep(Change{Workspace: filepath.Dir(path), Path: path, Created: missing != nil}, before, []byte(content))
	if err != nil {
		t.Fatal(err)
	}
	tooltest.WriteFile(t, path, content)
	s.Confirm(kept)
	return kept
}

func content(path string) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return "(missing)"
	}
	return string(data)
}

func setUp(t *testing.T) (s *Store, a, b string) {
	dir := tooltest.TempDir(t)
	return New(filepath.Join(t.TempDir(), "undo")), tooltest.WriteFile(t, filepath.Join(dir, "a"), "one two three"), filepath.Join(dir, "b")
}

func TestAnotherProcessRestoresAll(t *testing.T) {
	s, a, b := setUp(t)
	change(t, s, a, "one 2 three")
	change(t, s, b, "new")
	last := change(t, s, a, "one 2 three three")
	other := New(s.dir)
	if elsewhere, _ := other.List("/elsewhere"); len(elsewhere) != 0 {
		t.Errorf("another workspace lists %v", elsewhere)
	}
	changes, _ := other.List(filepath.Dir(a))
	if len(changes) != 3 || changes[0].ID != last.ID {
		t.Fatalf("listed %v", changes)
	}
	err := other.Restore(changes...)
	if left, _ := s.List(""); err != nil || content(a) != "one two three" || content(b) != "(missing)" || len(left) > 0 {
		t.Errorf("error %v, a %q, b %q, left %v", err, content(a), content(b), left)
	}
	if info, _ := os.Stat(s.dir); runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the store has mode %v", info.Mode())
	}
}

func TestOneChangedFileStopsAll(t *testing.T) {
	s, a, b := setUp(t)
	first, second := change(t, s, a, "edited"), change(t, s, b, "new")
	tooltest.WriteFile(t, a, "theirs")
	if err := s.Restore(first, second); !errors.Is(err, ErrChangedSince) || content(a) != "theirs" || content(b) != "new" {
		t.Errorf("error %v, a %q, b %q", err, content(a), content(b))
	}
}

func TestDamagedCopyIsNotRestored(t *testing.T) {
	s, a, _ := setUp(t)
	kept := change(t, s, a, "edited")
	tooltest.WriteFile(t, s.fileOf(kept), content(s.fileOf(kept))+"junk")
	if err := s.Restore(kept); err == nil || content(a) != "edited" {
		t.Errorf("error %v, a %q", err, content(a))
	}
}

func TestCaps(t *testing.T) {
	s, a, _ := setUp(t)
	s.MaxBytes = 35_000
	var last Change
	for _, letter := range "abcdefgh" {
		last = change(t, s, a, strings.Repeat(string(letter), 10_000))
	}
	if changes, _ := s.List(""); len(changes) != 3 || changes[0].ID != last.ID {
		t.Errorf("over the size cap: %v", changes)
	}
	old := time.Now().Add(-2 * s.MaxAge)
	if err := os.Chtimes(s.fileOf(last), old, old); err != nil {
		t.Fatal(err)
	}
	change(t, s, a, "")
	if content(s.fileOf(last)) != "(missing)" {
		t.Error("a change past the age cap was kept")
	}
}
