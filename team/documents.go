package team

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	maxDocumentBytes   = 16 << 10
	maxCachedDocuments = 256
	maxDocumentAge     = time.Hour
)

var errNotPublic = errors.New("its host is not public, and not listed in team.oidc.clientDocumentHosts")

// clientDocuments fetches Client ID Metadata Documents: a client's id is the URL of its metadata.
// Anyone can have a URL fetched without logging in, so it must lead to the internet or to a host that the admin lists.
type clientDocuments struct {
	// hosts, unless nil, are the only ones asked.
	hosts []string

	mu    sync.Mutex // guards cache
	cache map[string]cachedDocument
}

type cachedDocument struct {
	client  Client
	expires time.Time
}

func (d *clientDocuments) areAccepted() bool { return d.hosts == nil || len(d.hosts) > 0 }

// get returns the client whose id is an https URL.
func (d *clientDocuments) get(ctx context.Context, id string) (Client, error) {
	d.mu.Lock()
	cached := d.cache[id]
	d.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.client, nil
	}
	client, lifetime, err := d.fetch(ctx, id)
	if err != nil {
		return Client{}, fmt.Errorf("the client's metadata at %.200q cannot be used: %w", id, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.cache == nil || len(d.cache) >= maxCachedDocuments {
		d.cache = map[string]cachedDocument{}
	}
	d.cache[id] = cachedDocument{client, time.Now().Add(lifetime)}
	return client, nil
}

func (d *clientDocuments) fetch(ctx context.Context, id string) (client Client, lifetime time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil || !isDocumentURL(request.URL) || strings.Contains(id, "#") {
		return Client{}, 0, errors.New("its URL must have a path, and no dot segment, user or fragment")
	}
	request.Header.Set("Accept", "application/json")
	transport, err := d.transportFor(request)
	if err != nil {
		return Client{}, 0, err
	}
	response, err := transport.RoundTrip(request) // which follows no redirect
	if errors.Is(err, errNotPublic) {
		return Client{}, 0, errNotPublic
	}
	if err != nil {
		// The cause would tell a stranger about the server's network.
		return Client{}, 0, errors.New("it could not be fetched. On a server that cannot reach the internet, set team.oidc.clientDocumentHosts to []")
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Client{}, 0, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	client, err = readDocument(response.Body, id)
	client.Publisher = request.URL.Host
	return client, cacheLifetime(response.Header), err
}

func isDocumentURL(address *url.URL) bool {
	segments := strings.Split(address.Path, "/")
	hasDots := slices.Contains(segments, ".") || slices.Contains(segments, "..")
	return len(address.Path) > 1 && !hasDots && address.User == nil
}

// transportFor returns a transport for one request, which connects only where that may go.
func (d *clientDocuments) transportFor(request *http.Request) (*http.Transport, error) {
	proxy, err := http.ProxyFromEnvironment(request)
	if err != nil {
		return nil, errors.New("the server's HTTPS_PROXY is not a URL")
	}
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true, MaxResponseHeaderBytes: maxFormBytes}
	switch {
	case slices.ContainsFunc(d.hosts, func(host string) bool { return strings.EqualFold(host, request.URL.Host) }):
	case d.hosts != nil:
		return nil, errors.New("its host is not listed in team.oidc.clientDocumentHosts")
	case proxy == nil:
		transport.DialContext = (&net.Dialer{Control: refusePrivate}).DialContext
	default:
		// The proxy does the connecting. A name that only it can resolve is for it to judge.
		addresses, _ := net.DefaultResolver.LookupNetIP(request.Context(), "ip", request.URL.Hostname())
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return !isPublic(address.Unmap()) }) {
			return nil, errNotPublic
		}
	}
	return transport, nil
}

// refusePrivate judges the very address that is dialled, so a name cannot change its answer in between.
func refusePrivate(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil || !isPublic(to.Addr().Unmap()) {
		return errNotPublic
	}
	return nil
}

func readDocument(body io.Reader, id string) (Client, error) {
	document, err := io.ReadAll(io.LimitReader(body, maxDocumentBytes+1))
	var client Client
	switch {
	case err != nil || len(document) > maxDocumentBytes || json.Unmarshal(document, &client) != nil:
		return Client{}, fmt.Errorf("it must be a JSON object of at most %d KiB", maxDocumentBytes>>10)
	case client.ID != id:
		return Client{}, errors.New("its client_id is not its own URL")
	case client.Name == "" || len(client.RedirectURIs) == 0:
		return Client{}, errors.New("it must have a client_name and redirect_uris")
	}
	return client, nil
}

// cacheLifetime is what is left of a response's max-age. With none, the response is not kept.
func cacheLifetime(header http.Header) time.Duration {
	var maxAge uint64
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		switch name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			maxAge, _ = strconv.ParseUint(value, 10, 32) // what is no number counts as 0
		}
	}
	age, _ := strconv.ParseUint(header.Get("Age"), 10, 32)
	return min(time.Duration(maxAge-min(age, maxAge))*time.Second, maxDocumentAge)
}
