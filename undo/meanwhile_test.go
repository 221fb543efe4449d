//go:build linux

package undo

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/ignore"
)

// running is a command that has not ended yet.
type running struct {
	*project
	*Recording
}

func (p *project) start() running {
	return running{p, p.store.Begin(Origin{Workspace: p.dir, Conversation: "c", Tool: "Bash", Command: "work"}, ignore.User{})}
}

func (c running) entry(name string) *fspath.Entry {
	e, err := fspath.Lookup(filepath.Join(c.dir, name))
	c.must(err)
	c.t.Cleanup(e.Close)
	return e
}

func (c running) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c running) save(name, content string) {
	c.must(c.WillWrite(c.entry(name)))
	c.write(name, content)
}

func (c running) move(from, to string) {
	c.must(c.WillMove(c.entry(from), c.entry(to), false))
	c.must(os.Rename(filepath.Join(c.dir, from), filepath.Join(c.dir, to)))
}

// runOn lets time pass.
func (c running) runOn() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.progress.settle(time.Now().Add(time.Minute))
}

func TestAnEditWhileTheCommandRunsOnIsNotTheCommands(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	c := p.start()
	c.save("a", "1")
	c.runOn()
	p.write("a", "by hand")
	c.Close()
	if err := p.restore(Choice{Last: true}); !errors.Is(err, ErrChangedSince) {
		t.Fatalf("got %v", err)
	}
	p.holds("a", "by hand")
}

func TestAFileThatWasOnlyOpenedIsNotTheCommands(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.write("b", "0")
	c := p.start()
	c.must(c.WillWrite(c.entry("a")))
	c.save("b", "1")
	c.runOn()
	p.write("a", "by hand")
	c.Close()
	p.mustRestore(Choice{Last: true})
	p.holds("a", "by hand")
	p.holds("b", "0")
}

func TestACommandCanComeBackToItsFiles(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	p.write("dir/b", "0")
	c := p.start()
	for _, name := range []string{"a", "dir/b", "temp"} {
		c.save(name, "1")
	}
	c.runOn()
	c.save("a", "two")
	c.move("temp", "new")
	c.move("dir", "other")
	c.Close()
	p.mustRestore(Choice{Last: true})
	p.holds("a", "0")
	p.holds("dir/b", "0")
	p.holds("new", "")
}

func TestAPathIsFollowedThroughMoves(t *testing.T) {
	for _, name := range []string{"docs", "manual"} {
		p := newProject(t, newStore(t, DefaultLimits()))
		for _, name := range []string{"docs/a", "docs/b", "other"} {
			p.write(name, "0")
		}
		c := p.start()
		c.save("docs/a", "1")
		c.move("docs", "manual")
		c.save("manual/b", "1")
		c.save("other", "1")
		c.Close()
		changes, _ := p.store.List(p.dir)
		_, err := p.store.Restore(Origin{Workspace: p.dir}, changes, Options{Paths: []string{filepath.Join(p.dir, name)}})
		c.must(err)
		p.holds("docs/a", "0")
		p.holds("docs/b", "0")
		p.holds("other", "1")
		p.mustRestore(Choice{Last: true})
		p.holds("other", "0")
	}
}

func TestAFolderThatAFilePassedThroughIsNotLeftBehind(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("a", "0")
	c := p.start()
	stage := filepath.Join(p.dir, "stage")
	c.must(c.WillMake(c.entry("stage")))
	c.must(os.Mkdir(stage, 0o755))
	c.move("a", "stage/a")
	c.move("stage/a", "b")
	c.must(c.WillRemove(c.entry("stage")))
	c.must(os.Remove(stage))
	c.Close()
	p.mustRestore(Choice{Last: true})
	p.holds("a", "0")
	if _, err := os.Lstat(stage); err == nil {
		t.Error("the folder is there")
	}
}
