package console

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/toolgate/toolgate/team"
)

const usersPerPage = 100

type usersPage struct {
	Search string
	Users  []*team.User
	// More counts the users that a narrower search would show.
	More   int
	Tokens map[string][]team.Token
	// Secret is a token that was just made, for Owner.
	Secret, Owner string
}

func forAdmins(serve page) page {
	return func(v *visit) error {
		if !v.Person.Admin {
			v.status = http.StatusForbidden
			return errors.New("this page is for admins")
		}
		return serve(v)
	}
}

func (c *console) listUsers(v *visit) error { return c.users(v, usersPage{Search: v.field("q")}) }

func (c *console) users(v *visit, r usersPage) error {
	users, err := c.Directory.Users(v.ctx)
	if err != nil {
		return err
	}
	users = slices.DeleteFunc(users, func(u *team.User) bool {
		return !strings.Contains(strings.ToLower(u.Name), strings.ToLower(r.Search)) && !slices.Contains(u.Groups, r.Search)
	})
	r.Users, r.More = users[:min(len(users), usersPerPage)], max(len(users)-usersPerPage, 0)
	tokens, err := c.Directory.Tokens(v.ctx, "")
	if err != nil {
		return err
	}
	r.Tokens = map[string][]team.Token{}
	for _, token := range tokens {
		r.Tokens[token.User] = append(r.Tokens[token.User], token)
	}
	return v.show("users", "Users", r)
}

func (c *console) changeUser(v *visit) error {
	rights := team.Rights{Groups: []string{}, Admin: new(v.field("admin") != "")}
	for group := range strings.SplitSeq(v.field("groups"), ",") {
		group = strings.TrimSpace(group)
		if group != "" {
			rights.Groups = append(rights.Groups, group)
		}
	}
	if err := c.Directory.SetRights(v.ctx, v.field("user"), rights); err != nil {
		return err
	}
	c.Log.Info("a user was changed in the console", "by", v.Person.Name, "user", v.field("user"), "groups", rights.Groups, "admin", *rights.Admin)
	return v.redirect("/users")
}

func (c *console) createToken(v *visit) error {
	days, err := strconv.ParseUint(v.field("days"), 10, 16)
	if err != nil {
		return errors.New("a token lasts a whole number of days, or with 0 until it is revoked")
	}
	secret, token, err := c.Directory.CreateToken(v.ctx, v.field("user"), team.Rights{}, time.Duration(days)*24*time.Hour)
	if err != nil {
		return err
	}
	c.Log.Info("a token was made in the console", "by", v.Person.Name, "user", token.User, "id", token.ID)
	return c.users(v, usersPage{Secret: secret, Owner: token.User})
}

func (c *console) revoke(v *visit) error {
	if err := c.Directory.Revoke(v.ctx, v.field("what")); err != nil {
		return err
	}
	c.Log.Info("access was revoked in the console", "by", v.Person.Name, "of", v.field("what"))
	return v.redirect("/users")
}
