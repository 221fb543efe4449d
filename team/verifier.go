package team

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/internal/pause"
)

const (
	pollInterval = 200 * time.Millisecond
	// trustLimit is how long the cache is used while the database does not answer.
	trustLimit = 900 * time.Millisecond
	// lookUpTimeout keeps requests from piling up behind a database or a provider that does not answer.
	lookUpTimeout = 10 * time.Second
	// upkeepInterval is how often lapsed users are looked for, and the use of tokens is stored.
	upkeepInterval = time.Second
	// useResolution keeps a busy token from costing a write each time.
	useResolution = time.Minute
)

// VerifiedToken is a token that was found good.
type VerifiedToken struct {
	User string
	// Valid ends when the token expires or is revoked.
	Valid context.Context
	end   context.CancelFunc
	// id is "" for a token of the provider's.
	id string
	// used is the last use, and useStored the last that is in the database. The verifier's mu guards both.
	used, useStored time.Time
}

func (t *VerifiedToken) isValid() bool { return t != nil && t.Valid.Err() == nil }

// Verifier verifies bearer tokens. It remembers the good ones, and watches the database for their revocation.
type Verifier struct {
	Directory *Directory
	// Provider may be nil.
	Provider *Provider
	// Changed is told of each user whose record has changed, and whether that ended their access or a token in use.
	Changed func(user string, revoked bool)

	mu sync.Mutex // guards the fields below
	// cache is keyed by the token's hash.
	cache    map[string]*VerifiedToken
	revision int64
	lastPoll time.Time
}

// Verify checks a token. The error for one that is not accepted wraps [auth.ErrInvalidToken].
func (v *Verifier) Verify(ctx context.Context, secret string) (*VerifiedToken, error) {
	key := hashOf(secret)
	for {
		v.mu.Lock()
		now := time.Now()
		known, revision, fresh := v.cache[key], v.revision, now.Sub(v.lastPoll) < trustLimit
		if known != nil {
			known.used = now
		}
		v.mu.Unlock()
		if fresh && known.isValid() {
			return known, nil
		}
		token, err := v.lookUp(ctx, secret)
		if errors.Is(err, ErrNoAccess) {
			return nil, fmt.Errorf("%w: %w", auth.ErrInvalidToken, err)
		}
		if err != nil {
			return nil, err
		}
		if verified := v.remember(key, token, revision); verified != nil {
			return verified, nil
		}
	}
}

func (v *Verifier) lookUp(ctx context.Context, secret string) (Token, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	if strings.HasPrefix(secret, auth.TokenPrefix) {
		return v.Directory.Verify(ctx, secret)
	}
	if v.Provider == nil || strings.Count(secret, ".") != 2 {
		return Token{}, auth.ErrInvalidToken
	}
	who, err := v.Provider.Verify(ctx, secret)
	if err != nil {
		return Token{}, err
	}
	user, err := v.Directory.RecordClaims(ctx, who)
	if err != nil {
		return Token{}, err
	}
	return Token{User: user.Name, Expires: who.Expires}, nil
}

// remember returns nil if changes have come in since the token was looked up, as one may be its revocation.
func (v *Verifier) remember(key string, token Token, revision int64) *VerifiedToken {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.revision != revision {
		return nil
	}
	if known := v.cache[key]; known.isValid() {
		return known
	}
	verified := &VerifiedToken{User: token.User, id: token.ID, used: time.Now()}
	if token.Expires.IsZero() {
		verified.Valid, verified.end = context.WithCancel(context.Background())
	} else {
		verified.Valid, verified.end = context.WithDeadline(context.Background(), token.Expires)
	}
	if v.cache == nil {
		v.cache = map[string]*VerifiedToken{}
	}
	v.cache[key] = verified
	context.AfterFunc(verified.Valid, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.cache[key] == verified {
			delete(v.cache, key)
		}
	})
	return verified
}

// Watch follows the database until ctx ends. Its error is that of the first look; later ones go to report as they begin.
func (v *Verifier) Watch(ctx context.Context, report func(error)) (err error) {
	if err := v.Directory.suspendLapsed(ctx); err != nil {
		return err
	}
	v.revision, err = v.Directory.revision(ctx)
	if err != nil {
		return err
	}
	go repeat(ctx, pollInterval, v.poll, report)
	go repeat(ctx, upkeepInterval, v.upkeep, report)
	return nil
}

// repeat runs work until ctx ends, and reports the first of each run of errors.
func repeat(ctx context.Context, interval time.Duration, work func(context.Context) error, report func(error)) {
	failing := false
	for pause.For(ctx, interval) == nil {
		limited, cancel := context.WithTimeout(ctx, lookUpTimeout)
		err := work(limited)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			report(err)
		}
		failing = err != nil
	}
}

func (v *Verifier) upkeep(ctx context.Context) error {
	if err := v.Directory.suspendLapsed(ctx); err != nil {
		return err
	}
	used := map[string]time.Time{}
	v.mu.Lock()
	for _, verified := range v.cache {
		if verified.id != "" && verified.used.Sub(verified.useStored) >= useResolution {
			used[verified.id], verified.useStored = verified.used, verified.used
		}
	}
	v.mu.Unlock()
	if len(used) == 0 {
		return nil
	}
	return v.Directory.recordUse(ctx, used)
}

func (v *Verifier) poll(ctx context.Context) error {
	asked := time.Now()
	since := v.revision // only this goroutine writes it
	latest, err := v.Directory.revision(ctx)
	if err != nil {
		return err
	}
	// A restore or a failover can take the database back. The whole cache is then dropped.
	rewound := latest < since
	if rewound {
		since = 0
	}
	var names []string
	if latest != since {
		names, err = v.Directory.changedSince(ctx, since)
		if err != nil {
			return err
		}
	}
	users, tokens := make([]*User, len(names)), make([][]Token, len(names))
	for i, name := range names {
		users[i], err = v.Directory.User(ctx, name)
		if err != nil {
			return err
		}
		tokens[i], err = v.Directory.Tokens(ctx, name)
		if err != nil {
			return err
		}
	}
	revoked := make([]bool, len(names))
	v.mu.Lock()
	for i, user := range users {
		revoked[i] = v.endRevoked(user, tokens[i]) || user.Status != Active
	}
	if rewound {
		for _, verified := range v.cache {
			verified.end()
		}
	}
	v.revision, v.lastPoll = latest, asked
	v.mu.Unlock()
	for i, name := range names {
		v.Changed(name, revoked[i])
	}
	return nil
}

// endRevoked ends those of a user's cached tokens that no longer work, and reports whether there were any. It needs v.mu.
func (v *Verifier) endRevoked(user *User, tokens []Token) (ended bool) {
	for _, verified := range v.cache {
		if verified.User != user.Name || !verified.isValid() {
			continue
		}
		deleted := verified.id != "" && !slices.ContainsFunc(tokens, func(t Token) bool { return t.ID == verified.id })
		if user.Status != Active || deleted {
			verified.end()
			ended = true
		}
	}
	return ended
}
