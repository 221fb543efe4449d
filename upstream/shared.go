package upstream

import (
	"context"
	"errors"
)

// A legacy server may ask a question, or log, at any time after a call, even one that it has answered. So once a
// connection has served two of a team's accounts, a message on it that names no call goes to neither. The tools
// that are seen to ask are then called on a second connection, which serves one account and is replaced for the next.

var errOtherAccount = errors.New("another account needs a connection of its own")

// accounts remembers whom a connection to a shared server has served.
type accounts struct {
	used  bool
	first string
	// several is set once a second account has been served, and stays set.
	several bool
}

// add notes a request made for an account. The name "" stands for several, or for one that is not known.
func (a *accounts) add(name string) {
	a.several = a.includeOtherThan(name) || name == ""
	if !a.used {
		a.used, a.first = true, name
	}
}

func (a *accounts) includeOtherThan(name string) bool {
	return a.several || a.used && a.first != name
}

// isShared reports whether this one instance serves all of a team's accounts.
func (s *server) isShared() bool {
	return s.hub.MultiUser && s.config.Shared
}

// noteAccount must come before a request is sent on an account's behalf.
func (c *conn) noteAccount(name string) {
	if !c.server.isShared() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.accounts.add(name)
}

func (c *conn) hasServedOtherThan(account string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.accounts.includeOtherThan(account)
}

// connectPrivately returns a connection that has served no other account. The caller has the server's turn.
func (s *server) connectPrivately(ctx context.Context, r request) (*conn, error) {
	s.mu.Lock()
	c := s.private
	s.mu.Unlock()
	if c != nil {
		if c.hasServedOtherThan(r.account) {
			c.retire(errOtherAccount)
		} else {
			c.retireIfAbandoned(ctx, r.client)
		}
		if err := c.retireIfHung(ctx); err != nil {
			return nil, err
		}
		if c.isUsable() {
			return c, nil
		}
	}
	ctx, cancel := s.withStartTimeout(ctx)
	defer cancel()
	c, err := s.dial(ctx, s.config.ProtocolVersion)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.private = c
	return c, nil
}
