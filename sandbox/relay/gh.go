package relay

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolgate/toolgate/tool/effect"
)

// maxPosted bounds a request, which is held in memory while it is judged. A release's files can be large.
const maxPosted = 256 << 20

// ghRequest is one of gh's, read whole.
type ghRequest struct {
	*http.Request
	body []byte
	// forge is the host that people know, such as github.com, and path is that of the request below the API's root.
	forge, path string
}

func (s *Session) serveGH(w http.ResponseWriter, req *http.Request) {
	if err := s.relayGH(w, req); err != nil {
		// gh shows the message of an error that is shaped like GitHub's.
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(map[string]string{"message": err.Error()})
	}
}

func parseGH(req *http.Request) (*ghRequest, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, req.Body, maxPosted))
	if err != nil {
		return nil, err
	}
	r := &ghRequest{Request: req, body: body, forge: strings.ToLower(req.Host), path: req.URL.Path}
	if site := strings.TrimPrefix(strings.TrimPrefix(r.forge, "api."), "uploads."); site == "github.com" || strings.HasSuffix(site, ".ghe.com") {
		r.forge = site
	}
	for _, root := range []string{"/api/v3", "/api/uploads", "/api"} {
		r.path = strings.TrimPrefix(r.path, root)
	}
	if strings.Contains(r.path+"/", "/../") || strings.Contains(r.forge, ":") {
		return nil, errors.New("toolgate does not carry that request")
	}
	return r, remote{scheme: "https", host: r.forge}.check()
}

func (s *Session) relayGH(w http.ResponseWriter, req *http.Request) error {
	r, err := parseGH(req)
	if err != nil {
		return err
	}
	token := s.person.ghToken(req.Context(), r.forge)
	if token == "" {
		return fmt.Errorf("the user is not logged in to %s; ask them to run `gh auth login` in their own terminal", r.forge)
	}
	if err := s.judgeGH(r); err != nil {
		return err
	}
	out, err := http.NewRequestWithContext(req.Context(), req.Method, "https://"+req.Host+req.URL.RequestURI(), bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	copyHeaders(out.Header, req.Header, "Accept", "Content-Type", "Graphql-Features", "If-None-Match", "Time-Zone", "User-Agent", "X-Github-Api-Version")
	out.Header.Set("Authorization", "token "+token)
	route, err := s.routeTo(req.Context(), remote{scheme: "https", host: r.forge})
	if err != nil {
		return err
	}
	// Logs and downloads are redirected to other hosts, which the client gives no token.
	response, err := (&http.Client{Transport: route.transport}).Do(out)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	passBack(w, response)
	return nil
}

func (s *Session) judgeGH(r *ghRequest) error {
	repositories, isRead := r.restReads()
	if r.path == "/graphql" {
		repositories, isRead = graphReads(r.body)
		isRead = isRead && r.URL.RawQuery == ""
	}
	if !isRead {
		post := remote{scheme: "https", host: r.forge}.effect(effect.Post)
		post.Why = fmt.Sprintf("%s %s %x", r.Method, r.URL.RequestURI(), sha256.Sum256(r.body))
		return s.seek(post, r.describe())
	}
	for _, name := range repositories {
		from := remote{scheme: "https", host: r.forge, path: "/" + name}
		// What names no repository, such as the user's own profile, is free on the project's forge.
		if i := slices.IndexFunc(s.own, func(own remote) bool { return own.host == r.forge }); name == "" && i >= 0 {
			from = s.own[i]
		}
		if err := cmp.Or(from.check(), s.mayRead(from, "")); err != nil {
			return err
		}
	}
	return nil
}

// anyRepository stands for a read that could be of any.
const anyRepository = "~all"

// restReads names, as OWNER/NAME, the repositories that a request only reads. "" stands for none in particular.
func (r *ghRequest) restReads() (repositories []string, isRead bool) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead || len(r.body) > 0 {
		return nil, false
	}
	parts := strings.Split(strings.Trim(path.Clean("/"+r.path), "/"), "/")
	switch {
	case parts[0] == "repos" && len(parts) >= 3:
		return []string{parts[1] + "/" + parts[2]}, true
	case parts[0] == "search":
		return searched(r.URL.Query().Get("q")), true
	// Later pages of a list name the repository by its number.
	case parts[0] == "repositories" && r.URL.Query().Has("page"), len(parts) == 1 && slices.Contains([]string{"", "user", "meta", "rate_limit"}, parts[0]):
		return []string{""}, true
	}
	return []string{anyRepository}, true
}

// searched returns the repositories that a search is kept to.
func searched(query string) (repositories []string) {
	for word := range strings.FieldsSeq(query) {
		qualifier, value, _ := strings.Cut(strings.Trim(word, "()"), ":")
		switch qualifier {
		case "repo":
			repositories = append(repositories, value)
		case "org", "user", "OR":
			return []string{anyRepository}
		}
	}
	if repositories == nil {
		return []string{anyRepository}
	}
	return repositories
}

// describe shows what a write would post or change.
func (r *ghRequest) describe() string {
	heading := fmt.Sprintf("Send to %s, as you: %s %s", r.forge, r.Method, r.URL.RequestURI())
	if r.path == "/graphql" {
		if text := describeMutation(r.body); text != "" {
			return "Send to " + r.forge + ", as you: " + text
		}
	}
	switch {
	case len(r.body) == 0:
		return heading
	case json.Valid(r.body):
		return heading + "\n" + describeJSON(r.body, "")
	case utf8.Valid(r.body):
		return heading + "\n" + string(r.body)
	}
	return fmt.Sprintf("%s\n%d bytes of %s", heading, len(r.body), r.Header.Get("Content-Type"))
}

// describeJSON writes a line for each field, with texts as they would read.
func describeJSON(value json.RawMessage, indent string) string {
	var fields map[string]json.RawMessage
	var text string
	switch {
	case json.Unmarshal(value, &text) == nil:
		return strings.ReplaceAll(text, "\n", "\n"+indent)
	case json.Unmarshal(value, &fields) != nil:
		return string(value)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		separator := " "
		if bytes.HasPrefix(fields[name], []byte("{")) {
			separator = "\n"
		}
		lines = append(lines, indent+name+":"+separator+describeJSON(fields[name], indent+"  "))
	}
	return strings.Join(lines, "\n")
}
