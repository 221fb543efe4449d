package sandbox

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"testing"

	"github.com/toolgate/toolgate/tool/tooltest"
)

func listen(t *testing.T, network, address string) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func hello(t *testing.T) *url.URL {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	t.Cleanup(server.Close)
	address, _ := url.Parse(server.URL)
	return address
}

func TestNetworkIsTheHostsUntilDomainsAreListed(t *testing.T) {
	eachKind(t, func(t *testing.T, w *world) {
		dial := `"$SELF" dial tcp ` + listen(t, "tcp", "127.0.0.1:0")
		w.works(dial)
		w.profile.AllowHost = func(string) bool { return false }
		w.fails(dial)
	})
}

func TestProxyAppliesTheDomains(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.needs("curl")
	port := hello(t).Port()
	w.profile.AllowHost = func(host string) bool { return host == "localhost" }
	for _, curl := range []string{"curl -fsS --noproxy '' ", "curl -fsS --noproxy '' --proxytunnel "} {
		w.works(curl+"http://LOCALHOST:"+port, "hello")
		w.fails(curl+"http://127.0.0.1:"+port, "403", "blocked connections to 127.0.0.1", "sandbox.network.allowedDomains")
	}
}

func dialUnix(socket string) string { return `"$SELF" dial unix ` + tooltest.Quote(socket) }

func TestHostSocketsAreHidden(t *testing.T) {
	check := func(t *testing.T, w *world) {
		shut, open := listen(t, "unix", w.outside+"/shut.sock"), listen(t, "unix", w.outside+"/open.sock")
		w.profile.Sockets = []string{open}
		w.fails(dialUnix(shut))
		if w.launcher.level().Kind == Namespaces || landlockVersion() >= landlockSockets {
			w.works(dialUnix(open) + "; " + dialUnix(listen(t, "unix", w.dir+"/own.sock")))
		}
		if landlockVersion() >= landlockScopes {
			w.fails(dialUnix(listen(t, "unix", fmt.Sprint("@toolgate-test-", os.Getpid()))))
		}
		w.profile.AllSockets = true
		w.works(dialUnix(shut))
	}
	eachKind(t, check)
}

func TestSocketsAreMaskedWhereLandlockIsOld(t *testing.T) {
	w := newWorld(t, Namespaces)
	w.works("true")
	w.launcher.inits[initKey{}].masksSockets = true
	// Landlock may refuse the connection too, so the mask is known by its mode.
	host, own := tooltest.Quote(listen(t, "unix", w.outside+"/host.sock")), tooltest.Quote(listen(t, "unix", w.dir+"/own.sock"))
	w.works("test $(stat -c %a " + host + ") = 0 && test $(stat -c %a " + own + ") != 0")
}
