package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/toolgate/toolgate/clients"
)

// diagnoseClient checks what init wrote, then runs doctor as the client would run the server.
// The command comes from init's record, never from a file that a repository could have written.
func (o *options) diagnoseClient(ctx context.Context, client *clients.Client) (r report) {
	again := "run `toolgate init " + client.Name + "`"
	places, err := o.places()
	var record *clients.Record
	if err == nil {
		record, err = client.Record(places)
	}
	if err == nil && record == nil {
		err = errors.New("toolgate is not registered with " + client.Title + " in this project")
	}
	if err != nil {
		r.add(levelFail, "client", err.Error(), again)
		return r
	}
	for _, drift := range record.Drift() {
		r.add(levelFail, "client", drift, again)
	}
	// Settings that do not load are reported below.
	if names, _ := client.MissingVariables(places, record); len(names) > 0 {
		r.add(levelWarn, "client", "its entry does not pass on "+strings.Join(names, ", ")+", which servers refer to", again)
	}
	r.addOKUnlessFound("client", "registered with "+client.Title)
	launch := record.Launch
	if launch.URL != "" {
		r.diagnoseEndpoint(ctx, launch)
		return r
	}
	r.diagnoseClientHook(ctx, client, places, record)
	cmd := exec.CommandContext(ctx, launch.Command, append([]string{"doctor", "--json"}, launch.Args[1:]...)...)
	cmd.Env, cmd.Stderr = client.Environ(launch), os.Stderr
	var found report
	out, err := cmd.Output() // with a fault it exits 1, and still prints its report
	if json.Unmarshal(out, &found) != nil {
		r.add(levelFail, "client", fmt.Sprintf("%s cannot start %s: %v", client.Title, launch.Command, err), again)
	}
	return append(r, found...)
}

func (r *report) diagnoseEndpoint(ctx context.Context, launch clients.Launch) {
	token := os.Getenv(launch.TokenVariable)
	if launch.TokenVariable != "" && token == "" {
		r.add(levelFail, "endpoint", launch.TokenVariable+" is not set", "set it to your token, where the client starts")
		return
	}
	status, err := ping(ctx, launch.URL, token)
	switch {
	case err != nil:
		r.add(levelFail, "endpoint", err.Error(), "check the URL, and that the server runs")
	case status == http.StatusUnauthorized && token != "":
		r.add(levelFail, "endpoint", launch.URL+" refuses the token in "+launch.TokenVariable, "ask its admin for a new one")
	case status == http.StatusForbidden, status == http.StatusNotFound, status >= http.StatusInternalServerError:
		r.add(levelFail, "endpoint", launch.URL+" answers "+http.StatusText(status), "check the URL with its admin")
	default:
		r.add(levelOK, "endpoint", launch.URL+" answers", "")
	}
}

// ping returns the status with which an MCP endpoint answers a request that opens no session.
func ping(ctx context.Context, url, token string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return 0, err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}
