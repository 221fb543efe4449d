package app

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"

	"github.com/toolgate/toolgate/internal/announce"

	sdkauth "github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/policy"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream/login"
)

// consoleUser implements [console.UserState].
type consoleUser struct {
	*User
	prober *login.Prober
	// agents are the other processes at work in the project, which have their own copies of its servers.
	agents []report
}

func (u consoleUser) Findings() console.Findings {
	rules := u.Rules()
	findings := console.Findings{Mistakes: slices.Concat(rules.Warnings, rules.Config.Ignored)}
	// A team's files are its admins' business.
	if err := u.app.settings.reloader.Broken(); err != nil && (!u.Account().Remote() || u.Account().Admin) {
		findings.Broken = err.Error()
	}
	for _, entry := range rules.Config.Waiting {
		findings.Waiting = append(findings.Waiting, u.app.Audit.Mask(entry.String()))
	}
	for _, entry := range rules.Config.Vanished {
		findings.Vanished = append(findings.Vanished, entry.String())
	}
	return findings
}

func (u consoleUser) Check(ctx context.Context, name string, input []byte) (policy.Decision, []string, error) {
	conversation := tool.NewConversation(u.Account())
	defer conversation.End()
	evaluation, err := u.app.Gateway.Check(ctx, tool.Call{Tool: name, Input: input, Conversation: conversation})
	return evaluation.Decision, evaluation.Suggested, err
}

func (u consoleUser) Upstreams(ctx context.Context, probe string) (servers []console.Upstream, err error) {
	if probe != "" {
		for _, agent := range u.agents {
			if err := announce.Send(u.app.statePath(reportsFolder), agent.Instance, probe); err != nil {
				return nil, err
			}
		}
		if _, err := u.Servers.Statuses(ctx, true, probe); err != nil {
			return nil, err
		}
	}
	statuses, err := u.Servers.Statuses(ctx, false)
	for _, s := range statuses {
		server := console.Upstream{Name: s.Name, Health: string(s.Health), Error: s.Error, Protocol: s.Protocol, Tokens: s.Tokens, Changed: s.Changed, Stderr: s.Stderr}
		for _, t := range s.Tools {
			server.Tools = append(server.Tools, t.Name)
		}
		for _, agent := range u.agents {
			for _, h := range agent.Servers {
				if h.Name == s.Name {
					server.Copies = append(server.Copies, console.ServerCopy{Conversation: agent.Conversations[0], Health: string(h.Health), Error: h.Error})
				}
			}
		}
		servers = append(servers, server)
	}
	return servers, err
}

// loginServers are those that the person's own OAuth login would be sent to.
func (u consoleUser) loginServers() []config.Server {
	return slices.DeleteFunc(slices.Clone(u.Config().Servers), func(s config.Server) bool {
		return s.URL == "" || s.Problem != "" || u.source.sharesLogin(s)
	})
}

func (u consoleUser) Credentials(ctx context.Context) (keys, logins []console.Credential, err error) {
	servers := u.loginServers()
	logins = make([]console.Credential, len(servers))
	var probing sync.WaitGroup
	for i, server := range servers {
		probing.Go(func() {
			token, err := u.Logins.Token(ctx, server, false)
			stored := token != "" || err != nil
			if stored || u.prober.HasLogin(ctx, server) {
				scopes, _ := u.Logins.Scopes(ctx, server) // it is only a hint here
				logins[i] = console.Credential{Name: server.Name, Stored: stored, MissingScopes: scopes.Missing}
			}
		})
	}
	probing.Wait()
	logins = slices.DeleteFunc(logins, func(login console.Credential) bool { return login.Name == "" })
	keys, err = u.source.keys(ctx)
	return keys, logins, err
}

func (u consoleUser) SetKey(ctx context.Context, name, value string) error {
	return u.source.setKey(ctx, name, value)
}

func (u consoleUser) loginServer(name string) (config.Server, error) {
	for _, server := range u.loginServers() {
		if server.Name == name {
			return server, nil
		}
	}
	return config.Server{}, errors.New("no server of that name takes a login of yours")
}

func (u consoleUser) LogIn(ctx context.Context, name, redirect string, visit func(string) (url.Values, error)) error {
	server, err := u.loginServer(name)
	if err != nil {
		return err
	}
	earlier, err := u.Logins.Scopes(ctx, server)
	if err != nil {
		return err
	}
	grant, err := login.Authorize(ctx, server, earlier, redirect, func(_ context.Context, args *sdkauth.AuthorizationArgs) (*sdkauth.AuthorizationResult, error) {
		query, err := visit(args.URL)
		if err != nil {
			return nil, err
		}
		return login.ResultOf(query)
	})
	if err != nil {
		return err
	}
	return u.Logins.Save(ctx, server, grant)
}

func (u consoleUser) LogOut(ctx context.Context, name string) error {
	server, err := u.loginServer(name)
	if err != nil {
		return err
	}
	return u.Logins.Save(ctx, server, nil)
}
