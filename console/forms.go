package console

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/pause"
	"github.com/toolgate/toolgate/internal/rawjson"
)

// Every form that posts must bear a double click, a reload and a stale tab:
//
//   - It includes {{template "once" $}}, and [console.once] does what it asks only one time.
//   - Its handler ends in a redirect, with [console.finish] if there is something to say or a secret to show.
//   - If it changes what its page showed, it sends the version that it showed, and the change fails on any other.

const (
	// pageField is the form field, and pageHeader the header of a refresh, that holds the id of the page as it was loaded.
	pageField  = "page"
	pageHeader = "Toolgate-Page"
	// noticeField is the query parameter that names the notice to show.
	noticeField = "done"
)

// sentForm is the redirect with which a form was answered.
type sentForm struct {
	Location string
	Cookies  []string
}

// once handles a form one time, however often its page sends it with the same values. A repeat, which may reach another
// replica, waits for the first and gets the same redirect. A form that failed or led to no redirect is handled anew.
func (c *console) once(serve page) page {
	return func(v *visit) error {
		waiting := v.ctx
		// At a second click the browser hangs up on the first request, which must not stop halfway.
		v.ctx = context.WithoutCancel(v.ctx)
		if v.field(pageField) == "" {
			return serve(v)
		}
		secret := rawjson.Digest(sessionSecret(v), v.req.URL.Path, v.req.PostForm.Encode())
		earlier, err := c.claimForm(waiting, secret)
		if err != nil {
			return err
		}
		if earlier != nil {
			v.w.Header()["Set-Cookie"] = earlier.Cookies
			http.Redirect(v.w, v.req, earlier.Location, http.StatusSeeOther)
			return nil
		}
		err = serve(v)
		if err := c.releaseForm(v, secret); err != nil {
			c.Log.Warn("a console form was handled, but a repeat of it would be handled again", "error", err)
		}
		return err
	}
}

// claimForm returns the response to an earlier sending of a form, or nil if the caller is to handle it.
func (c *console) claimForm(ctx context.Context, secret string) (*sentForm, error) {
	for {
		claimed, err := c.tickets.putNew(context.WithoutCancel(ctx), runningFormTicket, secret, ticket{})
		if claimed || err != nil {
			return nil, err
		}
		earlier, err := c.tickets.get(ctx, sentFormTicket, secret)
		if err != nil && !errors.Is(err, errNoTicket) {
			return nil, err
		}
		if earlier.subject != "" {
			var sent sentForm
			return &sent, json.Unmarshal([]byte(earlier.subject), &sent)
		}
		if err := pause.For(ctx, 50*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// releaseForm stores a form's redirect for its repeats, or with none lets the form be handled again.
func (c *console) releaseForm(v *visit, secret string) error {
	sent := sentForm{v.w.Header().Get("Location"), v.w.Header().Values("Set-Cookie")}
	if sent.Location == "" {
		_, err := c.tickets.take(v.ctx, runningFormTicket, secret)
		return err
	}
	kind := sentFormTicket
	if sent.Cookies != nil {
		kind = runningFormTicket // a session is handed out again for a double click, but not hours later
	}
	return c.tickets.put(v.ctx, kind, secret, ticket{subject: string(rawjson.Encode(sent))})
}

// notice says what a form has done.
type notice struct {
	Text string
	// Secret is a token or a link that was just made, and Command connects a client with it.
	Secret, Command string
}

// finish ends a form with a redirect to a page that shows the notice. Only this session can read it, and only for a short time.
func (c *console) finish(v *visit, path string, done notice) error {
	id := strings.ToLower(rand.Text()[:10])
	value := ticket{v.Person.Name, string(rawjson.Encode(done))}
	if err := c.tickets.put(v.ctx, noticeTicket, sessionSecret(v)+id, value); err != nil {
		return err
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	return v.redirect(path + separator + noticeField + "=" + id)
}

// loadNotice puts on the page the notice that its address names, unless that has expired.
func (c *console) loadNotice(v *visit) error {
	id := v.field(noticeField)
	if id == "" {
		return nil
	}
	stored, err := c.tickets.get(v.ctx, noticeTicket, sessionSecret(v)+id)
	if errors.Is(err, errNoTicket) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(stored.subject), &v.Notice)
}
