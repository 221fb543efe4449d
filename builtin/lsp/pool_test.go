//go:build linux

package lsp

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLeastRecentlyUsedServerMakesRoom(t *testing.T) {
	p := fakeProject(t, "well")
	p.lsp.pool.limit = 2
	use := func(account string) *server {
		p.Template.Conversation.Account.Name = account
		p.named("diagnostics", "a.x", "", "1 open")
		return p.lsp.pool.slots[serverKey{account, p.Dir, "fake"}].server
	}
	first, second := use("first"), use("second")
	use("first")
	third := use("third")
	if !first.alive() || second.alive() || !third.alive() {
		t.Errorf("alive: %v, %v, %v", first.alive(), second.alive(), third.alive())
	}
	for i := range 4 {
		use(fmt.Sprint(i))
	}
	if running := len(p.lsp.pool.slots); running != 2 {
		t.Errorf("%d servers are running", running)
	}
}

func TestAFullPoolMakesANewServerWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPool(1, idleTime)
		busy, err := p.acquire(t.Context(), serverKey{root: "a"}, true)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := p.acquire(ctx, serverKey{root: "b"}, true); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("while the only server was at work: got %v", err)
		}
		time.AfterFunc(time.Second, func() { p.release(busy) })
		if _, err := p.acquire(t.Context(), serverKey{root: "b"}, true); err != nil {
			t.Errorf("once there was room: got %v", err)
		}
	})
}
