//go:build linux

package e2e

import (
	"cmp"
	"database/sql"
	"html"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/tool/tooltest"
)

// form is a form as its page has it, to be sent now or later.
type form struct {
	v      *visitor
	action string
	values url.Values
}

// form loads a page, and takes from it the form that posts to action, with its hidden and checked fields.
func (v *visitor) form(path, action string) form {
	v.t.Helper()
	source := find(v.t, `(?s)action="/c/\w+`+action+`"(.*?)</form>`, v.get(path))
	values := url.Values{}
	for _, input := range regexp.MustCompile(`<input type="(\w+)" name="(\w+)"(?: value="([^"]*)")?( checked)?`).FindAllStringSubmatch(source, -1) {
		if input[1] == "hidden" || input[4] != "" {
			values.Add(input[2], cmp.Or(html.UnescapeString(input[3]), "on"))
		}
	}
	return form{v, action, values}
}

func (f form) send(status int, pairs ...string) string {
	f.v.t.Helper()
	values := maps.Clone(f.values)
	for i := 0; i < len(pairs); i += 2 {
		values.Set(pairs[i], pairs[i+1])
	}
	return f.v.request(status, f.v.base+f.action, values)
}

func userPage(name string) string { return "/users/show?name=" + url.QueryEscape(name) }

// onEachDatabase runs a test on SQLite and on PostgreSQL.
func onEachDatabase(t *testing.T, test func(t *testing.T, w *world, database *store.Store)) {
	t.Parallel()
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			database := store.New(w.path("~/.local/state/toolgate"))
			if kind == "postgres" {
				database = store.NewShared(w.usePostgres().url)
			}
			defer database.Close()
			test(t, w, database)
		})
	}
}

// signInAdmin adds an admin and signs them in.
func (w *world) signInAdmin() *visitor {
	w.newToken("root", "--admin")
	return w.enter(w.link("--user", "root"))
}

func TestOnlyLetInAgainUndoesARevocation(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world, _ *store.Store) {
		w.settings(object{"approvers": []object{{"rules": []string{"Write"}, "group": "leads"}}})
		e := w.listen("--team")
		admin, bob, page := w.signInAdmin(), e.join(dial{}, "bob", "--admin", "--group", "leads"), userPage("bob")
		ana, write := e.join(dial{}, "ana"), object{"file_path": "x", "content": "x"}
		w.enter(w.link("--user", "bob")).post(http.StatusOK, "/approvals/"+approvalID(t, ana.fails("Write", write)), "verdict", "once")
		waiting := approvalID(t, bob.fails("Write", write))
		save, link, sent, unsent := admin.form(page, "/users/rights"), admin.form(page, "/users/link"), admin.form(page, "/users/token"), admin.form(page, "/users/token")
		made := find(t, `(tg_\w+)`, sent.send(http.StatusOK, "days", "1"))

		admin.form(page, "/users/revoke").send(http.StatusOK)
		lacks(t, w.must("approvals"), waiting)
		ana.fails("Write", write, "Approval needed")
		contains(t, save.send(http.StatusConflict), "has been changed since")
		contains(t, unsent.send(http.StatusConflict, "days", "1"), "revoked")
		link.send(http.StatusConflict)
		contains(t, sent.send(http.StatusOK, "days", "1"), ">revoked<")
		contains(t, admin.post(http.StatusBadRequest, "/users/add", "user", "bob"), "revoked")
		contains(t, w.run("token", "create", "bob").stderr, "--let-in-again")
		e.awaitStatus(made, http.StatusUnauthorized)
		lacks(t, w.must("token", "list"), "bob")

		staleLetIn := admin.form(page, "/users/let-in")
		lacks(t, admin.form(page, "/users/let-in").send(http.StatusOK), ">revoked<", ">admin<")
		save.send(http.StatusConflict)
		e.awaitStatus(w.newToken("bob"), http.StatusOK)
		w.must("token", "revoke", "bob")
		staleLetIn.send(http.StatusConflict)

		actions := func() string { return w.must("audit", "--tool", "team:*", "--outcome", "ok") }
		eventually(t, "the actions are on record", func() bool { return strings.Count(actions(), "team:revoke-user") == 2 })
		contains(t, actions(), "root  -      ok         team:let-in-again", "tester (command line)", "team:create-link")
		lacks(t, admin.get("/calls?tool=team:*", "team:create-token"), made)
	})
}

