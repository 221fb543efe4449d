package auth

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/atomicfile"
	"github.com/toolgate/toolgate/internal/tool"
)

// NewToken returns a random token with a prefix by which it can be recognised and masked.
func NewToken() string {
	return "tg_" + rand.Text()
}

// SingleUser accepts one token, as one principal.
func SingleUser(token string, principal *tool.Principal) Verifier {
	return func(_ context.Context, given string) (*tool.Principal, error) {
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 || token == "" {
			return nil, ErrInvalidToken
		}
		return principal, nil
	}
}

// Anyone takes every request as the principal's.
func Anyone(principal *tool.Principal) Verifier {
	return func(context.Context, string) (*tool.Principal, error) { return principal, nil }
}

// StoredToken returns the user's token and the file that holds it, making both on first use.
func StoredToken(stateDir string) (token, path string, err error) {
	if stateDir == "" {
		return "", "", errors.New("there is nowhere to keep a token: set TOOLGATE_TOKEN, or name a folder with --state-dir")
	}
	path = filepath.Join(stateDir, "token")
	lock := flock.New(path + ".lock")
	if err := errors.Join(os.MkdirAll(stateDir, 0o700), lock.Lock()); err != nil {
		return "", "", fmt.Errorf("storing the token (--state-dir chooses where): %w", err)
	}
	defer lock.Close()
	data, err := os.ReadFile(path)
	if token = strings.TrimSpace(string(data)); token != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return token, path, err
	}
	token = NewToken()
	return token, path, atomicfile.Write(path, []byte(token+"\n"), 0o600)
}
