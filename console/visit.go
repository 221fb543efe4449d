package console

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/gateway/approval"

	"github.com/toolgate/toolgate/internal/termtext"
	"github.com/toolgate/toolgate/tool"
)

//go:embed pages static
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"safe": termtext.Safe, "line": termtext.Line, "join": strings.Join, "has": slices.Contains[[]string],
		"indent": indent, "took": took, "timeLeft": timeLeft, "count": count, "base": filepath.Base, "clientName": clientName,
		"unquote":     func(text string) string { return strings.Trim(text, "`") },
		"secondsLeft": func(until time.Time) int { return int(time.Until(until).Seconds()) },
		"utc":         func(t time.Time) time.Time { return t.UTC() },
	}).ParseFS(files, "pages/*.html"))
})

// visit is one request. Its exported fields are what every page can show.
type visit struct {
	ctx    context.Context
	w      http.ResponseWriter
	req    *http.Request
	status int

	// Person and Base, the session's path, are set once someone has signed in.
	Person *tool.Account
	Base   string
	Team   bool
	// Page is the template's name, and Data its own content.
	Page, Title string
	Data        any
	// Problem says why what was just asked for did not happen.
	Problem string
	// Back is the page to which a problem leads back, and Notice what the last form has done.
	Back   string
	Notice *notice
	// PageID tells this loading of the page from every other. A refresh of its live part keeps it.
	PageID string
	// Waiting are the approvals that the person can answer or has caused, oldest first.
	Waiting []*approval.Approval
	// Project is the one that the page is about, Projects those that it could be, and Findings what is amiss in its settings.
	Project  string
	Projects []string
	Findings Findings
	// firstProject is the one from which the person came.
	firstProject string
}

// tab is an entry of the navigation.
type tab struct{ Page, Title string }

// OfProject reports whether the page is about one project.
func (t tab) OfProject() bool {
	return t.Page == "upstreams" || t.Page == "rules" || t.Page == "credentials"
}

// Tabs lists the pages that the visitor can open.
func (v *visit) Tabs() []tab {
	tabs := []tab{{"conversations", "Conversations"}, {"approvals", "Approvals"}, {"calls", "Calls"}, {"upstreams", "Upstreams"}, {"rules", "Rules"}, {"credentials", "Credentials"}, {"artifacts", "Artifacts"}}
	if v.Team {
		tabs = append(tabs, tab{"tokens", "Tokens"})
	}
	if v.Person.Admin {
		tabs = append(tabs, tab{"users", "Users"})
	}
	return tabs
}

// Section is the first part of the page's path, by which the navigation marks where the visitor is.
func (v *visit) Section() string {
	section, _, _ := strings.Cut(strings.TrimPrefix(v.req.URL.Path, v.Base+"/"), "/")
	return section
}

// With is the visit with other data, for a template that several pages share.
func (v *visit) With(data any) *visit {
	part := *v
	part.Data = data
	return &part
}

// handle serves a page, and shows its error. It checks no session.
func (c *console) handle(serve page) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		v := &visit{ctx: req.Context(), w: w, req: req, Team: c.Directory != nil, Back: home, PageID: cmp.Or(req.Header.Get(pageHeader), rand.Text())}
		err := req.ParseForm()
		if err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		v.setProblem(err)
		if err := v.show("problem", "That did not work", nil); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

// setProblem puts an error at the top of the page that is shown next.
func (v *visit) setProblem(err error) {
	v.status, v.Problem = cmp.Or(v.status, http.StatusBadRequest), err.Error()
}

func (v *visit) show(name, title string, data any) error {
	v.Page, v.Title, v.Data = name, title, data
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, v); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(cmp.Or(v.status, http.StatusOK))
	_, _ = page.WriteTo(v.w) // it fails only if the browser has gone
	return nil
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.w, v.req, v.Base+path, http.StatusSeeOther)
	return nil
}

func (v *visit) field(name string) string { return strings.TrimSpace(v.req.Form.Get(name)) }

func (v *visit) cookie(name string) string {
	if cookie, err := v.req.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// owner is whose things the visitor sees. For a single user it is "", everyone's, since clients may start toolgate under several names.
func (v *visit) owner() string {
	if !v.Team {
		return ""
	}
	return v.Person.Name
}

func indent(input json.RawMessage) string {
	var text bytes.Buffer
	_ = json.Indent(&text, input, "", "  ") // it came out of a decoder
	return termtext.Safe(text.String())
}

func took(milliseconds float64) string {
	if milliseconds < 1000 {
		return fmt.Sprintf("%.0f ms", max(milliseconds, 1))
	}
	return time.Duration(milliseconds * float64(time.Millisecond)).Round(100 * time.Millisecond).String()
}

func timeLeft(until time.Time) string {
	left := max(time.Until(until), 0)
	if left < time.Minute {
		return fmt.Sprintf("%d s left", int(left.Seconds()))
	}
	return fmt.Sprintf("%d min left", int(left.Minutes()))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func clientName(client string) string { return termtext.Line(cmp.Or(client, "Unnamed client"), 64) }
