package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const (
	offerVersion = 1
	// offerLifetime is how long a remembered list is served without starting the server to check it.
	offerLifetime = 24 * time.Hour
	// listTimeout keeps a list that a server offers but never gives from holding up the rest.
	listTimeout = 3 * time.Second
	// These bound each list of a server.
	maxPages, maxEntries, maxListBytes = 1000, 50_000, 32 << 20
	// These bound the fetching of lists that a server says have changed.
	relistsPerSecond, relistBurst = 2, 20
)

var errLongList = errors.New("its list is longer than the limit")

// offer is all that a server lists, as it listed it. It is replaced, never changed.
type offer struct {
	Version      int             `json:"version"`
	Listed       time.Time       `json:"listed"`
	Protocol     string          `json:"protocol"`
	Capabilities json.RawMessage `json:"capabilities,omitempty"`
	Instructions string          `json:"instructions,omitempty"`
	// Lists holds each kind's entries under the key that its result has.
	Lists map[string][]json.RawMessage `json:"lists"`
}

// listKind is one of the lists that a server can have.
type listKind struct {
	method, key, capability string
}

var (
	toolList     = &listKind{"tools/list", "tools", "tools"}
	promptList   = &listKind{"prompts/list", "prompts", "prompts"}
	resourceList = &listKind{"resources/list", "resources", "resources"}
	templateList = &listKind{"resources/templates/list", "resourceTemplates", "resources"}
)

func listKinds() []*listKind {
	return []*listKind{toolList, promptList, resourceList, templateList}
}

func (k *listKind) changedMethod() string {
	return "notifications/" + k.capability + "/list_changed"
}

func (o *offer) entries(kind *listKind) []json.RawMessage {
	if o == nil {
		return nil
	}
	return o.Lists[kind.key]
}

// named yields the tools or prompts that have a name, each name once.
func (o *offer) named(kind *listKind) iter.Seq2[string, json.RawMessage] {
	return func(yield func(string, json.RawMessage) bool) {
		seen := map[string]bool{}
		for _, definition := range o.entries(kind) {
			name := rawjson.Text(definition, "name")
			if name == "" || seen[name] {
				continue
			}
			seen[name] = true
			if !yield(name, definition) {
				return
			}
		}
	}
}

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

	old := s.offer.Load()
	next := &offer{Version: offerVersion, Listed: time.Now(), Protocol: c.version, Capabilities: c.capabilities, Instructions: c.instructions, Lists: map[string][]json.RawMessage{}}
	for _, kind := range listKinds() {
		next.Lists[kind.key] = old.entries(kind)
	}
	for i, kind := range kinds {
		_, refused := errors.AsType[wire.RawError](errs[i])
		switch {
		case errs[i] == nil:
			next.Lists[kind.key] = lists[i]
		case kind == toolList && (!refused || c.offers("tools")):
			return errs[i]
		case errors.Is(errs[i], errLongList):
			s.hub.Log.Warn("a server's list is not served", "server", s.config.Name, "list", kind.key, "error", errs[i])
		}
	}
	if s.publish(old, next); slices.Contains(kinds, toolList) {
		s.outdated.Store(false)
	}
	return nil
}

// list fetches every page of a list. A server that forgets to declare its tools is asked for them all the same.
func (c *conn) list(ctx context.Context, kind *listKind) (entries []json.RawMessage, err error) {
	if !c.offers(kind.capability) && (kind != toolList || c.offers("prompts") || c.offers("resources")) {
		return nil, nil
	}
	if kind != toolList {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, listTimeout)
		defer cancel()
	}
	params, seen, size := []byte("{}"), map[string]bool{}, 0
	var first, cursor []byte
	for range maxPages {
		page, err := c.converse(ctx, errand{method: kind.method, params: params})
		items := rawjson.Get(page, kind.key)
		// An empty cursor is as good as any, but some servers mean the end by it, and then refuse it or start over.
		if _, refused := errors.AsType[wire.RawError](err); string(cursor) == `""` && (refused || err == nil && bytes.Equal(items, first)) {
			return entries, nil
		}
		if err != nil {
			return nil, err
		}
		if size += len(page); size > maxListBytes {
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
			first = items
		}
		if cursor = rawjson.Get(page, "nextCursor"); !bytes.HasPrefix(cursor, []byte(`"`)) || seen[string(cursor)] {
			return entries, nil
		}
		seen[string(cursor)], params = true, rawjson.Object{}.Add("cursor", cursor).Bytes()
	}
	return nil, fmt.Errorf("%w of %d pages", errLongList, maxPages)
}