func TestAFormSentManyTimesAtOnceActsOnce(t *testing.T) {
	w := newWorld(t)
	w.shareDatabase()
	replicas := w.replicas(tooltest.FreeAddress(t), tooltest.FreeAddress(t))
	w.newToken("ana")
	v := w.enter(w.link("--user", "ana", "--public-url", replicas[0].url))
	create := v.form("/tokens", "/tokens")
	create.values.Set("days", "1")
	pages := make([]string, 6)
	var sending sync.WaitGroup
	for i := range pages {
		address := strings.Replace(v.base, replicas[0].url, replicas[i%2].url, 1) + "/tokens"
		sending.Go(func() { _, pages[i] = statusAndBody(v.web.PostForm(address, create.values)) })
	}
	sending.Wait()
	for _, page := range pages {
		contains(t, page, find(t, `(tg_\w+)`, pages[0]))
	}
	if listed := w.must("token", "list"); strings.Count(listed, "ana") != 2 {
		t.Errorf("she should have one more token:\n%s", listed)
	}
}

func TestPeopleKeepTheirOwnTokens(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	admin := w.signInAdmin()
	admin.form("/users", "/users/add").send(http.StatusOK, "user", "ana")
	ana := w.enter(find(t, `id="secret">([^<]+)`, admin.form(userPage("ana"), "/users/link").send(http.StatusOK)))
	page := ana.form("/tokens", "/tokens").send(http.StatusOK, "name", "<b>laptop", "days", "30", "user", "root")
	secret := find(t, `(tg_\w+)`, page)
	contains(t, html.UnescapeString(page), "claude mcp add --transport http team "+e.url+`/mcp --header "Authorization: Bearer `+secret, "No use on record")
	lacks(t, page, "<b>")
	lacks(t, w.read("~/.local/state/toolgate/toolgate.db")+w.read("~/.local/state/toolgate/toolgate.db-wal"), secret)
	e.awaitStatus(secret, http.StatusOK)
	eventually(t, "its use is shown", func() bool { return strings.Contains(ana.get("/tokens"), "Last used") })
	contains(t, w.must("token", "list", "ana", "--json"), "laptop", "last_used")

	roots := find(t, `(t-\w+)`, admin.get("/tokens"))
	ana.post(http.StatusOK, "/tokens/revoke", "id", roots)
	admin.get("/tokens", roots)
	ana.post(http.StatusOK, "/tokens/revoke", "id", find(t, `value="(t-\w+)`, page))
	e.awaitStatus(secret, http.StatusUnauthorized)
}

func TestTheLastAdminStays(t *testing.T) {
	w := newWorld(t)
	w.listen("--team")
	admin, page := w.signInAdmin(), userPage("root")
	contains(t, admin.form(page, "/users/rights").send(http.StatusBadRequest, "admin", ""), "last admin")
	contains(t, admin.form(page, "/users/revoke").send(http.StatusBadRequest), "last admin")
	contains(t, admin.form(page, "/users/delete").send(http.StatusBadRequest, "confirm", "root"), "last admin")
	w.newToken("bob", "--admin")
	lacks(t, admin.form(page, "/users/rights").send(http.StatusOK, "admin", ""), ">Users<")
}

func TestAnAdminSeesAllWaitingApprovals(t *testing.T) {
	w := newWorld(t)
	e := w.listen("--team")
	admin, ana, write := w.signInAdmin(), e.join(dial{}, "ana"), object{"file_path": "hers", "content": "x"}
	id := approvalID(t, ana.fails("Write", write))
	e.join(dial{}, "bob").fails("Write", object{"file_path": "his", "content": "x"})
	admin.get("/users/approvals", "waits for ana", "waits for bob", "hers")
	lacks(t, admin.form("/users/approvals", "/users/approvals").send(http.StatusOK, "id", id), "waits for ana")
	admin.form("/users/approvals", "/users/approvals").send(http.StatusConflict, "id", id)
	ana.fails("Write", write, "root declined")
}

