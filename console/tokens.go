package console

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/toolgate/toolgate/team"
)

// maxOwnTokens bounds the tokens that a user can make for themselves.
const maxOwnTokens = 50

// tokenList is a user's tokens, with the forms that make and revoke them.
type tokenList struct {
	User   string
	Tokens []team.Token
	// CreatePath and RevokePath are where the forms post.
	CreatePath, RevokePath string
}

// admin makes changes to access in the visitor's name.
func (c *console) admin(v *visit) team.Admin {
	return team.Admin{Directory: c.Directory, Audit: c.Audit, Name: v.Person.Name, KeepAnAdmin: true}
}

func (c *console) listOwnTokens(v *visit) error {
	tokens, err := c.Directory.Tokens(v.ctx, v.Person.Name)
	if err != nil {
		return err
	}
	page := struct {
		List tokenList
		// LoginCommand connects a client that logs in by itself.
		LoginCommand string
	}{List: tokenList{v.Person.Name, tokens, "/tokens", "/tokens/revoke"}}
	if c.Provider != nil {
		page.LoginCommand = c.connectCommand()
	}
	return v.show("tokens", "Tokens", page)
}

func (c *console) connectCommand() string {
	return "claude mcp add --transport http team " + c.URL + "/mcp"
}

func (c *console) createOwnToken(v *visit) error {
	tokens, err := c.Directory.Tokens(v.ctx, v.Person.Name)
	if err != nil {
		return err
	}
	if len(tokens) >= maxOwnTokens {
		return fmt.Errorf("you have %d tokens, which is the limit; revoke one first", len(tokens))
	}
	return c.createTokenFor(v, v.Person.Name)
}

func (c *console) revokeOwnToken(v *visit) error { return c.revokeTokenOf(v, v.Person.Name) }

func (c *console) createTokenFor(v *visit, user string) error {
	days, err := strconv.ParseUint(v.field("days"), 10, 16)
	if err != nil {
		return errors.New("a token lasts a whole number of days, or with 0 until it is revoked")
	}
	request := team.TokenRequest{User: user, Name: v.field("name"), Lifetime: time.Duration(days) * 24 * time.Hour}
	secret, _, err := c.admin(v).CreateToken(v.ctx, request)
	if err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{
		Text:    "Copy the new token now. After two minutes it cannot be shown again.",
		Secret:  secret,
		Command: c.connectCommand() + ` --header "Authorization: Bearer ` + secret + `"`,
	})
}

func (c *console) revokeTokenOf(v *visit, user string) error {
	token, err := c.Directory.Token(v.ctx, v.field("id"))
	if err != nil && !errors.Is(err, team.ErrUnknown) {
		return err
	}
	if token.User != user {
		return c.finish(v, v.Back, notice{Text: user + " has no such token any more."})
	}
	if err := c.admin(v).RevokeToken(v.ctx, token); err != nil {
		return err
	}
	return c.finish(v, v.Back, notice{Text: "The token " + cmp.Or(token.Name, token.ID) + " is revoked."})
}
