package login

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/termtext"
)

const loginTimeout = 10 * time.Minute

// FromTerminal logs in through a browser. show is given the URL to visit. The browser comes
// back to a loopback port or, if it is on another machine, its last address is read from pasted.
func FromTerminal(ctx context.Context, server config.Server, earlier Scopes, show func(url string), pasted io.Reader) (*Grant, error) {
	host, port := "127.0.0.1", 0
	if server.OAuth != nil && server.OAuth.CallbackPort != 0 {
		host, port = "localhost", server.OAuth.CallbackPort // the form in which such clients are registered
	}
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("listening for the browser: %w", err)
	}
	defer listener.Close()
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	redirect := fmt.Sprintf("http://%s:%d/callback", host, listener.Addr().(*net.TCPAddr).Port)
	return Authorize(ctx, server, earlier, redirect, func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
		show(args.URL)
		query, err := awaitReturn(ctx, listener, pasted, StateOf(args.URL))
		if err != nil {
			return nil, err
		}
		return ResultOf(query)
	})
}

// StateOf returns the state parameter of an authorization URL.
func StateOf(address string) string {
	return queryOf(address).Get("state")
}

// ResultOf reads the query with which the browser came back.
func ResultOf(query url.Values) (*auth.AuthorizationResult, error) {
	result := &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}
	if problem := query.Get("error"); problem != "" {
		return nil, &refusal{result: result, reason: termtext.Line(problem+" "+query.Get("error_description"), 300)}
	}
	return result, nil
}

// refusal is an authorization server's error response.
type refusal struct {
	result *auth.AuthorizationResult
	reason string
}

func (r *refusal) Error() string { return "the login was refused: " + r.reason }

func queryOf(address string) url.Values {
	_, query, _ := strings.Cut(strings.TrimSpace(address), "?")
	values, _ := url.ParseQuery(query) // what cannot be read has no state, and is turned down
	return values
}

func awaitReturn(ctx context.Context, listener net.Listener, pasted io.Reader, state string) (url.Values, error) {
	returned := make(chan url.Values, 1)
	offer := func(query url.Values) {
		select {
		case returned <- query:
		default:
		}
	}
	web := &http.Server{ReadHeaderTimeout: requestTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// Any page can send the browser here, and must not be able to end the login by that.
		if req.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that toolgate waits for.", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, "You can close this page and go back to the terminal.\n")
		offer(req.URL.Query())
	})}
	go func() { _ = web.Serve(listener) }() // it ends with Shutdown
	defer func() {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 200*time.Millisecond)
		defer cancel()
		_ = web.Shutdown(closing)
	}()
	go func() {
		lines := bufio.NewScanner(pasted)
		for lines.Scan() {
			if query := queryOf(lines.Text()); len(query) > 0 {
				offer(query)
				return
			}
		}
		_ = lines.Err() // with no input to read, the browser can still come back
	}()
	select {
	case query := <-returned:
		return query, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("the browser did not come back: %w", ctx.Err())
	}
}
