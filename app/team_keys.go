package app

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/toolgate/toolgate/console"
)

func (u *teamUser) keys(ctx context.Context) (keys []console.Credential, err error) {
	stored, err := u.team.vault.Of(u.name).Named(ctx)
	names := slices.AppendSeq(u.team.credentialsWanted(), maps.Keys(stored))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		key := console.Credential{Name: name, Stored: stored[name] != ""}
		for _, server := range u.app.Config().Servers {
			if slices.Contains(server.Credentials(), name) {
				key.Servers = append(key.Servers, server.Name)
			}
		}
		for _, repository := range u.team.repositories() {
			if repository.Credential() == name && !slices.Contains(key.Servers, "git") {
				key.Servers = append(key.Servers, "git")
			}
		}
		keys = append(keys, key)
	}
	return keys, err
}

func (u *teamUser) setKey(ctx context.Context, name, value string) error {
	if value != "" && !slices.Contains(u.team.credentialsWanted(), name) {
		return fmt.Errorf("no server or repository uses a key named %.80q", name)
	}
	return u.team.vault.Of(u.name).Set(ctx, name, value)
}

// credentialsWanted names what each user can put in their vault: for servers' entries, and for repositories.
func (t *teamAccounts) credentialsWanted() (names []string) {
	cfg := t.app.Config()
	for _, server := range cfg.Servers {
		names = append(names, server.Credentials()...)
	}
	for _, repository := range t.repositories() {
		names = append(names, repository.Credential())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *teamAccounts) credentialsChanged(ctx context.Context, name string) error {
	defer t.changed(name, false)
	return t.directory.Touch(ctx, name)
}
