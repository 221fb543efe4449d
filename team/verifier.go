package team

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
)

const (
	pollInterval = 200 * time.Millisecond
	// trustLimit is how long passes are believed with no word from the database.
	trustLimit = 900 * time.Millisecond
	// lookUpTimeout keeps requests from piling up behind a database or a provider that does not answer.
	lookUpTimeout = 10 * time.Second
)

// Pass is a token that was found good.
type Pass struct {
	User string
	// Valid ends when the token expires or is revoked.
	Valid context.Context
	end   context.CancelFunc
	// id is "" for a token of the provider's.
	id string
}

// Verifier verifies bearer tokens. It remembers the good ones, and watches the database for their revocation.
type Verifier struct {
	Directory *Directory
	// Provider may be nil.
	Provider *Provider
	// Changed is told of each user whose record has changed, and whether that ended their access or a token in use.
	Changed func(user string, revoked bool)

	mu sync.Mutex // guards the fields below
	// passes are by the token's hash.
	passes   map[string]*Pass
	revision int64
	heard    time.Time
}

// Verify returns a token's pass, or an error that wraps [auth.ErrInvalidToken] if it is not good.
func (d *Verifier) Verify(ctx context.Context, secret string) (*Pass, error) {
	key := hashOf(secret)
	for {
		d.mu.Lock()
		known, revision, fresh := d.passes[key], d.revision, time.Since(d.heard) < trustLimit
		d.mu.Unlock()
		if known != nil && fresh && known.Valid.Err() == nil {
			return known, nil
		}
		token, err := d.lookUp(ctx, secret)
		if err != nil {
			return nil, err
		}
		if pass := d.remember(key, token, revision); pass != nil {
			return pass, nil
		}
	}
}

func (d *Verifier) lookUp(ctx context.Context, secret string) (Token, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	if strings.HasPrefix(secret, auth.TokenPrefix) {
		return d.Directory.Verify(ctx, secret)
	}
	if d.Provider == nil || strings.Count(secret, ".") != 2 {
		return Token{}, auth.ErrInvalidToken
	}
	who, err := d.Provider.Verify(ctx, secret)
	if err != nil {
		return Token{}, err
	}
	user, err := d.Directory.Admit(ctx, who)
	if err == nil && user.Disabled {
		err = auth.ErrInvalidToken
	}
	return Token{User: who.Name, Expires: who.Expires}, err
}

// remember returns nil if changes have come in since the token was looked up, as one may be its revocation.
func (d *Verifier) remember(key string, token Token, revision int64) *Pass {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.revision != revision {
		return nil
	}
	if known := d.passes[key]; known != nil && known.Valid.Err() == nil {
		return known
	}
	pass := &Pass{User: token.User, id: token.ID}
	if token.Expires.IsZero() {
		pass.Valid, pass.end = context.WithCancel(context.Background())
	} else {
		pass.Valid, pass.end = context.WithDeadline(context.Background(), token.Expires)
	}
	if d.passes == nil {
		d.passes = map[string]*Pass{}
	}
	d.passes[key] = pass
	context.AfterFunc(pass.Valid, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.passes[key] == pass {
			delete(d.passes, key)
		}
	})
	return pass
}

// Watch follows the database until ctx ends. Its error is that of the first look; later ones go to report as they begin.
func (d *Verifier) Watch(ctx context.Context, report func(error)) (err error) {
	if d.revision, err = d.Directory.revision(ctx); err != nil {
		return err
	}
	go func() {
		var last error
		for ticks := time.Tick(pollInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			err := d.poll(ctx)
			if err != nil && last == nil && !errors.Is(err, context.Canceled) {
				report(err)
			}
			last = err
		}
	}()
	return nil
}

func (d *Verifier) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	asked := time.Now()
	since := d.revision // only this goroutine writes it
	latest, err := d.Directory.revision(ctx)
	if err != nil {
		return err
	}
	// A restore or a failover can take the database back. Nothing that was learnt from it then holds.
	rewound := latest < since
	if rewound {
		since = 0
	}
	var names []string
	if latest != since {
		if names, err = d.Directory.changedSince(ctx, since); err != nil {
			return err
		}
	}
	users, tokens := make([]*User, len(names)), make([][]Token, len(names))
	for i, name := range names {
		if users[i], err = d.Directory.User(ctx, name); err != nil {
			return err
		}
		if tokens[i], err = d.Directory.Tokens(ctx, name); err != nil {
			return err
		}
	}
	revoked := make([]bool, len(names))
	d.mu.Lock()
	for i, user := range users {
		revoked[i] = d.withdraw(user, tokens[i]) || user.Disabled
	}
	if rewound {
		for _, pass := range d.passes {
			pass.end()
		}
	}
	d.revision, d.heard = latest, asked
	d.mu.Unlock()
	for i, name := range names {
		d.Changed(name, revoked[i])
	}
	return nil
}

// withdraw ends a user's passes that are no longer good, and reports whether there were any. It needs d.mu.
func (d *Verifier) withdraw(user *User, tokens []Token) (some bool) {
	for _, pass := range d.passes {
		if pass.User == user.Name && pass.Valid.Err() == nil &&
			(user.Disabled || pass.id != "" && !slices.ContainsFunc(tokens, func(t Token) bool { return t.ID == pass.id })) {
			pass.end()
			some = true
		}
	}
	return some
}
