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
	"github.com/toolgate/toolgate/tool"
)

// TokenPrefix lets toolgate's own tokens be recognised and masked.
const TokenPrefix = "tg_"

// NewToken returns a random token.
func NewToken() string {
	return TokenPrefix + rand.Text()
}

// SingleUser accepts one token, as one account.
func SingleUser(token string, account *tool.Account) Verifier {
	return func(_ context.Context, given string) (Caller, error) {
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 || token == "" {
			return Caller{}, ErrInvalidToken
		}
		return Caller{Account: account}, nil
	}
}

// Anyone takes every request as the account's.
func Anyone(account *tool.Account) Verifier {
	return func(context.Context, string) (Caller, error) { return Caller{Account: account}, nil }
}

// StoredSecret returns the token in a file of the state folder, and the file's path, making both on first use.
func StoredSecret(stateDir, name string) (token, path string, err error) {
	if stateDir == "" {
		return "", "", errors.New("there is nowhere to keep a token: set TOOLGATE_TOKEN, or name a folder with --state-dir")
	}
	path = filepath.Join(stateDir, name)
	lock := flock.New(path + ".lock")
	if err := errors.Join(os.MkdirAll(stateDir, 0o700), lock.Lock()); err != nil {
		return "", "", fmt.Errorf("storing the token (--state-dir chooses where): %w", err)
	}
	defer lock.Close()
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", path, err
	}
	token = strings.TrimSpace(string(data))
	if token != "" {
		return token, path, nil
	}
	token = NewToken()
	return token, path, atomicfile.Write(path, []byte(token+"\n"), 0o600)
}
