package upstream

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// maxSubscriptions bounds the resources of one server that are subscribed to.
const maxSubscriptions = 1024

// subscription is one subscription to a resource, held for any number of clients.
type subscription struct {
	holders int
	// lifetime ends when the last of them lets go.
	lifetime context.Context
	end      context.CancelFunc
}

// Subscribe asks for a resource's updates, across restarts of its server, until as many calls of Unsubscribe.
func (h *Hub) Subscribe(ctx context.Context, uri string) error {
	h.awaitLists(ctx, h.startupGrace())
	s := h.index.Load().subscriptionOwner(uri)
	if s == nil {
		return errNoResource(uri)
	}
	if err := h.Permit(&s.config, uri); err != nil {
		return err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return s.wrapError(err)
	}
	sub, isFirst, err := s.hold(uri)
	if err != nil || !isFirst {
		return err
	}
	err = c.subscribe(ctx, uri, sub)
	if err != nil {
		h.Unsubscribe(ctx, uri)
	}
	return err
}

// hold adds a holder to a resource's subscription.
func (s *server) hold(uri string) (sub *subscription, isFirst bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub = s.subscriptions[uri]
	if sub == nil {
		if len(s.subscriptions) >= maxSubscriptions {
			return nil, false, fmt.Errorf("the server %q has reached the limit of %d subscriptions; end one first", s.config.Name, maxSubscriptions)
		}
		sub = s.addSubscription(uri)
	}
	sub.holders++
	return sub, sub.holders == 1, nil
}

// addSubscription makes one with no holders. The caller holds s.mu, or is alone.
func (s *server) addSubscription(uri string) *subscription {
	sub := &subscription{}
	sub.lifetime, sub.end = context.WithCancel(s.lifetime)
	s.subscriptions[uri] = sub
	return sub
}

// release undoes one hold, if there is one, and reports whether it was the last.
func (s *server) release(uri string) (wasLast bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.subscriptions[uri]
	if sub == nil {
		return false
	}
	sub.holders--
	if sub.holders > 0 {
		return false
	}
	delete(s.subscriptions, uri)
	sub.end()
	return true
}

// Unsubscribe undoes one Subscribe.
func (h *Hub) Unsubscribe(ctx context.Context, uri string) {
	for _, s := range h.index.Load().servers {
		wasLast := s.release(uri)
		c := s.live()
		// With a modern server, the end of the subscription's lifetime has closed its stream.
		if wasLast && c != nil && !c.modern {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			_, _ = c.do(ctx, request{method: "resources/unsubscribe", params: uriParams(uri)}) // an update too many does no harm
			cancel()
		}
	}
}

// inheritSubscriptions gives a server that is not yet in use those of the one that it replaces.
func (s *server) inheritSubscriptions(before *server) {
	before.mu.Lock()
	defer before.mu.Unlock()
	for uri, old := range before.subscriptions {
		s.addSubscription(uri).holders = old.holders
	}
}

func (s *server) hasSubscriptions() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.subscriptions) > 0
}

func uriParams(uri string) []byte {
	return rawjson.Object{}.AddText("uri", uri).Bytes()
}

func (c *conn) subscribe(ctx context.Context, uri string, sub *subscription) error {
	c.noteAccount("") // one subscription stands for all its holders
	if !c.modern {
		_, err := c.do(ctx, request{method: "resources/subscribe", params: uriParams(uri)})
		return err
	}
	c.listen(sub.lifetime, rawjson.Object{}.Add("resourceSubscriptions", rawjson.Array([][]byte{rawjson.String(uri)})))
	return nil
}

// restoreSubscriptions asks a new connection for all that the last one was sending.
func (s *server) restoreSubscriptions(ctx context.Context, c *conn) {
	var changes rawjson.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if c.modern && c.hasCapability(list, "listChanged") {
			changes = changes.Add(list+"ListChanged", []byte("true"))
		}
	}
	if changes != nil {
		c.listen(c.lifetime, changes)
	}
	s.mu.Lock()
	subscriptions := maps.Clone(s.subscriptions)
	s.mu.Unlock()
	for _, uri := range slices.Sorted(maps.Keys(subscriptions)) {
		if err := c.subscribe(ctx, uri, subscriptions[uri]); err != nil {
			s.hub.Log.Warn("a subscription was lost in a restart", "server", s.config.Name, "uri", uri, "error", err)
		}
	}
}

// listen keeps a modern server's subscriptions/listen open until ctx ends. It returns once the server has accepted it, or after a second.
func (c *conn) listen(ctx context.Context, notifications rawjson.Object) {
	opening, opened := context.WithTimeout(ctx, time.Second)
	params := rawjson.Object{}.Add("notifications", notifications.Bytes()).Add("_meta", c.meta(&request{}, nil, "")).Bytes()
	go func() {
		defer opened()
		for delay := firstBackoff; ctx.Err() == nil; delay = min(2*delay, maxBackoff) {
			_, err := c.roundTrip(ctx, &call{acknowledged: opened}, "subscriptions/listen", fixedParams(params))
			opened()
			if isServerError(err) {
				return
			}
			if err := pause.For(c.lifetime, delay); err != nil {
				return
			}
			if err != nil && ctx.Err() == nil {
				// The server may have restarted with other lists, which a new connection fetches.
				c.retire(err)
				return
			}
		}
	}()
	<-opening.Done()
}

func (c *conn) acknowledge(params []byte) {
	id := rawjson.Get(params, "_meta", mcp.MetaKeySubscriptionID)
	if call := c.findCall(id); call != nil && call.acknowledged != nil {
		call.acknowledged()
	}
}

// announceUpdate passes on the news of a resource, less the id of the subscription on which it came.
func (s *server) announceUpdate(m wire.Message) {
	// It may be about a part of what was subscribed to, which the rules hide.
	if s.hub.Permit(&s.config, rawjson.Text(m.Params, "uri")) != nil {
		return
	}
	s.hub.Notify(m.Method, rawjson.Set(m.Params, "_meta", without(rawjson.Get(m.Params, "_meta"), mcp.MetaKeySubscriptionID)))
}

func errNoResource(uri string) error {
	return &wire.Error{Code: wire.CodeNoResource, Message: fmt.Sprintf("no server has the resource %.500q", uri), Data: uriParams(uri)}
}
