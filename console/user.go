package console

import (
	"context"
	"net/url"
	"slices"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/policy"
)

// UserState is one person's rules, servers and credentials.
type UserState interface {
	Config() *config.Config
	Findings() Findings
	// Check judges a call, running nothing. suggested are allow rules that would lift an ask.
	Check(ctx context.Context, tool string, input []byte) (decision policy.Decision, suggested []string, err error)
	// Upstreams describes the servers, after connecting to the one named by probe, if any.
	Upstreams(ctx context.Context, probe string) ([]Upstream, error)
	// Credentials lists the keys that servers want from the person, and the servers that can be logged in to.
	Credentials(ctx context.Context) (keys, logins []Credential, err error)
	// SetKey stores a key; an empty value deletes it.
	SetKey(ctx context.Context, name, value string) error
	// LogIn runs a server's OAuth login. visit takes the person to an address, and returns the query with which they came back to redirect.
	LogIn(ctx context.Context, server, redirect string, visit func(address string) (url.Values, error)) error
	LogOut(ctx context.Context, server string) error
}

// Upstream is the state of an MCP server.
type Upstream struct {
	Name, Health, Error, Protocol string
	Tools                         []string
	Tokens                        int
	// Changed names the tools that differ from their pins.
	Changed []string
	Stderr  []string
	// Copies are the server's instances in the processes of agents.
	Copies []ServerCopy
}

// ServerCopy is the state of a server in an agent's own process.
type ServerCopy struct {
	Conversation  LiveConversation
	Health, Error string
}

// Overall is the worst health of any instance that has been tried.
func (u Upstream) Overall() string {
	fromBest := []string{"idle", "starting", "connected", "disabled", "untrusted", "needs login", "failing", "failed"}
	worst := u.Health
	for _, instance := range u.Copies {
		if slices.Index(fromBest, instance.Health) > slices.Index(fromBest, worst) {
			worst = instance.Health
		}
	}
	return worst
}

// Credential is a key or a login. Its value never comes back out.
type Credential struct {
	Name string
	// Servers are those that use a key.
	Servers []string
	Stored  bool
	// MissingScopes are those that a server has asked for since the login.
	MissingScopes []string
}

func (c *console) listUpstreams(v *visit) error { return c.upstreams(v, "") }

func (c *console) probeUpstream(v *visit) error { return c.upstreams(v, v.field("server")) }

func (c *console) upstreams(v *visit, probe string) error {
	state, err := c.userState(v)
	if err != nil {
		return err
	}
	servers, err := state.Upstreams(v.ctx, probe)
	if err != nil {
		return err
	}
	if probe != "" {
		return v.redirect("/upstreams" + string(v.ProjectQuery()))
	}
	if v.Team && !v.Person.Admin {
		withholdShared(servers, state.Config().Servers)
	}
	return v.show("upstreams", "Upstreams", servers)
}

// withholdShared takes out what shared servers have written, which could be about anyone.
func withholdShared(servers []Upstream, entries []config.Server) {
	for i, server := range servers {
		isOwn := slices.ContainsFunc(entries, func(entry config.Server) bool { return entry.Name == server.Name && !entry.Shared })
		if isOwn {
			continue
		}
		servers[i].Stderr = nil
		if server.Error != "" {
			servers[i].Error = "An admin can see why."
		}
	}
}
