package relay

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/toolgate/toolgate/tool/effect"
)

const (
	// remoteEnd parts a remote's URL from what git adds to it.
	remoteEnd = "/.relay"
	// repositoryHeader names the git folder that a request comes from.
	repositoryHeader = "Toolgate-Repository"

	advertisement = "info/refs"
	uploadPack    = "git-upload-pack"
	receivePack   = "git-receive-pack"
)

// gitRequest is one of git's requests over HTTP.
type gitRequest struct {
	*http.Request
	to remote
	// file is what is asked of the repository. given is its URL as git has it, which may hold a password.
	file  string
	given *url.URL
}

func parseGitRequest(req *http.Request, rest string) (*gitRequest, error) {
	end := strings.LastIndex(rest, remoteEnd+"/")
	if end < 0 {
		return nil, errors.New("only git's requests are relayed")
	}
	r := &gitRequest{Request: req, file: rest[end+len(remoteEnd)+1:]}
	text := strings.Replace(rest[:end], "/", "://", 1)
	var err error
	r.to, err = parseRemote(text)
	if err != nil {
		return nil, err
	}
	r.given, _ = url.Parse(text) // as parseRemote has
	isService := req.Method == http.MethodPost && (r.file == uploadPack || r.file == receivePack)
	isObject := strings.HasPrefix(r.file, "objects/") && r.file == path.Clean(r.file) && !strings.Contains(r.file, "%")
	isFile := req.Method == http.MethodGet && (r.file == advertisement || r.file == "HEAD" || isObject)
	if r.to.scheme == "ssh" || !isService && !isFile {
		return nil, errors.New("only git's requests are relayed")
	}
	return r, nil
}

// service is the one whose advertisement the request asks for, or "".
func (r *gitRequest) service() string {
	name := r.URL.Query().Get("service")
	if name != uploadPack && name != receivePack {
		return ""
	}
	return name
}

func (r *gitRequest) isPush() bool { return r.file == receivePack || r.service() == receivePack }

// serveGit passes on a request of git's, and nothing else that a login might be good for.
func (s *Session) serveGit(w http.ResponseWriter, req *http.Request, rest string) error {
	r, err := parseGitRequest(req, rest)
	if err != nil {
		return err
	}
	err = s.carry(w, r)
	rejected, isRejected := errors.AsType[*rejection](err)
	switch {
	case isRejected:
		rejected.overHTTP(w, r.Body)
	case err != nil && r.file == advertisement && r.service() != "":
		refuseAdvertisement(w, r.service(), err)
	default:
		return err
	}
	return nil
}

// carry has a request judged and sends it on. It has written no response if it returns an error.
func (s *Session) carry(w http.ResponseWriter, r *gitRequest) error {
	if !s.isOwn(r.to) && s.goesByItself(r) {
		http.Redirect(w, r.Request, r.given.JoinPath(r.file).String()+"?"+r.URL.RawQuery, http.StatusTemporaryRedirect)
		return nil
	}
	if err := s.mayRead(r.to, r.service()); err != nil {
		return err
	}
	if r.file == receivePack {
		if err := s.judgePushOverHTTP(r); err != nil {
			return err
		}
	}
	response, err := s.sendWithLogin(r)
	if err != nil {
		return fmt.Errorf("%s: %w", r.to.host, err)
	}
	defer response.Body.Close()
	if moved, err := response.Location(); err == nil {
		// The new place is judged in its turn.
		rest := strings.TrimSuffix(moved.Host+moved.EscapedPath(), "/"+r.file)
		response.Header.Set("Location", fmt.Sprintf("/%s/%s/%s%s/%s?%s", s.token, moved.Scheme, rest, remoteEnd, r.file, moved.RawQuery))
	}
	passBack(w, response)
	return nil
}

// goesByItself reports whether git should reach another repository as any program would, since the relay has nothing to add.
func (s *Session) goesByItself(r *gitRequest) bool {
	reach := r.to.reach()
	isOwnServer := effect.IsLocalService(reach.Name) && s.sandbox.Serves(r.to.portNumber())
	switch {
	case s.person == nil, isOwnServer:
		return true
	case r.file != advertisement, s.caller.Guard.Check(reach) != nil, r.isPush() && s.sandbox.IsClosed:
		return false
	}
	route, err := s.routeTo(r.Context(), r.to)
	if err != nil || route.header.Get("Authorization") != "" {
		return false
	}
	response, err := route.send(r)
	if err != nil {
		return true // git says better what is wrong
	}
	response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		return true
	}
	_, err = s.logIn(r.Context(), r.to, route)
	return err != nil
}

