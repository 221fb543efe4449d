package cachestore

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// fill takes a layer and puts a file of some size in it.
func fill(t *testing.T, store Store, size int) *Lease {
	t.Helper()
	lease, err := store.Layer()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lease.Release)
	if size > 0 {
		if err := os.WriteFile(filepath.Join(lease.Dir, "file"), make([]byte, size), 0o400); err != nil {
			t.Fatal(err)
		}
	}
	return lease
}

func isFilled(lease *Lease) bool {
	_, err := os.Stat(filepath.Join(lease.Dir, "file"))
	return err == nil
}

func TestALayerHasOneUserAndLasts(t *testing.T) {
	store := Store(t.TempDir())
	first := fill(t, store, 1)
	if second := fill(t, store, 0); second.Dir == first.Dir {
		t.Error("two leases share a layer")
	}
	first.Release()
	if !isFilled(fill(t, store, 0)) {
		t.Error("the first layer was not taken again")
	}
}

func TestTrimDropsWhatIsPastTheCapOnceItIsFree(t *testing.T) {
	store := Store(filepath.Join(t.TempDir(), "project"))
	kept, busy, free := fill(t, store, 1<<20), fill(t, store, 1<<20), fill(t, store, 1<<20)
	free.Release()
	store.Trim(3 << 19)
	if !isFilled(kept) || !isFilled(busy) || isFilled(free) {
		t.Errorf("kept %t, busy %t, free %t", isFilled(kept), isFilled(busy), isFilled(free))
	}
	busy.Release()
	if isFilled(fill(t, store, 0)) {
		t.Error("the layer that was busy has outlasted its lease")
	}
}

func TestTrimDropsIdleProjects(t *testing.T) {
	parent := t.TempDir()
	idle, active := Store(filepath.Join(parent, "idle")), Store(filepath.Join(parent, "active"))
	old, recent := fill(t, idle, 1), fill(t, active, 1)
	old.Release()
	recent.Release()
	if idle.NeedsTrim() || active.NeedsTrim() {
		t.Error("a new store needs a trim")
	}
	if err := os.Chtimes(idle.stamp(), time.Time{}, time.Now().Add(-2*maxIdle)); err != nil {
		t.Fatal(err)
	}
	active.Trim(MaxBytes)
	if isFilled(old) || !isFilled(recent) {
		t.Errorf("idle %t, active %t", isFilled(old), isFilled(recent))
	}
}

func TestALayerInUseAtACrashIsDropped(t *testing.T) {
	store := Store(t.TempDir())
	lease := fill(t, store, 1)
	lease.Release()
	if err := os.WriteFile(lease.lock.Path(), []byte("an earlier boot"), 0o600); err != nil {
		t.Fatal(err)
	}
	if isFilled(fill(t, store, 0)) {
		t.Error("it was used again")
	}
}