// publish makes an offer the current one, and tells clients which lists differ.
func (s *server) publish(old, next *offer) {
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
	s.offer.Store(next)
	if isNew {
		s.hub.Reindex()
	}
	if isNew || old.Instructions != next.Instructions || next.Listed.Sub(old.Listed) > time.Minute {
		s.remember(next)
	}
	for _, method := range slices.Compact(changed) {
		s.hub.announce(method)
	}
}

// takeNotification acts on what a server says outside any call.
func (s *server) takeNotification(c *conn, m wire.Message) {
	switch m.Method {
	case "notifications/resources/updated":
		s.announceUpdate(m)
		return
	case "notifications/subscriptions/acknowledged":
		c.acknowledge(m.Params)
		return
	}
	kinds := slices.DeleteFunc(listKinds(), func(kind *listKind) bool { return kind.changedMethod() != m.Method })
	if len(kinds) == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale[kinds[0]] {
		return
	}
	s.stale[kinds[0]] = true
	s.relists.Add(1)
	go s.followChange(kinds)
}

// followChange fetches the lists that the server has said are changed, and tells the clients.
func (s *server) followChange(kinds []*listKind) {
	defer s.relists.Add(-1)
	ctx, cancel := context.WithTimeout(s.lifetime, defaultStartTimeout)
	defer cancel()
	_ = s.pace.Wait(ctx) // if ctx has ended, so does what follows
	// The news may have come during a handshake, so go by the connection that comes of it.
	c, err := s.connect(ctx)
	s.mu.Lock()
	delete(s.stale, kinds[0])
	s.mu.Unlock()
	if err == nil && s.relist(ctx, c, kinds...) == nil {
		s.hub.announce(kinds[0].changedMethod())
	} else if kinds[0] == toolList {
		s.outdated.Store(true)
	}
}

// freshen fetches the tool list if the server has said that it changed, so that a call never goes by the old one,
// and for a name that is not in it, since not every server announces a new tool.
func (s *server) freshen(ctx context.Context, name string) error {
	if s.relists.Load() == 0 && !s.outdated.Load() && s.hub.index.Load().byName[name] != nil {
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

// offerFile is named for everything that decides what the server is.
func (s *server) offerFile() string {
	if s.hub.StateDir == "" {
		return ""
	}
	return filepath.Join(s.hub.StateDir, "lists", rawjson.Digest(s.config.Name, string(tool.JSON(s.config)))[:32]+".json")
}

// recall returns the offer of an earlier run. It is only a cache, so one that cannot be read is none.
func (s *server) recall() *offer {
	var remembered offer
	data, err := os.ReadFile(s.offerFile())
	if err != nil || rawjson.Check(data) != nil {
		return nil
	}
	err = json.Unmarshal(s.masker.JSON(bytes.TrimSpace(data)), &remembered)
	if err != nil || remembered.Version != offerVersion {
		return nil
	}
	return &remembered
}

func (s *server) remember(o *offer) {
	if path := s.offerFile(); path != "" {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, tool.JSON(o), 0o600)); err != nil {
			s.hub.Log.Warn("a server's lists could not be remembered", "server", s.config.Name, "error", err)
		}
	}
}
