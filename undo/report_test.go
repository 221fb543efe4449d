//go:build linux

package undo

import (
	"path/filepath"
	"strings"
	"testing"
)

func says(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q lacks %q", text, want)
	}
}

func TestAMoveOntoAFileOverwritesIt(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.write("b", "1")
	c := p.start()
	defer c.Close()
	c.move("a", "b")
	says(t, c.Seal().String(), "This overwrote b. ")
}

func TestManyFilesAreCountedInTheFolderThatHoldsThem(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	c := p.start()
	defer c.Close()
	for _, name := range []string{"a/1", "a/2", "b/1", "b/2", "c"} {
		p.write("src/old/"+name, "0")
		c.save("src/old/"+name, "1")
	}
	says(t, c.Seal().String(), "5 files in src/old/. ")
}

func TestARestoreNamesOnlyTheChangesThatItTouched(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.mustOverwrite("1", "a", "b")
	p.mustOverwrite("1", "c")
	changes, _ := p.store.List(p.dir)
	restored, err := p.store.Restore(Origin{Workspace: p.dir}, changes, Options{Paths: []string{filepath.Join(p.dir, "a")}})
	if err != nil {
		t.Fatal(err)
	}
	if want := "Undid part of " + changes[1].ID + ": Bash `overwrite`: made 2\nRestored only: a"; restored.String() != want {
		t.Errorf("got %q, want %q", restored, want)
	}
	p.mustRestore(Choice{IDs: []string{restored.ID}})
	changes, _ = p.store.List(p.dir)
	says(t, changes[0].Describe(), "redo of Bash `overwrite`: made 1")
}

func TestARefusalNamesTheBranchAndTheFilesFirst(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	names := []string{".git/index", ".git/logs/HEAD", ".git/logs/refs/heads/main", ".git/refs/heads/main", "notes"}
	p.write(".git/logs/refs/heads/main", "0")
	p.write(".git/refs/heads/main", "0")
	p.mustOverwrite("1", names...)
	for _, name := range names {
		p.write(name, "by hand")
	}
	_, err := p.restoreLast(Options{})
	if err == nil {
		t.Fatal("newer work was replaced")
	}
	says(t, err.Error(), "the branch main, notes, .git/logs/HEAD, what git has staged has changed since")
}
