package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/tool"
)

// LinkLifetime is how long a link waits to be used.
const LinkLifetime = 10 * time.Minute

const (
	sessionCookie = "toolgate_session"
	signOutPath   = "/leave"
	home          = "/conversations"
)

// NewLink returns an address that lets a user into the console at site, once. Its session starts in the site's workspace.
func NewLink(ctx context.Context, s *store.Store, site Site, user string) (string, error) {
	secret := rand.Text()
	return site.URL + "/enter?link=" + secret, tickets{s, site.Scope}.put(ctx, linkTicket, secret, ticket{user, site.Workspace})
}

// signInPage is shown to someone with no session.
type signInPage struct {
	// Next is where they were going, and Stale the path of their session that has ended.
	Next, Stale string
	Login, Team bool
	// Link and User are set for a link that waits to be confirmed.
	Link, User string
}

func (c *console) showSignIn(v *visit) error {
	e := signInPage{Next: v.req.URL.RequestURI(), Login: c.Provider.HasClient(), Team: c.Directory != nil}
	if key := v.req.PathValue("key"); key != "" {
		e.Stale = "/c/" + key
		e.Next, v.status = strings.TrimPrefix(e.Next, e.Stale), http.StatusUnauthorized
	}
	if v.req.URL.Path == "/" || v.req.Method != http.MethodGet {
		e.Next = home
	}
	if v.req.Method == http.MethodPost && !strings.HasSuffix(v.req.URL.Path, signOutPath) {
		v.Problem = "That page's session had ended, so nothing was done."
	}
	return v.show("entrance", "Sign in", e)
}

// showLink has a team's user confirm, since a chat program may fetch the link first, and since it may be someone else's.
func (c *console) showLink(v *visit) error {
	if c.Directory == nil {
		return c.useLink(v)
	}
	link, err := c.tickets.get(v.ctx, linkTicket, v.field("link"))
	if err != nil {
		return badLink(v, err)
	}
	return v.show("entrance", "Sign in", signInPage{Link: v.field("link"), User: link.user})
}

func (c *console) useLink(v *visit) error {
	link, err := c.tickets.take(v.ctx, linkTicket, v.field("link"))
	if err != nil {
		return badLink(v, err)
	}
	return c.beginSession(v, link, home)
}

func badLink(v *visit, err error) error {
	if !errors.Is(err, errNoTicket) {
		return err
	}
	v.status = http.StatusUnauthorized
	return fmt.Errorf("this link does not work: %w; toolgate console, or a team's admin, makes another", err)
}

// beginSession is given the user and, as the subject, the project that they came from.
func (c *console) beginSession(v *visit, session ticket, next string) error {
	if _, err := c.account(v.ctx, session.user); err != nil {
		v.status = http.StatusForbidden
		return err
	}
	key, secret := strings.ToLower(rand.Text()), rand.Text()
	if err := c.tickets.put(v.ctx, sessionTicket, key+" "+secret, session); err != nil {
		return err
	}
	v.Base = "/c/" + key
	c.setCookie(v, sessionCookie, secret, v.Base+"/", 0) // a session cookie, which ends with the browser
	return v.redirect(next)
}

func (c *console) setCookie(v *visit, name, value, path string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: path, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(c.URL, "https:"),
	})
}

// account reads a user's rights anew for each request, so that a change holds at once.
func (c *console) account(ctx context.Context, name string) (*tool.Account, error) {
	if c.Directory == nil {
		return &tool.Account{Name: name}, nil
	}
	user, err := c.Directory.User(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := user.CheckAccess(); err != nil {
		return nil, err
	}
	return &tool.Account{Name: user.Name, Groups: user.Groups(), Admin: user.IsAdmin()}, nil
}

func sessionSecret(v *visit) string { return v.req.PathValue("key") + " " + v.cookie(sessionCookie) }

func (c *console) inSession(serve page) page {
	return func(v *visit) error {
		session, err := c.tickets.get(v.ctx, sessionTicket, sessionSecret(v))
		if err == nil {
			v.Person, err = c.account(v.ctx, session.user)
		}
		switch {
		case errors.Is(err, errNoTicket), errors.Is(err, team.ErrNoAccess):
			return c.showSignIn(v)
		case err != nil:
			c.Log.Error("a console session could not be checked", "error", err)
			v.status = http.StatusServiceUnavailable
			return errors.New("your session could not be checked; try again")
		}
		v.Base = "/c/" + v.req.PathValue("key")
		v.firstProject = cmp.Or(session.subject, c.Workspace)
		if err := errors.Join(c.loadNotice(v), c.loadWaiting(v)); err != nil {
			return err
		}
		isTab := slices.ContainsFunc(v.Tabs(), func(t tab) bool { return t.Page == v.Section() })
		if isTab {
			v.Back = "/" + v.Section()
		}
		return serve(v)
	}
}

func (c *console) signOut(v *visit) error {
	_, err := c.tickets.take(v.ctx, sessionTicket, sessionSecret(v))
	if err != nil && !errors.Is(err, errNoTicket) {
		return err
	}
	_ = c.Approvals.StopWatching(v.ctx, watcherID(v)) // it lapses by itself
	c.setCookie(v, sessionCookie, "", v.Base+"/", -time.Second)
	return v.redirect(home)
}

// login derives all of an OIDC login from the secret in the browser's cookie, so that the server stores nothing for someone who has not signed in.
func (c *console) login(secret string) team.Login {
	derive := func(purpose string) string { return rawjson.Digest(purpose, secret) }
	return team.Login{RedirectURL: c.URL + "/login/callback", State: derive("state"), Nonce: derive("nonce"), Verifier: derive("verifier")}
}

// loginCookie names a cookie for each login, so that several tabs can be at the provider at once.
func loginCookie(state string) string { return "toolgate_login_" + rawjson.Digest(state)[:12] }

func (c *console) beginLogin(v *visit) error {
	secret := rand.Text()
	login := c.login(secret)
	address, err := c.Provider.LoginURL(v.ctx, login)
	if err != nil {
		v.status = http.StatusBadGateway
		return err
	}
	c.setCookie(v, loginCookie(login.State), url.Values{"secret": {secret}, "next": {v.field("next")}}.Encode(), "/login", LinkLifetime)
	http.Redirect(v.w, v.req, address, http.StatusSeeOther)
	return nil
}

func (c *console) finishLogin(v *visit) error {
	begun, _ := url.ParseQuery(v.cookie(loginCookie(v.field("state"))))
	c.setCookie(v, loginCookie(v.field("state")), "", "/login", -time.Second)
	login := c.login(begun.Get("secret"))
	v.status = http.StatusUnauthorized
	switch {
	case begun.Get("secret") == "" || v.field("state") != login.State:
		return errors.New("this login was not begun in this browser, or took too long; sign in again")
	case v.field("error") != "":
		return fmt.Errorf("the provider refused the login: %.200s %.200s", v.field("error"), v.field("error_description"))
	}
	who, err := c.Provider.FinishLogin(v.ctx, login, v.field("code"))
	if err != nil {
		return err
	}
	user, err := c.Directory.RecordClaims(v.ctx, who)
	if err != nil {
		v.status = http.StatusForbidden
		return err
	}
	// It must stay under the session's path.
	next := begun.Get("next")
	if !strings.HasPrefix(next, "/") || strings.ContainsAny(next, `.\%`) {
		next = home
	}
	return c.beginSession(v, ticket{user: user.Name}, next)
}
