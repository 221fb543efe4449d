package share

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/watch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// here runs servers in the test's process.
type here struct {
	Dialer
	starts  atomic.Int32
	serving sync.WaitGroup
}

func serveHere(t *testing.T) *here {
	// The path is longer than a socket's can be.
	h := &here{Dialer: Dialer{StateDir: filepath.Join(t.TempDir(), strings.Repeat("long", 30))}}
	h.Start = func(listener *net.UnixListener, key string) error {
		h.starts.Add(1)
		h.serving.Go(func() { Serve(listener, key, nil, &watch.Quota{}) })
		return nil
	}
	t.Cleanup(h.serving.Wait)
	return h
}

func write(path string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	_ = os.WriteFile(path, nil, 0o644)
}

func fill(root string) string {
	for i := range LargeTree {
		write(filepath.Join(root, "many", fmt.Sprint(i)))
	}
	return root
}

// picture is what a watcher's reports add up to.
type picture struct {
	*Watcher
	entries map[string]fs.FileMode
	scans   int
}

func newPicture(t *testing.T, root string, dialer Dialer) *picture {
	p := &picture{Watcher: NewWatcher([]string{root}, WatchOptions{
		Dialer:  dialer,
		Descend: func(dir string) bool { return filepath.Base(dir) != "skipped" && isWatched(dir) },
		Matters: func(string) func(string) bool { return func(string) bool { return true } },
	})}
	t.Cleanup(p.Close)
	return p
}

func (p *picture) refresh() map[string]fs.FileMode {
	visit := func(e watch.Entry) {
		if !e.Gone {
			p.entries[e.Path] = e.Type
			return
		}
		maps.DeleteFunc(p.entries, func(path string, _ fs.FileMode) bool { return fspath.Within(e.Path, path) })
	}
	if !p.Drain(visit) {
		p.entries = map[string]fs.FileMode{}
		p.scans++
		p.Scan(visit)
	}
	return p.entries
}

func TestEveryClientSeesWhatAFreshScanDoes(t *testing.T) {
	root, h := fill(t.TempDir()), serveHere(t)
	random := rand.New(rand.NewPCG(1, 2))
	place := func() string {
		path := root
		for range 1 + random.IntN(3) {
			path = filepath.Join(path, []string{"a", "b", "skipped", ".git", "modules", "\xff\n"}[random.IntN(6)])
		}
		return path
	}
	clients := []*picture{newPicture(t, root, h.Dialer), newPicture(t, root, h.Dialer)}
	for round := range 150 {
		for range 3 {
			switch random.IntN(6) {
			case 0:
				_ = os.Rename(place(), place())
			case 1:
				_ = os.RemoveAll(place())
			case 2:
				_ = os.Symlink("nowhere", place())
			default:
				write(place())
			}
		}
		alone, newcomer := newPicture(t, root, Dialer{}), newPicture(t, root, h.Dialer)
		want := alone.refresh()
		for _, client := range []*picture{clients[random.IntN(2)], newcomer} {
			if !maps.Equal(client.refresh(), want) || len(client.feeds) != 1 {
				t.Fatalf("round %d: %d entries from %d feeds, want %d", round, len(client.entries), len(client.feeds), len(want))
			}
		}
		alone.Close()
		newcomer.Close()
	}
	if h.starts.Load() != 1 || clients[0].scans != 1 {
		t.Errorf("%d servers, and %d scans by one client", h.starts.Load(), clients[0].scans)
	}
}

func TestClientsThatComeTogetherStartOneServerWhichEndsWithTheLast(t *testing.T) {
	root, h := fill(t.TempDir()), serveHere(t)
	for round := range int32(2) {
		var clients []*picture
		var coming sync.WaitGroup
		for range 8 {
			client := newPicture(t, root, h.Dialer)
			clients = append(clients, client)
			coming.Go(func() { client.refresh() })
		}
		coming.Wait()
		for _, client := range clients {
			client.Close()
		}
		h.serving.Wait()
		if h.starts.Load() != round+1 {
			t.Errorf("%d servers in %d rounds", h.starts.Load(), round+1)
		}
	}
}

func TestATreeIsSharedOnceItIsLarge(t *testing.T) {
	root, h := t.TempDir(), serveHere(t)
	client := newPicture(t, root, h.Dialer)
	client.refresh()
	if h.starts.Load() != 0 {
		t.Error("a small tree started a server")
	}
	for i := range LargeTree {
		write(filepath.Join(root, fmt.Sprint(i), "file"))
	}
	if len(client.refresh()) != 2*LargeTree+1 || len(client.feeds) != 1 || client.Starved() {
		t.Errorf("%d entries from %d feeds", len(client.entries), len(client.feeds))
	}
}

func TestAnotherTreeAtTheSamePathIsReadAnew(t *testing.T) {
	top, h := t.TempDir(), serveHere(t)
	root := fill(filepath.Join(top, "up/root"))
	newPicture(t, root, h.Dialer).refresh()
	if err := os.Rename(filepath.Join(top, "up"), filepath.Join(top, "away")); err != nil {
		t.Fatal(err)
	}
	secret := filepath.Join(fill(root), "secret")
	write(secret)
	if _, found := newPicture(t, root, h.Dialer).refresh()[secret]; !found {
		t.Error("the old tree's files were reported")
	}
}

func TestAStoppedServerCostsOnlyAShortWait(t *testing.T) {
	root := fill(t.TempDir())
	neverAccept := func(listener *net.UnixListener, _ string) error {
		t.Cleanup(func() { listener.Close() })
		return nil
	}
	client := newPicture(t, root, Dialer{StateDir: t.TempDir(), Start: neverAccept})
	began := time.Now()
	entries := client.refresh()
	if took := time.Since(began); len(entries) != LargeTree+2 || took > replyTimeout {
		t.Errorf("%d entries after %v", len(entries), took)
	}
}

func TestAClientWithoutTheKeyLearnsNothing(t *testing.T) {
	root, h := fill(t.TempDir()), serveHere(t)
	want := newPicture(t, root, h.Dialer).refresh()
	keys, _ := filepath.Glob(filepath.Join(h.StateDir, "share", "*"+keySuffix))
	if len(keys) != 1 || os.WriteFile(keys[0], []byte("a guess"), 0o600) != nil {
		t.Fatalf("keys: %q", keys)
	}
	stranger := newPicture(t, root, h.Dialer)
	if !maps.Equal(stranger.refresh(), want) || len(stranger.feeds) != 0 {
		t.Errorf("%d entries from %d feeds, want %d from its own scan", len(stranger.entries), len(stranger.feeds), len(want))
	}
}

func TestAnIdleWatcherOfASmallTreeGivesUpItsWatches(t *testing.T) {
	root := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		w := NewWatcher([]string{root}, WatchOptions{})
		defer w.Close()
		var seen []string
		visit := func(e watch.Entry) { seen = append(seen, filepath.Base(e.Path)) }
		w.Scan(visit)
		for range 3 {
			time.Sleep(smallTreeIdle - time.Second)
			if !w.Drain(visit) {
				t.Fatal("it stopped watching while in use")
			}
		}
		time.Sleep(smallTreeIdle + time.Second)
		write(filepath.Join(root, "meanwhile"))
		if w.Drain(visit) {
			t.Fatal("it is still watching")
		}
		w.Scan(visit)
		if !slices.Contains(seen, "meanwhile") || !w.Drain(visit) {
			t.Errorf("it did not start again: saw %q", seen)
		}
	})
}