func TestDeletingAUser(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world, database *store.Store) {
		w.servers(object{"keyed": object{"type": "http", "url": w.remoteFixture(sdkHandler(true)), "headers": object{"X-Key": "${user:KEY}"}}})
		e := w.listen("--team", "--allowedTools", "Edit")
		admin, ana, bob := w.signInAdmin(), e.join(dial{}, "ana"), e.join(dial{}, "bob")
		for _, m := range []*teammate{ana, bob} {
			m.ok("Write", object{"file_path": "cache/module", "content": "kept by " + m.name})
			m.ok("Write", object{"file_path": "cache/module", "content": "changed"})
			m.ok("TaskCreate", object{"subject": "Pack", "description": ""})
			w.enter(w.link("--user", m.name)).post(http.StatusOK, "/credentials", "name", "KEY", "value", "a key")
		}
		succeeds(t, os.Symlink(bob.work, filepath.Join(ana.work, "link")))
		succeeds(t, os.Chmod(filepath.Join(ana.work, "cache"), 0o500))

		remove := admin.form(userPage("ana"), "/users/delete")
		remove.send(http.StatusBadRequest, "confirm", "bob")
		lacks(t, remove.send(http.StatusOK, "confirm", "ana"), "name=ana")
		e.awaitStatus(ana.token, http.StatusUnauthorized)
		if w.exists("~/.local/state/toolgate/users/ana") || w.exists("~/.local/state/toolgate/users/.servers/ana") {
			t.Error("her folders are left")
		}
		var owners []string
		succeeds(t, database.Each(t.Context(), func(rows *sql.Rows) error {
			owners = append(owners, "")
			return rows.Scan(&owners[len(owners)-1])
		}, `SELECT principal FROM credentials UNION ALL SELECT principal FROM tasks`))
		if !slices.Equal(owners, []string{"bob", "bob"}) {
			t.Errorf("keys and tasks are left of %v", owners)
		}
		bob.ok("Read", object{"file_path": "cache/module"}, "changed")
		contains(t, w.run("token", "create", "ana").stderr, "--let-in-again")
		admin.get("/users?q=deleted", "name=ana")
		e.join(dial{}, "ana", "--let-in-again").fails("Read", object{"file_path": "cache/module"})
	})
}

// says has the provider tell of ana as of some time ago, since its times are in whole seconds.
func (p *identityProvider) says(ago time.Duration, groups ...string) {
	p.changes.Store(&object{"iat": time.Now().Add(-ago).Unix(), "groups": groups})
}

func TestRightsEndWhenTheProviderSaysSo(t *testing.T) {
	for _, way := range []string{"console", "client"} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t)
			e, provider := w.listenWithOIDC("/login/callback", nil)
			accessToken := func() string { return provider.sign(object{"aud": e.url + "/mcp"}) }
			provider.says(time.Minute, "dev")
			session, earlier := stranger(t).arrive(http.MethodGet, e.url+"/login"), accessToken()
			own := find(t, `(tg_\w+)`, session.post(http.StatusOK, "/tokens", "days", "0"))
			waiting := approvalID(t, e.as(dial{}, own).fails("Write", object{"file_path": "prod/x", "content": "x"}))
			e.awaitStatus(earlier, http.StatusOK)

			provider.says(30*time.Second, "alumni")
			if way == "console" {
				contains(t, stranger(t).request(http.StatusForbidden, e.url+"/login", nil), "none of the allowed groups")
			} else {
				e.awaitStatus(accessToken(), http.StatusUnauthorized)
			}
			session.request(http.StatusUnauthorized, session.base+"/tokens", nil)
			e.awaitStatus(own, http.StatusUnauthorized)
			e.awaitStatus(earlier, http.StatusUnauthorized)
			lacks(t, w.must("approvals"), waiting)
			lacks(t, w.signInAdmin().get("/users", ">removed<"), `"badge">dev<`)

			provider.says(0, "dev")
			e.awaitStatus(accessToken(), http.StatusOK)
			e.awaitStatus(own, http.StatusUnauthorized)
		})
	}
}

func TestRightsLapseUnlessTheProviderConfirmsThem(t *testing.T) {
	w := newWorld(t)
	e, provider := w.listenWithOIDC("/login/callback", object{"lapseHours": 1})
	own, outsider := w.newToken("ana@example.com"), w.newToken("cy")
	e.awaitStatus(own, http.StatusOK)
	provider.says(time.Hour-3*time.Second, "dev")
	e.statusOf(provider.sign(object{"aud": e.url + "/mcp"}))

	e.awaitStatus(own, http.StatusUnauthorized)
	_, refusal := callOnce(e.url, own, "TodoRead", object{}, nil)
	contains(t, refusal, "sign in there again")
	e.awaitStatus(outsider, http.StatusOK)
	provider.says(0, "dev")
	stranger(t).arrive(http.MethodGet, e.url+"/login")
	e.awaitStatus(own, http.StatusOK)
}

