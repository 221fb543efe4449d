package login

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Vault stores one account's secrets by key.
type Vault interface {
	// Update calls change with the value under key, or nil, and stores what it returns; nil deletes.
	// No other process changes the value meanwhile, since a refresh token may work only once.
	Update(ctx context.Context, key string, change func(value []byte) ([]byte, error)) error
}

// Keyring hands out an account's access tokens. A token goes only to the URL that it was given for.
type Keyring struct {
	Vault Vault

	mu sync.Mutex // guards current
	// current is the token last handed out, by key.
	current map[string]*oauth2.Token
}

func keyOf(server config.Server) string {
	return rawjson.Digest(server.Name, server.URL)[:32]
}

func readGrant(stored []byte) (grant Grant, ok bool) {
	err := json.Unmarshal(stored, &grant)
	return grant, err == nil && grant.Version == grantVersion && grant.Token != nil
}

// Save stores a login; nil forgets it.
func (k *Keyring) Save(ctx context.Context, server config.Server, grant *Grant) error {
	defer k.uncache(keyOf(server))
	return k.Vault.Update(ctx, keyOf(server), func([]byte) ([]byte, error) {
		if grant == nil {
			return nil, nil
		}
		return json.Marshal(grant)
	})
}

// Token returns the server's access token, renewed if it has expired or, with stale, been refused. It is "" with no login.
func (k *Keyring) Token(ctx context.Context, server config.Server, stale bool) (string, error) {
	key := keyOf(server)
	k.mu.Lock()
	last, looked := k.current[key]
	k.mu.Unlock()
	if !stale && last.Valid() {
		return last.AccessToken, nil
	}
	knownToHaveNone := looked && last == nil
	if !stale && knownToHaveNone {
		return "", nil
	}
	var token *oauth2.Token
	err := k.Vault.Update(ctx, key, func(stored []byte) ([]byte, error) {
		if stored == nil {
			return nil, nil
		}
		grant, ok := readGrant(stored)
		if !ok {
			return nil, fmt.Errorf("its stored login cannot be read by this toolgate; run `toolgate mcp login %s`", server.Name)
		}
		refused := stale && last != nil && last.AccessToken == grant.Token.AccessToken
		token = grant.Token
		usable := token.Valid() && !refused
		if usable || token.RefreshToken == "" {
			return stored, nil
		}
		err := grant.Renew(ctx)
		if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refusal.Response.StatusCode/100 == 4 {
			token = nil // the server's own refusal then says to log in again
			return stored, nil
		}
		if err != nil {
			return nil, err
		}
		token = grant.Token
		return json.Marshal(grant)
	})
	if err != nil {
		return "", err
	}
	k.cache(key, token)
	if token == nil {
		return "", nil
	}
	return token.AccessToken, nil
}

// Refresh has the next use of each login read it from the vault again.
func (k *Keyring) Refresh() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current = nil
}

func (k *Keyring) uncache(key string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.current, key)
}

func (k *Keyring) cache(key string, token *oauth2.Token) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.current == nil {
		k.current = map[string]*oauth2.Token{}
	}
	k.current[key] = token
}

// Folder is a vault of files that only their owner can read.
type Folder string

// Update implements [Vault].
func (f Folder) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	if f == "" {
		return config.ErrNoStateDir
	}
	path := filepath.Join(string(f), key+".json")
	lock := flock.New(filepath.Join(string(f), "lock"))
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, err := change(before)
	switch {
	case err != nil || string(after) == string(before):
		return err
	case after == nil:
		return os.Remove(path)
	default:
		return atomicfile.Write(path, after, 0o600)
	}
}