func (s *Session) routeTo(ctx context.Context, to remote) (*route, error) {
	if known, ok := s.routes.Load(to.url()); ok {
		return known.(*route), nil
	}
	found, err := s.logins.route(ctx, to)
	if err == nil {
		s.routes.Store(to.url(), found)
	}
	return found, err
}

var errNoLogin = errors.New("there is no login for it")

// logIn returns the route with the login that a remote has asked for, and keeps it for later requests.
func (s *Session) logIn(ctx context.Context, to remote, plain *route) (*route, error) {
	authorization, err := s.logins.authorization(ctx, to)
	if err != nil || authorization == "" {
		return nil, cmp.Or(err, errNoLogin)
	}
	next := &route{transport: plain.transport, header: plain.header.Clone()}
	next.header.Set("Authorization", authorization)
	s.routes.Store(to.url(), next)
	return next, nil
}

// sendWithLogin adds one once the remote has asked for it, as git does. That is at the first request, which has no body.
func (s *Session) sendWithLogin(r *gitRequest) (*http.Response, error) {
	route, err := s.routeTo(r.Context(), r.to)
	if err != nil {
		return nil, err
	}
	response, err := route.send(r)
	if err != nil || response.StatusCode != http.StatusUnauthorized || r.Method != http.MethodGet {
		return response, err
	}
	route, err = s.logIn(r.Context(), r.to, route)
	if errors.Is(err, errNoLogin) {
		return response, nil // the command may have one of its own
	}
	response.Body.Close()
	if err != nil {
		return nil, err
	}
	response, err = route.send(r)
	if err == nil && response.StatusCode == http.StatusUnauthorized {
		response.Body.Close()
		return nil, errors.New("it turned down the user's login")
	}
	return response, err
}

func (route *route) send(r *gitRequest) (*http.Response, error) {
	to := r.to
	to.user = ""
	out, err := http.NewRequestWithContext(r.Context(), r.Method, to.url()+"/"+r.file, nil)
	if err != nil {
		return nil, err
	}
	if r.Method == http.MethodPost {
		out.Body, out.ContentLength = r.Body, r.ContentLength
	}
	if r.service() != "" {
		out.URL.RawQuery = "service=" + r.service()
	}
	copyHeaders(out.Header, r.Header, "Accept", "Accept-Encoding", "Authorization", "Content-Type", "Content-Encoding", "Git-Protocol", "User-Agent")
	if password, ok := r.given.User.Password(); ok || r.given.User != nil && out.Header.Get("Authorization") == "" {
		out.Header.Set("Authorization", basic(r.given.User.Username(), password))
	}
	maps.Copy(out.Header, route.header)
	return route.transport.RoundTrip(out)
}

func copyHeaders(to, from http.Header, names ...string) {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
}

// passBack sends a response on as it arrives, less any cookie, which may be a login.
func passBack(w http.ResponseWriter, response *http.Response) {
	maps.Copy(w.Header(), response.Header)
	w.Header().Del("Set-Cookie")
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(flushing{w}, response.Body); err != nil {
		panic(http.ErrAbortHandler) // so that a part does not pass for the whole
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	return n, cmp.Or(err, http.NewResponseController(f.w).Flush())
}

func (s *Session) judgePushOverHTTP(r *gitRequest) error {
	if r.Header.Get("Content-Encoding") != "" {
		return errors.New("a compressed push cannot be judged")
	}
	route, err := s.routeTo(r.Context(), r.to)
	if err != nil {
		return err
	}
	commands, err := s.judgePush(r.Context(), push{
		to: r.to, dir: r.Header.Get(repositoryHeader), usesLogin: len(route.header) > 0,
		advertise: func(ctx context.Context, read func(io.Reader)) {
			ask := (&http.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: "service=" + uploadPack}, Header: http.Header{}}).WithContext(ctx)
			copyHeaders(ask.Header, r.Header, "Authorization", "User-Agent")
			if response, err := route.send(&gitRequest{Request: ask, to: r.to, file: advertisement, given: r.given}); err == nil {
				defer response.Body.Close()
				read(response.Body)
			}
		},
	}, r.Body)
	r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(commands), r.Body))
	return err
}
