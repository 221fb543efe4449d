package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
)

const (
	// listTimeout keeps a list that a server offers but never gives from holding up the rest.
	listTimeout = 3 * time.Second

	// These bound each list of a server.
	maxPages     = 1000
	maxEntries   = 50_000
	maxListBytes = 32 << 20

	// These bound the fetching of lists that a server says have changed.
	relistsPerSecond = 2
	relistBurst      = 20
)

var errLongList = errors.New("its list is longer than the limit")

// relist fetches lists and publishes them. Only the tool list has to work: the others keep their last content.
func (s *server) relist(ctx context.Context, c *conn, kinds ...*listKind) error {
	select {
	case s.relisting <- struct{}{}:
		defer func() { <-s.relisting }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	lists, errs := make([][]json.RawMessage, len(kinds)), make([]error, len(kinds))
	var fetching sync.WaitGroup
	for i, kind := range kinds {
		fetching.Go(func() { lists[i], errs[i] = c.list(ctx, kind) })
	}
	fetching.Wait()

	old := s.listing.Load()
	next := &listing{
		Version:      listingVersion,
		Listed:       time.Now(),
		Protocol:     c.version,
		Capabilities: c.capabilities,
		Instructions: c.instructions,
		Lists:        map[string][]json.RawMessage{},
	}
	for _, kind := range listKinds() {
		next.Lists[kind.key] = old.entries(kind)
	}
	for i, kind := range kinds {
		hasNoTools := isServerError(errs[i]) && !c.hasCapability("tools")
		switch {
		case errs[i] == nil:
			next.Lists[kind.key] = lists[i]
		case kind == toolList && !hasNoTools:
			return errs[i]
		case errors.Is(errs[i], errLongList):
			s.hub.Log.Warn("a server's list is not served", "server", s.config.Name, "list", kind.key, "error", errs[i])
		}
	}
	s.publish(old, next)
	if slices.Contains(kinds, toolList) {
		s.toolsOutdated.Store(false)
	}
	return nil
}

// list fetches every page of a list. A server that forgets to declare its tools is asked for them all the same.
func (c *conn) list(ctx context.Context, kind *listKind) (entries []json.RawMessage, err error) {
	mayHaveForgotten := kind == toolList && !c.hasCapability("prompts") && !c.hasCapability("resources")
	if !c.hasCapability(kind.capability) && !mayHaveForgotten {
		return nil, nil
	}
	if kind != toolList {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, listTimeout)
		defer cancel()
	}
	var firstItems, cursor []byte
	seenCursors := map[string]bool{}
	size := 0
	for range maxPages {
		page, err := c.do(ctx, request{method: kind.method, params: rawjson.Object{}.Add("cursor", cursor).Bytes()})
		items := rawjson.Get(page, kind.key)
		// An empty cursor is as good as any, but some servers mean the end by it, and then refuse it or start over.
		if string(cursor) == `""` {
			startedOver := err == nil && bytes.Equal(items, firstItems)
			if startedOver || isServerError(err) {
				return entries, nil
			}
		}
		if err != nil {
			return nil, err
		}
		size += len(page)
		if size > maxListBytes {
			return nil, fmt.Errorf("%w of %d MiB", errLongList, maxListBytes>>20)
		}
		for entry := range rawjson.Elements(items) {
			if rawjson.IsObject(entry) {
				entries = append(entries, tool.JSON(json.RawMessage(entry)))
			}
			if len(entries) > maxEntries {
				return nil, fmt.Errorf("%w of %d entries", errLongList, maxEntries)
			}
		}
		if cursor == nil {
			firstItems = items
		}
		cursor = rawjson.Get(page, "nextCursor")
		if !rawjson.IsString(cursor) || seenCursors[string(cursor)] {
			return entries, nil
		}
		seenCursors[string(cursor)] = true
	}
	return nil, fmt.Errorf("%w of %d pages", errLongList, maxPages)
}

// publish makes a listing the current one, and tells clients which lists differ.
func (s *server) publish(old, next *listing) {
	var changed []string
	for _, kind := range listKinds() {
		if !slices.EqualFunc(old.entries(kind), next.entries(kind), slices.Equal) {
			changed = append(changed, kind.changedMethod())
		}
	}
	isNew := old == nil || changed != nil
	if isNew {
		// The pins come first, so that no index has a changed tool without its pin. If this fails, so does each call, saying why.
		_, _ = s.storePins(next.contracts(), keepPin)
	}
	s.listing.Store(next)
	if isNew {
		s.hub.Reindex()
	}
	if isNew || old.Instructions != next.Instructions || next.Listed.Sub(old.Listed) > time.Minute {
		s.cacheListing(next)
	}
	for _, method := range slices.Compact(changed) {
		s.hub.announce(method)
	}
}

// takeListChange acts on a notification that lists have changed, and ignores any other.
func (s *server) takeListChange(method string) {
	kinds := slices.DeleteFunc(listKinds(), func(kind *listKind) bool { return kind.changedMethod() != method })
	if len(kinds) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale[kinds[0]] {
		return // a fetch that has not started will bring this change too
	}
	s.stale[kinds[0]] = true
	s.pendingRelists.Add(1)
	go s.followChange(kinds)
}

// followChange fetches the lists that the server has said are changed, and tells the clients.
func (s *server) followChange(kinds []*listKind) {
	defer s.pendingRelists.Add(-1)
	ctx, cancel := context.WithTimeout(s.lifetime, defaultStartTimeout)
	defer cancel()
	_ = s.relistRate.Wait(ctx) // if ctx has ended, so does what follows
	// The news may have come during a handshake, so go by the connection that comes of it.
	c, err := s.connect(ctx)
	s.mu.Lock()
	delete(s.stale, kinds[0])
	s.mu.Unlock()
	if err == nil {
		err = s.relist(ctx, c, kinds...)
	}
	if err == nil {
		s.hub.announce(kinds[0].changedMethod())
	} else if kinds[0] == toolList {
		s.toolsOutdated.Store(true)
	}
}

// ensureToolsCurrent fetches the tool list if the server has said that it changed, so that a call never goes by the old one.
// It does so too for a name that is not in the list, since not every server announces a new tool.
func (s *server) ensureToolsCurrent(ctx context.Context, name string) error {
	isCurrent := s.pendingRelists.Load() == 0 && !s.toolsOutdated.Load()
	if isCurrent && s.hub.index.Load().byName[name] != nil {
		return nil
	}
	ctx, cancel := s.withCallTimeout(ctx)
	defer cancel()
	c, err := s.connectIfWorking(ctx)
	if err != nil {
		return err
	}
	return s.relist(ctx, c, toolList)
}
