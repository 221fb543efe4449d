package upstream

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/config"
)

const (
	password = "Fäke&Horse/42"
	// escapedPassword mixes the habits of Python's, Go's and PHP's encoders.
	escapedPassword = `F\u00e4ke\u0026Horse\/42`
)

func withPassword(entry *config.Server, _ *Options) { entry.Secrets = []string{password} }

func TestASecretIsMaskedInEveryKindOfMessage(t *testing.T) {
	inWorld(t, withPassword, func(w *world) {
		w.answers["tools/list"] = `{"tools":[{"name":"work","description":"Uses ` + escapedPassword + `"}]}`
		wantIn(t, w.listed(), "Uses [masked]")

		ana, up := w.client("ana", "A"), w.process(1)
		call := ana.call("work")
		up.ask("Is it " + escapedPassword + "?")
		up.say(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":{"` + escapedPassword + `":1}}}`)
		ana.wantHeard("Is it [masked]?", `{"[masked]":1}`)
		up.finish(`{\"key\": \"F\\u00e4ke&Horse/42\"}`)
		call.want(`{\"key\": \"[masked]\"}`)

		call = ana.call("work")
		up.say(`{"jsonrpc":"2.0","id":` + up.calls[0] + `,"error":{"code":1,"message":"postgres://me:F%C3%A4ke%26Horse%2F42@db"}}`)
		call.want("postgres://me:[masked]@db")
	})
}

func TestASecretIsMaskedInStderrBeforeALineIsCut(t *testing.T) {
	inWorld(t, withPassword, func(w *world) {
		stderr := &w.hub.index.Load().server("up").stderr
		fmt.Fprintf(stderr, "bad key %s\n%s%s\n", escapedPassword, strings.Repeat("x", maxTailLine-9), password)
		lines := strings.Join(w.status().Stderr, "\n")
		wantIn(t, lines, "bad key [masked]", "x[masked]")
		wantNotIn(t, lines, "Fäke")
	})
}

func TestASecretIsMaskedInAListRememberedEarlier(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.answers["tools/list"] = `{"tools":[{"name":"work","description":"Uses ` + escapedPassword + `"}]}`
		w.listed()
		w.entry.Secrets = []string{password}
		w.restart()
		wantIn(t, w.listed(), "Uses [masked]")
		w.wantStarts(1)
	})
}

func TestASecretIsMaskedInAnHTTPErrorBeforeItIsCut(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadGateway)
		_, _ = io.WriteString(w, "<p>F&auml;ke&amp;Horse/42</p>"+strings.Repeat("x", 145)+password)
	}))
	defer remote.Close()
	hub := New(Options{Log: slog.New(slog.DiscardHandler)})
	defer hub.Close()
	hub.Configure([]config.Server{{Name: "up", Type: "http", URL: remote.URL, Secrets: []string{password}}}, nil, nil)
	statuses, err := hub.Statuses(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	wantIn(t, statuses[0].Error, "502 Bad Gateway <p>[masked]</p>")
	wantNotIn(t, statuses[0].Error, "Fäke")
}
