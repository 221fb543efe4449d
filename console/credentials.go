package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/team"
)

const (
	connectCallbackPath = "/credentials/callback"
	clientDocumentPath  = "/oauth/client.json"
)

func (c *console) listCredentials(v *visit) error {
	state, err := c.userState(v)
	if err != nil {
		return err
	}
	keys, logins, err := state.Credentials(v.ctx)
	if err != nil {
		return err
	}
	return v.show("credentials", "Credentials", struct{ Keys, Logins []Credential }{keys, logins})
}

func (c *console) setKey(v *visit) error {
	if v.field("value") == "" {
		return errors.New("the key was blank, so nothing was changed; Remove deletes a key")
	}
	return c.changeCredentials(v, v.field("name")+" is saved.", func(state UserState) error {
		return state.SetKey(v.ctx, v.field("name"), v.field("value"))
	})
}

func (c *console) removeKey(v *visit) error {
	return c.changeCredentials(v, v.field("name")+" is removed.", func(state UserState) error {
		return state.SetKey(v.ctx, v.field("name"), "")
	})
}

func (c *console) disconnect(v *visit) error {
	return c.changeCredentials(v, "You are logged out of "+v.field("server")+".", func(state UserState) error {
		return state.LogOut(v.ctx, v.field("server"))
	})
}

func (c *console) changeCredentials(v *visit, done string, change func(UserState) error) error {
	state, err := c.userState(v)
	if err != nil {
		return err
	}
	if err := change(state); err != nil {
		return err
	}
	return c.finish(v, "/credentials"+string(v.ProjectQuery()), notice{Text: done})
}

// connect begins a login to an upstream, which outlives the request, and shows the person where it leads.
func (c *console) connect(v *visit) error {
	state, err := c.userState(v)
	if err != nil {
		return err
	}
	server, user := v.field("server"), v.Person.Name
	destination, ended := make(chan *url.URL, 1), make(chan error, 1)
	go func() { ended <- c.logIn(context.WithoutCancel(v.ctx), state, user, server, destination) }()
	select {
	case address := <-destination:
		return v.show("connect", "Log in to "+server, address)
	case err := <-ended:
		return fmt.Errorf("logging in to %s: %w", server, err)
	}
}

func (c *console) logIn(ctx context.Context, state UserState, user, server string, destination chan<- *url.URL) error {
	ctx, cancel := context.WithTimeout(ctx, connectTicket.lifetime)
	defer cancel()
	var secret string
	err := state.LogIn(ctx, server, c.URL+connectCallbackPath, func(address string) (url.Values, error) {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" {
			return nil, errors.New("its login page is not a web address")
		}
		secret = loginSecret(user, parsed.Query())
		if err := c.tickets.put(ctx, connectTicket, secret, ticket{user, state.Config().Places.Workspace}); err != nil {
			return nil, err
		}
		destination <- parsed
		answer, err := c.tickets.await(ctx, answerTicket, secret)
		if err != nil {
			return nil, err
		}
		return url.ParseQuery(answer.subject)
	})
	outcome := ticket{user: user}
	if err != nil {
		outcome.subject = fmt.Sprintf("logging in to %s: %v", server, err)
	}
	if secret != "" {
		_ = c.tickets.put(ctx, outcomeTicket, secret, outcome) // if this fails, the waiting page times out and says so
	}
	return err
}

// loginSecret binds a login to who began it, so that nobody can have a colleague finish theirs.
func loginSecret(user string, query url.Values) string { return user + " " + query.Get("state") }

func (c *console) finishConnecting(v *visit) error {
	secret := loginSecret(v.Person.Name, v.req.Form)
	begun, err := c.tickets.take(v.ctx, connectTicket, secret)
	if err != nil {
		return fmt.Errorf("this is no login of yours: %w", err)
	}
	if !v.Team {
		v.Project = begun.subject
	}
	if err := c.tickets.put(v.ctx, answerTicket, secret, ticket{v.Person.Name, v.req.Form.Encode()}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(v.ctx, outcomeTicket.lifetime)
	defer cancel()
	outcome, err := c.tickets.await(ctx, outcomeTicket, secret)
	switch {
	case err != nil:
		return fmt.Errorf("the login did not finish; try again: %w", err)
	case outcome.subject != "":
		return errors.New(outcome.subject)
	}
	return v.redirect("/credentials" + string(v.ProjectQuery()))
}

// serveClientDocument describes toolgate to an upstream's authorization server that takes a URL as a client's id.
func (c *console) serveClientDocument(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	client := team.Client{ID: c.URL + clientDocumentPath, Name: "toolgate", RedirectURIs: []string{c.URL + connectCallbackPath}}
	_, _ = w.Write(rawjson.Encode(struct { // it fails only if the caller has gone
		team.Client
		Grants     []string `json:"grant_types"`
		AuthMethod string   `json:"token_endpoint_auth_method"`
	}{client, []string{"authorization_code", "refresh_token"}, "none"}))
}
