// Package console is the web page where people follow their agents, answer approvals, read the audit log and manage their access.
//
// A session is two secrets: a key in the path and a cookie. Browsers share cookies between the ports of a host,
// so the cookie alone must be worth nothing; addresses are copied and logged, so the key alone must be too.
// An address without a key, such as /approvals/ID, is safe to hand out: its page adds the key that the browser holds.
package console

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"strings"

	"github.com/toolgate/toolgate/undo"

	"github.com/toolgate/toolgate/gateway/approval"
	"github.com/toolgate/toolgate/gateway/audit"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/vault"
	"github.com/toolgate/toolgate/tool"
)

const (
	contentPolicyWithoutForms = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " +
		"base-uri 'none'; frame-ancestors 'none'"
	contentPolicy = contentPolicyWithoutForms + "; form-action 'self'"
	maxFormBytes  = 1 << 20
)

// Options are the console's services.
type Options struct {
	Store     *store.Store
	Approvals approval.Desk
	Undo      *undo.Store
	Audit     *audit.Log
	Log       *slog.Logger
	// URL is where people reach the console.
	URL string
	// Scope is that of the links and sessions which open this console.
	Scope string
	// Admit checks Host and Origin, and answers a request that fails.
	Admit func(http.ResponseWriter, *http.Request) bool
	// Workspace is the project in which the console was started, if any.
	Workspace string
	// UserState returns a person's rules and servers in a project. A team's user has only one, whatever is named.
	UserState func(ctx context.Context, person *tool.Account, project string) (UserState, error)
	// Activity says which of a person's conversations are going on.
	Activity func(*tool.Account) Activity
	// RuleFamily returns the family of rules that binds the built-in tool with this name, or "".
	RuleFamily func(name string) tool.RuleFamily
	// Directory is nil for a single user, who owns all that is in the state.
	Directory *team.Directory
	// Changed has this replica heed a change to a user at once, and not when it next looks.
	Changed func(user string)
	// RemoveFiles deletes a deleted user's folders.
	RemoveFiles func(user string) error
	// Provider is nil where people enter by link only.
	Provider *team.Provider
	// Cipher has the key that a team's replicas share.
	Cipher *vault.Cipher
}

// console serves the pages.
type console struct {
	Options
	tickets   tickets
	artifacts Artifacts
}

// page answers one request. Its error is shown to the visitor.
type page func(*visit) error

// New returns the console's handler. It opens nothing until a request comes.
func New(options Options) http.Handler {
	c := &console{Options: options, tickets: tickets{options.Store, options.Scope}, artifacts: Artifacts{options.Store}}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{name}", http.FileServerFS(files))
	mux.HandleFunc("GET /{$}", c.handle(c.showSignIn))
	mux.HandleFunc("GET /enter", c.handle(c.showLink))
	mux.HandleFunc("POST /enter", c.handle(c.once(c.useLink)))
	mux.HandleFunc("GET /frame/{ticket}", c.serveFrame)
	mux.HandleFunc("GET "+clientDocumentPath, c.serveClientDocument)
	if c.Directory != nil {
		mux.Handle("GET /affinity", &team.Affinity{Directory: c.Directory, Provider: c.Provider})
	}
	if c.Provider.HasClient() {
		mux.HandleFunc("GET /login", c.handle(c.beginLogin))
		mux.HandleFunc("GET /login/callback", c.handle(c.finishLogin))
		mux.HandleFunc("GET "+team.AuthorizePath, c.handle(inClientLogin(c.askConsent)))
		mux.HandleFunc("POST "+team.AuthorizePath, c.handle(inClientLogin(c.answerConsent)))
		mux.HandleFunc("GET "+team.CallbackPath, c.handle(inClientLogin(c.finishClientLogin)))
	}
	for pattern, serve := range c.pages() {
		method, path, _ := strings.Cut(pattern, " ")
		if method == http.MethodPost {
			serve = c.once(serve)
		}
		mux.HandleFunc(method+" /c/{key}"+path, c.handle(c.inSession(serve)))
		if method == http.MethodGet {
			mux.HandleFunc(pattern, c.handle(c.showSignIn))
		}
	}
	sameOrigin := http.NewCrossOriginProtection()
	_ = sameOrigin.AddTrustedOrigin(c.URL) // it only matters behind a proxy that rewrites Host
	return c.guard(sameOrigin.Handler(mux))
}

// pages lists what a session opens. A GET changes nothing, since any site can send a browser to one.
func (c *console) pages() map[string]page {
	pages := map[string]page{
		"GET /conversations":              c.listConversations,
		"GET /conversations/{id}":         c.showConversation,
		"GET /conversations/{id}/diff":    c.showDiff,
		"GET /conversations/{id}/undo":    c.previewUndo,
		"POST /conversations/{id}/undo":   c.undo,
		"POST /conversations/{id}/grants": c.takeBackGrant,
		"POST /watch":                     c.watch,
		"GET /calls/export":               c.exportCalls,
		"GET /approvals":                  c.listApprovals,
		"GET /approvals/{id}":             c.showApproval,
		"POST /approvals/{id}":            c.answer,
		"GET /calls":                      c.listCalls,
		"GET /upstreams":                  c.listUpstreams,
		"POST /upstreams":                 c.probeUpstream,
		"GET /rules":                      c.showRules,
		"POST /rules":                     c.testRules,
		"GET /credentials":                c.listCredentials,
		"POST /credentials/connect":       c.connect,
		"GET /credentials/callback":       c.finishConnecting,
		"POST /credentials/forget":        c.disconnect,
		"GET /artifacts":                  c.listArtifacts,
		"GET /artifacts/{id}":             c.showArtifact,
		"POST /artifacts/{id}":            c.runScripts,
		"POST /artifacts/{id}/delete":     c.deleteArtifact,
		"POST " + signOutPath:             c.signOut,
	}
	if c.Directory != nil {
		maps.Copy(pages, c.teamPages())
	}
	return pages
}

func (c *console) teamPages() map[string]page {
	return map[string]page{
		"POST /credentials":        c.setKey,
		"POST /credentials/remove": c.removeKey,
		"POST /rules/forget":       c.forgetRule,
		"GET /tokens":              c.listOwnTokens,
		"POST /tokens":             c.createOwnToken,
		"POST /tokens/revoke":      c.revokeOwnToken,
		"GET /users":               forAdmins(c.listUsers),
		"POST /users/add":          forAdmins(c.addUser),
		"GET /users/show":          forAdmins(c.showUser),
		"POST /users/rights":       c.forUser(c.setRights),
		"POST /users/link":         c.forUser(c.createLink),
		"POST /users/token":        c.forUser(c.createToken),
		"POST /users/token/revoke": c.forUser(c.revokeToken),
		"POST /users/revoke":       c.forUser(c.revokeUser),
		"POST /users/let-in":       c.forUser(c.letInAgain),
		"POST /users/delete":       c.forUser(c.deleteUser),
		"GET /users/approvals":     forAdmins(c.listAllApprovals),
		"POST /users/approvals":    forAdmins(c.denyForUser),
	}
}

func (c *console) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "strict-origin") // the path holds the key
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if c.Admit(w, req) {
			req.Body = http.MaxBytesReader(w, req.Body, maxFormBytes)
			next.ServeHTTP(w, req)
		}
	})
}
