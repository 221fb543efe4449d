package undo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// project is a workspace whose changes go to a store.
type project struct {
	t     *testing.T
	store *Store
	dir   string
}

func newStore(t *testing.T, limits Limits) *Store {
	return New(filepath.Join(tooltest.TempDir(t), "undo"), func() Limits { return limits })
}

func newProject(t *testing.T, store *Store) *project {
	return &project{t: t, store: store, dir: tooltest.TempDir(t)}
}

func (p *project) write(name, content string) {
	tooltest.WriteFile(p.t, filepath.Join(p.dir, name), content)
}

func (p *project) holds(name, want string) {
	p.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(p.dir, name)); string(got) != want {
		p.t.Fatalf("%s holds %.40q, want %.40q", name, got, want)
	}
}

// overwrite is a command that gives the files a new content.
func (p *project) overwrite(content string, names ...string) error {
	r := p.store.Begin(Origin{Workspace: p.dir, Conversation: "c", Tool: "Bash", Command: "overwrite"}, ignore.User{})
	defer r.Close()
	for _, name := range names {
		e, err := fspath.Lookup(filepath.Join(p.dir, name))
		if err != nil {
			p.t.Fatal(err)
		}
		defer e.Close()
		if err := r.WillWrite(e); err != nil {
			return err
		}
		p.write(name, content)
	}
	return nil
}

func (p *project) mustOverwrite(content string, names ...string) {
	p.t.Helper()
	if err := p.overwrite(content, names...); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) restore(choice Choice) error {
	changes, err := p.store.List(p.dir)
	if err == nil {
		changes, err = p.store.Choose(changes, choice)
	}
	if err == nil {
		_, err = p.store.Restore(Origin{Workspace: p.dir}, changes, Options{})
	}
	return err
}

func (p *project) mustRestore(choice Choice) {
	p.t.Helper()
	if err := p.restore(choice); err != nil {
		p.t.Fatal(err)
	}
}

func (p *project) restoreLast(options Options) (*Restored, error) {
	changes, _ := p.store.List(p.dir)
	return p.store.Restore(Origin{Workspace: p.dir}, changes[:1], options)
}

func (p *project) mustRestoreLast(options Options) *Restored {
	p.t.Helper()
	restored, err := p.restoreLast(options)
	if err != nil {
		p.t.Fatal(err)
	}
	return restored
}

func megabyte(fill string) string { return strings.Repeat(fill, 1<<20) }

func TestLastGoesFurtherBackEachTime(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.mustOverwrite("1", "a")
	p.mustOverwrite("2", "a")
	for _, want := range []string{"1", "0"} {
		p.mustRestore(Choice{Last: true})
		p.holds("a", want)
	}
	if p.restore(Choice{Last: true}) == nil {
		t.Error("there was a third change to undo")
	}
}

func TestOneChangedFileStopsAll(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.write("b", "0")
	p.mustOverwrite("1", "a", "b")
	p.write("a", "by hand")
	if p.restore(Choice{Last: true}) == nil {
		t.Fatal("newer work was replaced")
	}
	p.holds("a", "by hand")
	p.holds("b", "1")
}

func TestADamagedCopyIsNotRestored(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", megabyte("0"))
	p.write("b", "0")
	p.mustOverwrite("1", "a", "b")
	copies, _ := filepath.Glob(filepath.Join(p.store.projectDir(p.dir), "*", "*", "*"))
	if len(copies) != 1 || os.Truncate(copies[0], 10) != nil {
		t.Fatalf("the copies are %q", copies)
	}
	if p.restore(Choice{Last: true}) == nil {
		t.Fatal("a damaged copy was restored")
	}
	p.holds("a", "1")
	p.holds("b", "1")
}

func TestAChangeOverTheCapIsNotMade(t *testing.T) {
	p := newProject(t, newStore(t, Limits{ProjectBytes: 1 << 19, TotalBytes: 1 << 30}))
	p.write("a", megabyte("0"))
	if _, ok := errors.AsType[*NotKeptError](p.overwrite("1", "a")); !ok {
		t.Fatal("it was not refused")
	}
	p.holds("a", megabyte("0"))
}

func TestAConversationThatLostItsStartIsNotPassedOffAsWhole(t *testing.T) {
	p := newProject(t, newStore(t, Limits{ProjectBytes: 3 << 20, TotalBytes: 1 << 30}))
	p.write("a", megabyte("0"))
	for _, fill := range []string{"1", "2", "3", "4", "5"} {
		p.mustOverwrite(megabyte(fill), "a")
	}
	if p.restore(Choice{Conversation: "c"}) == nil {
		t.Fatal("a part was restored as if it were the whole")
	}
	p.mustRestore(Choice{Last: true})
	p.holds("a", megabyte("4"))
}

func TestBuildOutputGoesFirst(t *testing.T) {
	p := newProject(t, newStore(t, Limits{ProjectBytes: 4 << 20, TotalBytes: 1 << 30}))
	p.write(".git/HEAD", "ref: refs/heads/main\n")
	p.write(".gitignore", "node_modules/\n")
	p.write("a", megabyte("0"))
	p.write("node_modules/b", megabyte("0"))
	p.mustOverwrite("1", "a")
	for _, fill := range []string{"1", "2", "3", "4", "5"} {
		p.mustOverwrite(megabyte(fill), "node_modules/b")
	}
	changes, _ := p.store.List(p.dir)
	p.mustRestore(Choice{IDs: []string{changes[len(changes)-1].ID}})
	p.holds("a", megabyte("0"))
}

func TestOneProjectDoesNotPushOutAnothersRecentChanges(t *testing.T) {
	store := newStore(t, Limits{ProjectBytes: 8 << 20, TotalBytes: 4 << 20})
	quiet, busy := newProject(t, store), newProject(t, store)
	quiet.write("a", megabyte("0"))
	quiet.mustOverwrite("1", "a")
	for _, fill := range []string{"1", "2", "3", "4", "5", "6", "7"} {
		busy.mustOverwrite(megabyte(fill), "a")
	}
	quiet.mustRestore(Choice{Last: true})
	quiet.holds("a", megabyte("0"))
}

func TestAChangeIsWholeAgainOnceItsPartIsBroughtBack(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.write("b", "0")
	p.mustOverwrite("11", "a", "b")
	part := p.mustRestoreLast(Options{Paths: []string{filepath.Join(p.dir, "a")}})
	p.mustRestore(Choice{IDs: []string{part.ID}})
	p.holds("a", "11")
	p.mustRestore(Choice{Conversation: "c"})
	p.holds("a", "0")
	p.holds("b", "0")
}

func TestBuildOutputThatChangedSinceStopsNothing(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write(".git/HEAD", "ref: refs/heads/main\n")
	p.write(".gitignore", "dist/\n")
	p.write("a", "0")
	p.write("dist/a", "0")
	p.mustOverwrite("1", "a", "dist/a")
	p.write("dist/a", "built again")
	restored := p.mustRestoreLast(Options{})
	p.holds("a", "0")
	p.holds("dist/a", "0")
	p.mustRestore(Choice{IDs: []string{restored.ID}})
	p.holds("dist/a", "built again")
}
