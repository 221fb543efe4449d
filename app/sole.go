package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/hooks"
	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

// soleAccount implements [accounts] for a toolgate that serves only its owner.
type soleAccount struct{ *App }

func (soleAccount) start() error                                            { return nil }
func (s soleAccount) user(string) *User                                     { return s.Owner }
func (soleAccount) unavailable(*tool.Tool) string                           { return "" }
func (soleAccount) ownerServers(*upstream.Options)                          {}
func (soleAccount) isOwnAddress(netip.AddrPort) bool                        { return false }
func (soleAccount) mountLogin(*http.ServeMux, *auth.Gate, *console.Options) {}

func (soleAccount) admit(context.Context, *tool.Call) (func(), error) { return func() {}, nil }

func (s soleAccount) find(name string) *tool.Account {
	if account := s.Owner.Account(); account.Name == name {
		return account
	}
	return nil
}

// hasDatabase makes none: most users never need one.
func (s soleAccount) hasDatabase() bool {
	_, err := os.Stat(s.statePath("toolgate.db"))
	return err == nil || s.store.Shared()
}

func (s soleAccount) guardHTTP(gate *auth.Gate) error {
	token, noAuth := os.Getenv("TOOLGATE_TOKEN"), s.options.HTTP.NoAuth
	switch {
	case noAuth && !gate.Loopback:
		return errors.New("--no-auth is accepted on a loopback address only")
	case noAuth:
		gate.Verify = auth.Anyone(s.Owner.Account())
		return nil
	case token == "":
		stored, path, err := auth.StoredSecret(s.places.StateDir, "token")
		if err != nil {
			return err
		}
		token = stored
		s.options.HTTP.Tell("the bearer token is in " + path)
	}
	gate.Verify = auth.SingleUser(token, s.Owner.Account())
	return nil
}

func (s soleAccount) vet(old *gateway.Rules, next *config.Config, changed []string) error {
	if old == nil || old.Config.Places != next.Places {
		return nil
	}
	return s.announceChange(old, changed)
}

// announceChange runs the ConfigChange hooks of the old settings, which can veto any change but an administrator's.
func (s soleAccount) announceChange(old *gateway.Rules, changed []string) error {
	if !old.Hooks.Has(hooks.ConfigChange) {
		return nil
	}
	conversation := tool.NewConversation(s.Owner.Account())
	defer conversation.End()
	for _, path := range changed {
		source := changeSource(old.Config.Places, path)
		fields := rawjson.Object{}.AddText("source", source).AddText("file_path", path).Bytes()
		reaction := s.Gateway.RaiseUnder(context.Background(), old, conversation, tool.Event{Name: hooks.ConfigChange, Subject: source, Fields: fields})
		if reaction.Blocked && source != "policy_settings" {
			return fmt.Errorf("a ConfigChange hook blocked the change to %s: %s", path, reaction.Reason)
		}
	}
	return nil
}

func changeSource(places config.Places, path string) string {
	switch {
	case fspath.Within(places.ManagedDir, path), fspath.Within(places.ClaudeManagedDir, path):
		return "policy_settings"
	case !fspath.Within(places.Workspace, path):
		return "user_settings"
	case strings.Contains(filepath.Base(path), ".local."), path == places.ServerFile(config.ScopeLocal):
		return "local_settings"
	default:
		return "project_settings"
	}
}
