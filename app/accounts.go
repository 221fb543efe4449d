package app

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/console"
	"github.com/toolgate/toolgate/gateway"
	"github.com/toolgate/toolgate/gateway/auth"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/upstream"
)

// accounts is who may call: the owner alone ([soleAccount]), or the users of a team ([teamAccounts]).
// Nothing else in the app asks which it is.
type accounts interface {
	// start begins what runs without a request. The owner's settings are in force by then.
	start() error
	// user returns the state of the account with this name.
	user(name string) *User
	// find returns an account as it now stands, for work that no request brought. It is nil if there is none.
	find(name string) *tool.Account
	// admit comes before each call, and can hold it back or turn it away. done follows the call.
	admit(ctx context.Context, call *tool.Call) (done func(), err error)
	// unavailable says why a built-in cannot be served to these accounts, or is "".
	unavailable(t *tool.Tool) string
	// vet can turn down, or complete, the owner's next settings. old is nil at the start.
	vet(old *gateway.Rules, next *config.Config, changed []string) error
	// ownerServers adapts the options of the hub that holds the owner's upstream servers.
	ownerServers(options *upstream.Options)
	// isOwnAddress reports whether an address leads back to a server that tools must not reach.
	isOwnAddress(to netip.AddrPort) bool
	// hasDatabase reports whether there is one in which to look for schedules.
	hasDatabase() bool

	// guardHTTP makes the gate tell who a request is from.
	guardHTTP(gate *auth.Gate) error
	// mountLogin adds the routes through which people log in, and tells the console of them.
	mountLogin(routes *http.ServeMux, gate *auth.Gate, options *console.Options)
}

func (a *App) newAccounts() (accounts, error) {
	if a.options.isTeam() {
		return newTeamAccounts(a)
	}
	return soleAccount{a}, nil
}

// userOf returns the settings and servers of an account.
func (a *App) userOf(account *tool.Account) *User { return a.accounts.user(account.Name) }

// configOf returns an account's settings as they were last loaded.
func (a *App) configOf(account *tool.Account) *config.Config { return a.userOf(account).Config() }

// Rules implements [gateway.Settings].
func (a *App) Rules(account *tool.Account) (*gateway.Rules, error) {
	return a.userOf(account).source.refresh()
}

// Save implements [gateway.Settings].
func (a *App) Save(account *tool.Account, addition config.Addition) error {
	return a.userOf(account).source.save(addition)
}

// Reload implements [gateway.Settings].
func (a *App) Reload(account *tool.Account) { a.userOf(account).source.reload() }
