package console

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/toolgate/toolgate/store"
)

const (
	maxArtifacts = 100
	// framePolicy gives a page an origin of its own and nothing to load. The console's frame-src keeps it from navigating away.
	framePolicy = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; font-src data:; media-src data: blob:; " +
		"form-action 'none'; base-uri 'none'; frame-ancestors 'self'; "
	// No policy stops a script's WebRTC traffic, which is why scripts wait for the reader.
	withScripts = "script-src 'unsafe-inline' 'unsafe-eval'; sandbox allow-scripts"
)

// Artifacts are the pages that the Artifact tool has published.
type Artifacts struct {
	Store *store.Store
}

type artifact struct {
	ID, Path, Title string
	Updated         time.Time
}

// Publish stores a page, in place of the owner's earlier one from the same file, and returns its path in the console.
func (a Artifacts) Publish(ctx context.Context, owner, path, title, page string) (string, error) {
	var id string
	err := a.Store.Tx(ctx, func(tx *sql.Tx) error {
		var others int
		if err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM artifacts WHERE principal = $1 AND path <> $2`, owner, path).Scan(&others); err != nil {
			return err
		}
		if others >= maxArtifacts {
			return fmt.Errorf("the user has %d artifacts, which is the limit; they can delete some in the console", others)
		}
		return tx.QueryRowContext(ctx, `
			INSERT INTO artifacts (id, principal, path, title, html, updated_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (principal, path) DO UPDATE SET title = excluded.title, html = excluded.html, updated_at = excluded.updated_at
			RETURNING id`, strings.ToLower(rand.Text()[:12]), owner, path, title, page, time.Now().UnixMilli()).Scan(&id)
	})
	return "/artifacts/" + id, err
}

// list returns an owner's artifacts, newest first, or only the one with this id.
func (a Artifacts) list(ctx context.Context, owner, id string) (found []artifact, err error) {
	err = a.Store.Each(ctx, func(rows *sql.Rows) error {
		var one artifact
		var updated int64
		err := rows.Scan(&one.ID, &one.Path, &one.Title, &updated)
		one.Updated = time.UnixMilli(updated)
		found = append(found, one)
		return err
	}, `SELECT id, path, title, updated_at FROM artifacts WHERE $1 IN ('', principal) AND $2 IN ('', id) ORDER BY updated_at DESC`, owner, id)
	return found, err
}

func (c *console) listArtifacts(v *visit) error {
	found, err := c.artifacts.list(v.ctx, v.owner(), "")
	if err != nil {
		return err
	}
	return v.show("artifacts", "Artifacts", found)
}

// showArtifact frames the page under a ticket, since a page can read its own address and must not learn the session's.
func (c *console) showArtifact(v *visit) error {
	shown, err := c.findArtifact(v)
	if err != nil {
		return err
	}
	consent, err := c.tickets.get(v.ctx, scriptsTicket, sessionSecret(v)+v.field("scripts"))
	if err != nil && !errors.Is(err, errNoTicket) {
		return err
	}
	framed := struct {
		Artifact artifact
		Ticket   string
		Scripts  bool
	}{shown, rand.Text(), consent.subject == shown.Version()}
	if err := c.tickets.put(v.ctx, frameTicket, framed.Ticket, ticket{v.Person.Name, fmt.Sprint(shown.ID, " ", framed.Scripts)}); err != nil {
		return err
	}
	return v.show("artifact", shown.Title, framed)
}

// runScripts lets those of the version that the reader was shown run, at an address that Back and a reload can return to.
func (c *console) runScripts(v *visit) error {
	shown, err := c.findArtifact(v)
	if err != nil {
		return err
	}
	consent := strings.ToLower(rand.Text()[:10])
	if err := c.tickets.put(v.ctx, scriptsTicket, sessionSecret(v)+consent, ticket{v.Person.Name, v.field("version")}); err != nil {
		return err
	}
	return v.redirect("/artifacts/" + shown.ID + "?scripts=" + consent)
}

func (c *console) findArtifact(v *visit) (artifact, error) {
	found, err := c.artifacts.list(v.ctx, v.owner(), v.req.PathValue("id"))
	if err != nil {
		return artifact{}, err
	}
	if found == nil {
		v.status = http.StatusNotFound
		return artifact{}, errors.New("you have no such artifact")
	}
	return found[0], nil
}

// Version changes whenever the page is published again.
func (a artifact) Version() string { return fmt.Sprint(a.ID, "-", a.Updated.UnixMilli()) }

func (c *console) serveFrame(w http.ResponseWriter, req *http.Request) {
	var page string
	frame, err := c.tickets.take(req.Context(), frameTicket, req.PathValue("ticket"))
	id, scripts, _ := strings.Cut(frame.subject, " ")
	if err == nil {
		err = c.Store.Each(req.Context(), func(rows *sql.Rows) error { return rows.Scan(&page) }, `SELECT html FROM artifacts WHERE id = $1`, id)
	}
	header := w.Header()
	header.Set("Content-Security-Policy", framePolicy+"sandbox")
	if scripts == "true" {
		header.Set("Content-Security-Policy", framePolicy+withScripts)
	}
	if err != nil {
		http.Error(w, "Open this artifact again from the console's list.", http.StatusNotFound)
		return
	}
	header.Set("X-DNS-Prefetch-Control", "off")
	header.Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, page) // it fails only if the browser has gone
}

func (c *console) deleteArtifact(v *visit) error {
	if _, err := c.Store.Exec(v.ctx, `DELETE FROM artifacts WHERE id = $1 AND $2 IN ('', principal)`, v.req.PathValue("id"), v.owner()); err != nil {
		return err
	}
	return v.redirect("/artifacts")
}
