package login

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/toolgate/toolgate/internal/rawjson"
)

const maxMetadataBytes = 1 << 20

// transport carries the requests of one login. The SDK does a whole login in one call, so only its HTTP client can change a step.
type transport struct {
	// serverMetadata and resourceMetadata, if set, are what discovery finds.
	serverMetadata, resourceMetadata []byte
	// refusal is the error with which the browser came back. It takes the place of the
	// request for a token, by when the SDK has checked its state and issuer (RFC 9207).
	refusal error
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.refusal != nil {
		return nil, t.refusal
	}
	if t.serverMetadata == nil || request.Method != http.MethodGet {
		return http.DefaultTransport.RoundTrip(request)
	}
	document := t.resourceMetadata
	if strings.HasPrefix(request.URL.Path, "/.well-known/oauth-authorization-server") {
		document = t.serverMetadata
	}
	return &http.Response{
		StatusCode: http.StatusOK, Request: request,
		Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(bytes.NewReader(document)),
	}, nil
}

// skipDiscovery has the login to a resource go by the authorization server's metadata at address. The SDK validates that as any other.
func (t *transport) skipDiscovery(ctx context.Context, address, resource string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	if !isSecure(parsed) {
		return errors.New("it must start with https://")
	}
	document, err := getDocument(ctx, address)
	if err != nil {
		return err
	}
	if rawjson.Text(document, "issuer") == "" {
		return errors.New(`it must give a JSON object with an "issuer"`)
	}
	t.serverMetadata = document
	issuers := rawjson.Array([][]byte{rawjson.Get(document, "issuer")})
	t.resourceMetadata = rawjson.Object{}.AddText("resource", resource).Add("authorization_servers", issuers).Bytes()
	return nil
}

// getDocument fetches a metadata document, which is valid JSON.
func getDocument(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := directClient().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	document, err := io.ReadAll(io.LimitReader(response.Body, maxMetadataBytes))
	document = bytes.TrimSpace(document)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("it answered with status %d", response.StatusCode)
	case rawjson.Check(document) != nil:
		return nil, errors.New("it must give a JSON object of at most 1 MiB")
	}
	return document, nil
}

func isSecure(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname()) // a name is no loopback address
	return address.Scheme == "https" || ip.IsLoopback() || address.Hostname() == "localhost"
}

// directClient follows no redirect.
func directClient() *http.Client {
	return &http.Client{Timeout: requestTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}
