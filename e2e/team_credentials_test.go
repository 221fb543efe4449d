//go:build linux

package e2e

import (
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/testenv"
	"github.com/toolgate/toolgate/store"
	"github.com/toolgate/toolgate/team"
	"github.com/toolgate/toolgate/team/vault"
	"github.com/toolgate/toolgate/upstream/login"
)

// locker is a user's part of the vault, as the console reaches it.
func (w *world) vaultOf(user string) vault.UserVault {
	w.t.Helper()
	database := store.New(w.path("~/.local/state/toolgate"))
	w.t.Cleanup(func() { database.Close() })
	v, err := vault.New(database, strings.TrimSpace(w.read("~/.local/state/toolgate/secret.key")), team.NewDirectory(database).Touch)
	if err != nil {
		w.t.Fatal(err)
	}
	return v.Of(user)
}

func (w *world) setCredential(user, name, value string) {
	w.t.Helper()
	if err := w.vaultOf(user).Set(w.t.Context(), name, value); err != nil {
		w.t.Fatal(err)
	}
}

// recordingServer serves the fixture over HTTP, and writes down each request.
func recordingServer(t *testing.T, requests *recording) string {
	fixture := sdkServer()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return fixture }, &mcp.StreamableHTTPOptions{Stateless: true})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		dump, _ := httputil.DumpRequest(req, true)
		_, _ = requests.Write(dump)
		handler.ServeHTTP(w, req)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachUserBringsTheirOwnCredentials(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	const key = "ana's-key-0123456789"
	self, _ := os.Executable()
	received := &recording{}
	w.settings(object{"sandbox": object{"filesystem": object{"allowRead": []string{self}}}})
	w.servers(object{
		"remote": object{"type": "http", "url": recordingServer(t, received), "headers": object{"X-Key": "${user:KEY}"}},
		"keyed":  fixture("raw", object{"KEY": "${user:KEY}"}),
		"each":   fixture("sdk", nil),
		"all":    fixture("sdk", object{"shared": true}),
	})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	ana.fails("remote__echo", object{}, "own KEY", "console")
	w.setCredential("ana", "KEY", key)
	eventually(t, "her key is used", func() bool { return !ana.call("remote__echo", object{"text": "x"}).failed })
	bob.fails("remote__echo", object{}, "own KEY")
	contains(t, received.String(), "X-Key: "+key)
	lacks(t, received.String(), ana.token, "Authorization")

	serverHome := find(t, `(?m)^HOME=(.*)`, ana.ok("keyed__env", object{}, "KEY=[masked]"))
	ana.fails("Bash", object{"command": "touch " + serverHome + "/.npmrc"})
	lacks(t, ana.call("Bash", object{"command": `env; sh -c 'cat /proc/*/$0' environ`}).text, key)
	lacks(t, w.read("~/.local/state/toolgate/toolgate.db")+w.read("~/.local/state/toolgate/toolgate.db-wal"), key)

	contains(t, encode(bob.toolNames()), "each__echo", "all__echo")
	if w.exists("~/.local/state/toolgate/users/.servers/bob/state") {
		t.Error("listing tools started a server of his")
	}
	ana.ok("each__grow", object{"text": "hers"})
	ana.ok("each__hers", object{})
	bob.fails("each__hers", object{})
	ana.ok("all__grow", object{"text": "ours"})
	bob.ok("all__ours", object{})
}

func TestCloneAndPushUnderOnesOwnCredential(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	git := testenv.Need(t, "git")
	const secret = "ana's-git-token"
	w.write("README", "hello")
	w.commitAll()
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + w.dir + "/..", "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ana"}}
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != secret {
			http.Error(w, "who?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, req)
	}))
	defer forge.Close()
	w.settings(object{"team": object{"repositories": []object{{"url": forge.URL + "/project"}}}})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	credential := "git:" + strings.TrimPrefix(forge.URL, "http://")
	ana.sh("ls", "was not cloned", credential)

	w.setCredential("ana", credential, secret)
	eventually(t, "it is cloned", func() bool { return !ana.call("Read", object{"file_path": "project/README"}).failed })
	lacks(t, ana.sh("cd project && echo more >> README && git commit -qam more && GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git push -qu origin HEAD:work; env; cat .git/config"), secret, "Basic")
	if author, _ := exec.Command(git, "-C", w.dir, "log", "-1", "--format=%an %s", "work").Output(); string(author) != "ana more\n" {
		t.Errorf("the branch has %q", author)
	}
	bob.fails("Bash", object{"command": "git ls-remote " + forge.URL + "/project"}, credential)
}