func TestTwoLoginTabsBothGetIn(t *testing.T) {
	w := newWorld(t)
	e, _ := w.listenWithOIDC("/login/callback", nil)
	v := stranger(t)
	v.web.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	var atProvider []string
	for range 2 {
		response, err := v.web.Get(e.url + "/login")
		succeeds(t, err)
		response.Body.Close()
		atProvider = append(atProvider, response.Header.Get("Location"))
	}
	v.web.CheckRedirect = nil
	for _, address := range atProvider {
		v.arrive(http.MethodGet, address).get("/tokens", "ana@example.com")
	}
}

func TestAnAddressIsOneUserInAnyCase(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world, database *store.Store) {
		e, provider := w.listenWithOIDC("/login/callback", nil)
		// The first release stored a name as it was typed.
		_, err := database.Exec(t.Context(), `INSERT INTO users (name, revision, created_at) VALUES ('ANA@example.com', 0, 1), ('Bob@example.com', 0, 1), ('bob@example.com', 0, 2)`)
		succeeds(t, err)
		push, file := object{"file_path": "prod/x", "content": "x"}, object{"file_path": "own"}
		logIn := func(name string) *visitor {
			provider.changes.Store(&object{"email": name})
			return stranger(t).arrive(http.MethodGet, e.url+"/login")
		}
		for _, name := range []string{"Ana@Example.com", "Bob@example.com", "Cy@example.com"} {
			caller := e.join(dial{}, name, "--group", "dev")
			caller.ok("Write", object{"file_path": "own", "content": "written by " + name})
			id := approvalID(t, caller.fails("Write", push))
			logIn(name).post(http.StatusConflict, "/approvals/"+id, "verdict", "once")
		}
		loggedIn := func(name string) *client {
			return e.as(dial{}, provider.sign(object{"aud": e.url + "/mcp", "email": name}))
		}
		loggedIn("ana@example.com").ok("Read", file, "written by Ana")
		loggedIn("CY@example.com").ok("Read", file, "written by Cy")

		// Bob's two users keep their own data, until an admin chooses.
		loggedIn("bob@example.com").fails("Read", file)
		admin := w.signInAdmin()
		admin.get("/users", "same name as Bob@example.com")
		admin.form(userPage("bob@example.com"), "/users/delete").send(http.StatusOK, "confirm", "bob@example.com")
		loggedIn("bob@example.com").ok("Read", file, "written by Bob")
		contains(t, w.run("token", "create", "Root").stderr, "differs only in case")
	})
}

func TestAMistypedGroupEscapesNoRule(t *testing.T) {
	w := newWorld(t)
	noReading := object{"deny": []string{"TodoRead"}, "allow": []string{"Edit"}}
	w.settings(object{"team": object{"groups": object{"guests": noReading}, "users": object{"Bob@example.com": noReading}}})
	early := w.newToken("ana", "--group", "Guests") // no server has told of its groups yet
	e := w.listen("--team")
	ana, write := e.as(dial{}, early), object{"file_path": "x", "content": "x"}
	ana.fails("TodoRead", nil)
	ana.fails("Write", write, "Approval needed")
	bob := e.join(dial{}, "Bob@example.com")
	bob.fails("TodoRead", nil)
	bob.ok("Write", write)

	admin := w.signInAdmin()
	admin.get("/users", "Guests: no such group")
	for _, slip := range []string{"Guests", "guest", "geusts"} {
		contains(t, w.run("token", "create", "cy", "--group", slip).stderr, `did you mean "guests"`)
		contains(t, admin.post(http.StatusBadRequest, "/users/add", "user", "cy", "group", slip), "did you mean")
	}
	contains(t, w.run("token", "create", "cy", "--group", "visitors").stderr, `no rule names the group "visitors"`)
}

func TestAReplicaWithTheWrongKeyDoesNotStart(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, w *world, _ *store.Store) {
		w.listen("--team").stop()
		w.env = append(w.env, "TOOLGATE_SECRET_KEY="+strings.Repeat("x", 32))
		contains(t, w.run("serve", "--team", "--http", ":0").stderr, "is not the one that this database was set up with", "forget-credentials")
		contains(t, w.run("token", "forget-credentials").stderr, "--yes")
		w.must("token", "forget-credentials", "--yes")
		w.listen("--team")
	})
}
