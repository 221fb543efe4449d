package auth

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
)

func greet(w http.ResponseWriter, _ *http.Request, account *tool.Account) {
	_, _ = io.WriteString(w, account.Name)
}

func serve(handler http.Handler, host, origin, authorization string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, "/mcp", nil)
	req.Host = host
	req.Header.Set("Authorization", authorization)
	if origin != "" {
		req.Header.Set("Origin", origin)
	}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, req)
	return response
}

func TestHostOriginAndToken(t *testing.T) {
	gate := &Gate{Verify: SingleUser("right", &tool.Account{Name: "me"}), Loopback: true, Hosts: []string{"gate.example"}, Origins: []string{"https://app.example"}}
	for _, c := range []struct {
		host, origin, authorization string
		want                        int
	}{
		{"localhost:1", "", "Bearer right", http.StatusOK},
		{"[::1]:1", "http://[::1]:1", "bearer  right", http.StatusOK},
		{"GATE.example", "https://app.example", "Bearer right", http.StatusOK},
		{"rebound.example", "", "Bearer right", http.StatusForbidden},
		{"192.0.2.1:1", "", "Bearer right", http.StatusForbidden},
		{"localhost:1", "http://localhost:2", "Bearer right", http.StatusForbidden},
		{"localhost:1", "null", "Bearer right", http.StatusForbidden},
		{"localhost:1", "", "Bearer wrong", http.StatusUnauthorized},
		{"localhost:1", "", "Basic right", http.StatusUnauthorized},
	} {
		response := serve(gate.Require(greet), c.host, c.origin, c.authorization)
		if served := response.Body.String() == "me"; response.Code != c.want || served != (c.want == http.StatusOK) {
			t.Errorf("%+v: got %d %s", c, response.Code, response.Body)
		}
	}
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	for _, c := range []struct {
		err           error
		authorization string
		want          string
	}{
		{ErrInvalidToken, "", `401 Bearer realm="toolgate", resource_metadata="https://gate.example/m"`},
		{ErrInvalidToken, "Bearer old", `401 Bearer realm="toolgate", error="invalid_token", resource_metadata="https://gate.example/m"`},
		{ErrBusy, "Bearer good", "429 1"},
		{errors.New("the database is down"), "Bearer good", "503 5"},
	} {
		gate := &Gate{MetadataURL: "https://gate.example/m", Verify: func(context.Context, string) (Caller, error) { return Caller{}, c.err }}
		response := serve(gate.Require(greet), "localhost", "", c.authorization)
		if got := fmt.Sprint(response.Code, " ", response.Header().Get("WWW-Authenticate"), response.Header().Get("Retry-After")); got != c.want {
			t.Errorf("%v: got %s", c.err, got)
		}
	}
}

func TestARequestEndsWithItsToken(t *testing.T) {
	valid, revoke := context.WithCancel(t.Context())
	done := false
	gate := &Gate{Verify: func(context.Context, string) (Caller, error) {
		return Caller{Account: &tool.Account{}, Valid: valid, Done: func() { done = true }}, nil
	}}
	serve(gate.Require(func(_ http.ResponseWriter, req *http.Request, _ *tool.Account) {
		revoke()
		<-req.Context().Done()
	}), "localhost", "", "")
	if !done {
		t.Error("the end of the request was not reported")
	}
}

func TestOnlyTheLocalUserAndAdminsPassRequireAdmin(t *testing.T) {
	for account, want := range map[*tool.Account]int{
		{Name: "local"}: http.StatusOK,
		{Name: "admin", Boundary: &fspath.Boundary{}, Admin: true}: http.StatusOK,
		{Name: "user", Boundary: &fspath.Boundary{}}:               http.StatusForbidden,
	} {
		gate := &Gate{Verify: Anyone(account)}
		page := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
		if got := serve(gate.RequireAdmin(page), "localhost", "", "").Code; got != want {
			t.Errorf("%s got %d", account.Name, got)
		}
	}
}

func TestOnlyAListedOriginGetsCORSHeaders(t *testing.T) {
	gate := &Gate{Verify: SingleUser("right", &tool.Account{Name: "me"}), Origins: []string{"https://App.example/"}}
	for _, c := range []struct{ method, origin, want string }{
		{http.MethodOptions, "https://app.example", "204 https://app.example authorization,mcp-param-region"},
		{http.MethodPost, "https://app.example", "401 https://app.example " + exposedHeaders},
		{http.MethodOptions, "https://app.example.org", "403  "},
		{http.MethodOptions, "", "401  "},
	} {
		req := httptest.NewRequest(c.method, "http://localhost/mcp", nil)
		if c.origin != "" {
			req.Header.Set("Origin", c.origin)
		}
		req.Header.Set("Access-Control-Request-Method", http.MethodPost)
		req.Header.Set("Access-Control-Request-Headers", "authorization,mcp-param-region")
		response := httptest.NewRecorder()
		gate.Require(greet).ServeHTTP(response, req)
		cors := func(name string) string { return response.Header().Get("Access-Control-" + name) }
		got := fmt.Sprint(response.Code, " ", cors("Allow-Origin"), " ", cors("Allow-Headers"), cors("Expose-Headers"), cors("Allow-Credentials"))
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