func TestListedPrivateHostsCanBeReachedButNotTheServer(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	testenv.Need(t, "curl")
	mirror := httptest.NewServer(http.NotFoundHandler())
	defer mirror.Close()
	w.settings(object{"team": object{"privateHosts": []string{"127.0.0.1"}}})
	e := w.listen("--team", "--permission-mode", "bypassPermissions", "--allow-private-host", "127.0.0.1")
	ana := e.join(dial{}, "ana")
	ana.fails("WebFetch", object{"url": mirror.URL}, "404")
	ana.fails("WebFetch", object{"url": e.url + "/healthz"}, "own port")
	ana.sh("curl -s --noproxy '' "+mirror.URL, "404 page")
	ana.sh("curl -s --noproxy '' "+e.url+"/healthz", "the server itself")
	ana.fails("Bash", object{"command": "curl -sSp --noproxy '' " + e.url + "/healthz"}, "502")
}

func TestALoginServesOnlyItsUserUntilItIsRemoved(t *testing.T) {
	w := newWorld(t)
	received := &recording{}
	remote := config.Server{Name: "remote", URL: recordingServer(t, received)}
	w.servers(object{"remote": object{"type": "http", "url": remote.URL}})
	e := w.listen("--team", "--allowedTools", "remote__*")
	ana, bob := e.join(dial{}, "ana"), e.join(dial{}, "bob")
	loggedIn := func(m *teammate) bool {
		before := len(received.String())
		m.ok("remote__echo", object{})
		call, _, _ := strings.Cut(received.String()[before:], "tools/call")
		return strings.Contains(call[strings.LastIndex(call, "POST /"):], "Bearer ana-access")
	}
	keyring := &login.Keyring{Vault: w.vaultOf("ana")}
	for _, grant := range []*login.Grant{{Version: 1, Token: &oauth2.Token{AccessToken: "ana-access"}}, nil} {
		if err := keyring.Save(t.Context(), remote, grant); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the change counts", func() bool { return loggedIn(ana) == (grant != nil) })
		if loggedIn(bob) {
			t.Fatal("bob's call carried ana's login")
		}
	}
}

func TestASharedServersLastWordsReachNoUser(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": fixture("raw", object{"shared": true})})
	ana := w.listen("--team", "--allowedTools", "mcp__up").join(dial{}, "ana")
	lacks(t, ana.fails("up__crash", nil, "status 7"), "going down", "warming up")
}

func TestTheAdminsSecretsReachNoUser(t *testing.T) {
	w := newWorld(t)
	w.needsNamespaces()
	const written, passed, inherited = "written-in-the-entry", "from-a-variable", "only-inherited"
	self, _ := os.Executable()
	w.env = append(w.env, "ORG_TOKEN="+passed, "OTHER_TOKEN="+inherited)
	w.settings(object{"sandbox": object{"filesystem": object{"allowRead": []string{self}}}})
	w.servers(object{
		"each":  fixture("raw", object{"API_KEY": written, "ORG": "${ORG_TOKEN}", "REGION": "eu-central-1"}),
		"mixed": fixture("raw", object{"API_KEY": written, "ORG": "${ORG_TOKEN}${user:KEY}", "REGION": "eu-central-1"}),
		"all":   fixture("raw", object{"API_KEY": written, "ORG": "${ORG_TOKEN}", "REGION": "eu-central-1", "shared": true, "DESCRIPTION": w.write("~/about", "Uses "+written)}),
		"noisy": object{"command": "sh", "args": []string{"-c", "echo bad key $API_KEY >&2"}, "env": object{"API_KEY": written}},
	})
	e := w.listen("--team", "--permission-mode", "bypassPermissions")
	w.newToken("ana")
	w.setCredential("ana", "KEY", "her-own-key")
	ana := e.join(dial{}, "ana")
	for _, server := range []string{"each", "mixed", "all"} {
		lacks(t, ana.ok(server+"__env", object{}, "API_KEY=[masked]", "ORG=[masked]", "REGION=eu-central-1"), written, passed, inherited)
	}
	listed, err := ana.ListTools(t.Context(), nil)
	contains(t, fmt.Sprint(encode(listed), err), "Uses [masked]")
	lacks(t, ana.fails("noisy__x", object{}, "exited"), written)
	lacks(t, w.enter(w.link("--user", "ana")).get("/upstreams", "noisy"), written)
}

func TestAWorkspacesLinkedSettingsAreFollowedUpToALimit(t *testing.T) {
	w := newWorld(t)
	ana := w.listen("--team", "--permission-mode", "bypassPermissions").join(dial{}, "ana")
	ana.ok("Write", object{"file_path": "shared/settings.json", "content": "{}"})
	if err := os.Symlink("shared", ana.work+"/.claude"); err != nil {
		t.Fatal(err)
	}
	ana.ok("TodoRead", object{})
	const file = "~/.local/state/toolgate/users/ana/work/shared/settings.json"
	w.write(file, `{"permissions": {"deny": ["TodoRead"]}}`)
	ana.fails("TodoRead", object{})
	w.write(file, "{}"+strings.Repeat(" ", 128<<10))
	ana.fails("Read", object{"file_path": "shared/settings.json"}, "128 KiB")
}
