package console

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/team"
)

// consentLifetime is how long a person has to log in at the provider after agreeing.
const consentLifetime = 10 * time.Minute

// consent is a person's yes to one login of an MCP client. Their browser holds it, encrypted, while it is at the provider.
// It is not remembered for the next login, since any program on their machine can take a client's id.
type consent struct {
	team.Return
	Expires time.Time `json:"expires"`
}

type consentPage struct {
	*team.Authorization
	// Server is this server's host, Destination that of the redirect URI, and Action where the form posts.
	Server, Destination, Action string
}

// consentCookie names a cookie for each login. The prefix keeps a neighbouring host from setting one, and needs HTTPS.
func (c *console) consentCookie(state string) string {
	name := "toolgate_consent_" + rawjson.Digest(state)[:12]
	if strings.HasPrefix(c.URL, "https:") {
		return "__Host-" + name
	}
	return name
}

func consentPurpose(state string) string { return "consent " + state }

// inClientLogin serves a step of an MCP client's login, which leads away from the console.
func inClientLogin(serve page) page {
	return func(v *visit) error {
		// Browsers hold every redirect after a form to form-action, and the provider may send the person anywhere.
		v.w.Header().Set("Content-Security-Policy", contentPolicyWithoutForms)
		// A client in a web page opens the login in a window, and needs to hear back from it.
		v.w.Header().Del("Cross-Origin-Opener-Policy")
		return serve(v)
	}
}

func (c *console) askConsent(v *visit) error {
	asked, err := c.Provider.ReadAuthorization(v.ctx, v.req.URL.Query())
	if err != nil {
		return err
	}
	destination, err := url.Parse(asked.Return.URI)
	if err != nil {
		return err
	}
	return v.show("consent", "Connect a client", consentPage{asked, v.req.Host, destination.Hostname(), v.req.URL.RequestURI()})
}

// answerConsent takes the consent page's form. The console's check of the origin keeps other sites from sending it.
func (c *console) answerConsent(v *visit) error {
	asked, err := c.Provider.ReadAuthorization(v.ctx, v.req.URL.Query())
	if err != nil {
		return err
	}
	if v.req.PostForm.Get("answer") != "allow" {
		return c.returnToClient(v, asked.Return, url.Values{"error": {"access_denied"}})
	}
	state := rand.Text()
	address, err := c.Provider.AuthorizationURL(v.ctx, asked, state)
	if err != nil {
		v.status = http.StatusBadGateway
		return err
	}
	given := consent{asked.Return, time.Now().Add(consentLifetime)}
	c.setCookie(v, c.consentCookie(state), c.Cipher.Seal(consentPurpose(state), rawjson.Encode(given)), "/", consentLifetime)
	http.Redirect(v.w, v.req, address, http.StatusSeeOther)
	return nil
}

// finishClientLogin passes the provider's answer to the client, only in the browser that agreed to it.
func (c *console) finishClientLogin(v *visit) error {
	state := v.field("state")
	opened, err := c.Cipher.Open(consentPurpose(state), v.cookie(c.consentCookie(state)))
	c.setCookie(v, c.consentCookie(state), "", "/", -time.Second)
	var given consent
	if err != nil || json.Unmarshal(opened, &given) != nil || time.Now().After(given.Expires) {
		return errors.New("this login was not agreed to in this browser, is over, or took too long; start it again in your client")
	}
	return c.returnToClient(v, given.Return, v.req.Form)
}

func (c *console) returnToClient(v *visit, back team.Return, outcome url.Values) error {
	address, err := c.Provider.ReturnURL(back, outcome)
	if err != nil {
		return err
	}
	http.Redirect(v.w, v.req, address, http.StatusSeeOther)
	return nil
}
