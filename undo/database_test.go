//go:build linux

package undo

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// holdOpen is a person's program that has a file open for writing.
func (p *project) holdOpen(name string) *os.File {
	file, err := os.OpenFile(filepath.Join(p.dir, name), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { file.Close() })
	return file
}

func TestADatabaseIsNotPartedFromItsLog(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("app.db", "0")
	p.mustOverwrite("1", "app.db")
	p.write("app.db-wal", "rows on top of 1")
	log := p.holdOpen("app.db-wal")
	if _, err := p.restoreLast(Options{Force: true}); err == nil || !strings.Contains(err.Error(), "app.db open") {
		t.Fatalf("while it is open: %v", err)
	}
	log.Close()
	if _, err := p.restoreLast(Options{}); !errors.Is(err, ErrChangedSince) {
		t.Fatalf("with a newer log: %v", err)
	}
	p.holds("app.db", "1")
	restored := p.mustRestoreLast(Options{Force: true})
	p.holds("app.db", "0")
	p.holds("app.db-wal", "")
	p.mustRestore(Choice{IDs: []string{restored.ID}})
	p.holds("app.db-wal", "rows on top of 1")
}

func TestADatabasesPathCoversItsLog(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	p.write("app.db", "0")
	p.mustOverwrite("1", "app.db", "app.db-wal")
	p.mustRestoreLast(Options{Paths: []string{filepath.Join(p.dir, "app.db")}})
	p.holds("app.db-wal", "")
}

func TestAQueryOfAnOpenDatabaseIsNoChange(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	c := p.start()
	for _, name := range []string{"app.db", "app.db-wal", "app.db-shm"} {
		p.write(name, megabyte("00"))
		p.holdOpen(name)
		c.must(c.WillWrite(c.entry(name)))
	}
	p.write("app.db-shm", "a reader was here")
	if news := c.Seal().String(); news != "" {
		t.Errorf("the result says %q", news)
	}
	c.Close()
	if changes, _ := p.store.List(p.dir); len(changes) != 0 {
		t.Errorf("listed: %v", changes)
	}
}

func TestWhatAnotherProgramWritesToAnOpenFileIsNotReverted(t *testing.T) {
	p := newProject(t, newStore(t, DefaultLimits()))
	server := p.holdOpen("orders")
	p.mustOverwrite("1", "orders")
	_, _ = server.WriteString(" and more")
	if err := p.restore(Choice{Last: true}); !errors.Is(err, ErrChangedSince) {
		t.Fatalf("got %v", err)
	}
	p.holds("orders", "1 and more")
}

func TestRowsThatWereLeftInALogComeBackWithTheirDatabase(t *testing.T) {
	for _, hasServer := range []bool{false, true} {
		p := newProject(t, newStore(t, DefaultLimits()))
		p.write("app.db", "0")
		p.write("app.db-wal", "rows")
		database, log := p.holdOpen("app.db"), p.holdOpen("app.db-wal")
		stopServer := func() { _, _ = database.Close(), log.Close() }
		if !hasServer {
			stopServer()
		}
		c := p.start()
		c.must(c.WillWrite(c.entry("app.db")))
		c.save("app.db-wal", "rows, deleted")
		says(t, c.Seal().String(), "This overwrote app.db. ")
		c.Close()
		stopServer()
		p.write("app.db", "0, with the log played")
		c.must(os.Remove(log.Name()))
		p.mustRestoreLast(Options{Force: true})
		p.holds("app.db", "0")
		p.holds("app.db-wal", "rows")
	}
}
