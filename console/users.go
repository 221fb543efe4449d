package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/team"
)

const usersPerPage = 100

// userView is a user as an admin sees them.
type userView struct {
	*team.User
	Tokens []team.Token
	// Namesakes are the users whose names differ only in case.
	Namesakes []string
	// Known are the groups that the settings name.
	Known []string
}

// Unknown lists the user's groups that no rule names.
func (u userView) Unknown() []string { return u.UnknownGroups(u.Known) }

// Choices are the groups that the user's form offers.
func (u userView) Choices() []string { return slices.Concat(u.Known, u.Unknown()) }

// LastUsed is the latest use of any of the user's tokens.
func (u userView) LastUsed() (last time.Time) {
	for _, token := range u.Tokens {
		if token.LastUsed.After(last) {
			last = token.LastUsed
		}
	}
	return last
}

// TokenList is the user's tokens, with an admin's forms.
func (u userView) TokenList() tokenList {
	return tokenList{u.Name, u.Tokens, "/users/token", "/users/token/revoke"}
}

type usersPage struct {
	Search string
	Users  []userView
	// More counts the users that a narrower search would show.
	More int
	// New fills the form that adds a user.
	New userView
}

func userPath(name string) string { return "/users/show?name=" + url.QueryEscape(name) }

func forAdmins(serve page) page {
	return func(v *visit) error {
		if !v.Person.Admin {
			v.status = http.StatusForbidden
			return errors.New("this page is for admins")
		}
		return serve(v)
	}
}

// forUser serves an admin's form on a user's page. version is the user's as the page showed them.
func (c *console) forUser(serve func(v *visit, user string, version int64) error) page {
	return forAdmins(func(v *visit) error {
		user := v.field("user")
		v.Back = userPath(user)
		version, err := strconv.ParseUint(cmp.Or(v.field("version"), "0"), 10, 63)
		if err != nil {
			return errors.New("the form's version is not a number; load the page again")
		}
		err = serve(v, user, int64(version))
		if errors.Is(err, team.ErrOutdated) || errors.Is(err, team.ErrNoAccess) {
			v.status = http.StatusConflict
		}
		return err
	})
}

// userViews describes everyone, and lists the groups that the settings name.
func (c *console) userViews(ctx context.Context) (views []userView, known []string, err error) {
	users, err := c.Directory.Users(ctx)
	if err != nil {
		return nil, nil, err
	}
	tokens, err := c.Directory.Tokens(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	known, err = c.Directory.KnownGroups(ctx)
	if err != nil {
		return nil, nil, err
	}
	tokensOf := map[string][]team.Token{}
	for _, token := range tokens {
		tokensOf[token.User] = append(tokensOf[token.User], token)
	}
	namesakes := team.Namesakes(users)
	for _, user := range users {
		views = append(views, userView{user, tokensOf[user.Name], namesakes[user.Name], known})
	}
	return views, known, nil
}

func (c *console) listUsers(v *visit) error {
	users, known, err := c.userViews(v.ctx)
	if err != nil {
		return err
	}
	search := v.field("q")
	users = slices.DeleteFunc(users, func(u userView) bool { return !u.matches(search) })
	shown := min(len(users), usersPerPage)
	return v.show("users", "Users", usersPage{search, users[:shown], len(users) - shown, userView{User: &team.User{}, Known: known}})
}

// matches looks for a part of the name, a group or the status. Only a search shows a deleted user.
func (u userView) matches(search string) bool {
	if search == "" {
		return u.Status != team.Deleted
	}
	isSearched := func(word string) bool { return strings.EqualFold(word, search) }
	inName := strings.Contains(strings.ToLower(u.Name), strings.ToLower(search))
	return inName || isSearched(string(u.Status)) || slices.ContainsFunc(u.Groups(), isSearched)
}

func (c *console) showUser(v *visit) error {
	user, err := c.Directory.Find(v.ctx, v.field("name"))
	if errors.Is(err, team.ErrUnknown) {
		v.status = http.StatusNotFound
		return errors.New("there is no such user")
	}
	if err != nil {
		return err
	}
	users, _, err := c.userViews(v.ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(users, func(u userView) bool { return u.Name == user.Name })
	return v.show("user", user.Name, users[at])
}

// rightsIn reads the checkboxes of a user's form.
func rightsIn(v *visit) team.RightsChange {
	return team.RightsChange{Groups: append([]string{}, v.req.Form["group"]...), Admin: new(v.field("admin") != "")}
}

func (c *console) addUser(v *visit) error {
	user := v.field("user")
	if err := c.admin(v).AddUser(v.ctx, user, rightsIn(v)); err != nil {
		return err
	}
	return c.finish(v, userPath(user), notice{Text: "The user is added. Give them a sign-in link, and they can make their own tokens."})
}

func (c *console) setRights(v *visit, user string, version int64) error {
	rights := rightsIn(v)
	if err := c.admin(v).SetRights(v.ctx, user, version, rights); err != nil {
		return err
	}
	c.Changed(user)
	if user == v.Person.Name && !*rights.Admin {
		return c.finish(v, home, notice{Text: "Saved."}) // this page may now be closed to them
	}
	return c.finish(v, v.Back, notice{Text: "Saved."})
}

func (c *console) createToken(v *visit, user string, _ int64) error { return c.createTokenFor(v, user) }

func (c *console) revokeToken(v *visit, user string, _ int64) error { return c.revokeTokenOf(v, user) }

func (c *console) createLink(v *visit, user string, _ int64) error {
	var link string
	err := c.admin(v).Record("create-link", team.Details{User: user}, func() (err error) {
		if _, err := c.account(v.ctx, user); err != nil {
			return err
		}
		link, err = NewLink(v.ctx, c.Store, Site{URL: c.URL, Scope: c.Scope}, user)
		return err
	})
	if err != nil {
		return err
	}
	text := fmt.Sprintf("This link signs in whoever opens it as %s. It works once, within %.0f minutes.", user, LinkLifetime.Minutes())
	return c.finish(v, v.Back, notice{Text: text, Secret: link})
}

// revokeUser goes ahead whatever has changed since the page was loaded.
func (c *console) revokeUser(v *visit, user string, _ int64) error {
	if err := c.admin(v).RevokeUser(v.ctx, user); err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{Text: "All access of " + user + " is revoked."})
}

func (c *console) letInAgain(v *visit, user string, version int64) error {
	if err := c.admin(v).LetInAgain(v.ctx, user, version); err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{Text: user + " has access again, and is no admin."})
}

func (c *console) deleteUser(v *visit, user string, version int64) error {
	if v.field("confirm") != user {
		return fmt.Errorf("nothing was deleted: type %s to confirm", user)
	}
	if err := c.admin(v).DeleteUser(v.ctx, user, version, c.RemoveFiles); err != nil {
		return err
	}
	return c.finish(v, "/users", notice{Text: user + " is deleted, with their keys and workspace."})
}
