package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream/login"
)

// shownRealm is a realm as the console uses it.
type shownRealm struct{ *realm }

func (a *app) consoleRealm(_ context.Context, person *tool.Account) (console.Realm, error) {
	_, err := a.Rules(person) // brings it up to date
	return shownRealm{a.realm(person)}, err
}

func (r shownRealm) Config() *config.Config { return r.config.Load() }

func (r shownRealm) Check(ctx context.Context, name string, input []byte) (policy.Decision, []string, error) {
	conversation := tool.NewConversation(r.account.Load())
	defer conversation.End()
	decided, err := r.app.check(ctx, tool.Call{Tool: name, Input: input, Conversation: conversation})
	decision := policy.Decision{Verdict: decided.Decision, Reason: decided.Reason, Rule: decided.Rule, Source: decided.Source}
	for _, part := range decided.Parts {
		decision.Parts = append(decision.Parts, policy.Part{Text: part.Text, Verdict: part.Decision, Reason: part.Reason})
	}
	return decision, decided.Suggested, err
}

func (r shownRealm) Upstreams(ctx context.Context, probe string) (servers []console.Upstream, err error) {
	if probe != "" {
		if _, err := r.hub.Statuses(ctx, true, probe); err != nil {
			return nil, err
		}
	}
	statuses, err := r.hub.Statuses(ctx, false)
	for _, s := range statuses {
		server := console.Upstream{Name: s.Name, Health: string(s.Health), Error: s.Error, Protocol: s.Protocol, Tokens: s.Tokens, Changed: s.Changed, Stderr: s.Stderr}
		for _, t := range s.Tools {
			server.Tools = append(server.Tools, t.Name)
		}
		servers = append(servers, server)
	}
	return servers, err
}

// loginServers are those that the person's own OAuth login would be sent to.
func (r shownRealm) loginServers() []config.Server {
	return slices.DeleteFunc(slices.Clone(r.Config().Servers), func(s config.Server) bool {
		return s.URL == "" || s.Problem != "" || s.Shared && r.member != nil
	})
}

func (r shownRealm) Credentials(ctx context.Context) (keys, logins []console.Credential, err error) {
	for _, server := range r.loginServers() {
		token, err := r.logins.Token(ctx, server, false)
		logins = append(logins, console.Credential{Name: server.Name, Stored: token != "" || err != nil})
	}
	if r.member == nil {
		return nil, logins, nil
	}
	stored, err := r.app.team.vault.Of(r.member.name).Named(ctx)
	names := slices.AppendSeq(r.app.team.credentialsWanted(), maps.Keys(stored))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		key := console.Credential{Name: name, Stored: stored[name] != ""}
		for _, server := range r.app.config().Servers {
			if slices.Contains(server.Credentials(), name) {
				key.Servers = append(key.Servers, server.Name)
			}
		}
		for _, repository := range r.app.team.repositories() {
			if repository.Credential() == name && !slices.Contains(key.Servers, "git") {
				key.Servers = append(key.Servers, "git")
			}
		}
		keys = append(keys, key)
	}
	return keys, logins, err
}

func (r shownRealm) SetKey(ctx context.Context, name, value string) error {
	if value != "" && !slices.Contains(r.app.team.credentialsWanted(), name) {
		return fmt.Errorf("no server or repository uses a key named %.80q", name)
	}
	return r.app.team.vault.Of(r.member.name).Set(ctx, name, value)
}

func (r shownRealm) loginServer(name string) (config.Server, error) {
	for _, server := range r.loginServers() {
		if server.Name == name {
			return server, nil
		}
	}
	return config.Server{}, errors.New("no server of that name takes a login of yours")
}

func (r shownRealm) LogIn(ctx context.Context, name, redirect string, visit func(string) (url.Values, error)) error {
	server, err := r.loginServer(name)
	if err != nil {
		return err
	}
	grant, err := login.Authorize(ctx, server, redirect, func(_ context.Context, args *sdkauth.AuthorizationArgs) (*sdkauth.AuthorizationResult, error) {
		query, err := visit(args.URL)
		if err != nil {
			return nil, err
		}
		return login.ResultOf(query)
	})
	if err != nil {
		return err
	}
	return r.logins.Save(ctx, server, grant)
}

func (r shownRealm) LogOut(ctx context.Context, name string) error {
	server, err := r.loginServer(name)
	if err != nil {
		return err
	}
	return r.logins.Save(ctx, server, nil)
}
