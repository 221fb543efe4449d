package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

// instructionsGrace is how long a handshake waits for the instructions of servers never seen before.
const instructionsGrace = time.Second

// Instructions joins the servers' instructions.
func (h *Hub) Instructions(ctx context.Context) string {
	h.awaitLists(ctx, h.startupGrace()-(listGrace-instructionsGrace))
	var parts []string
	for _, s := range h.permitted() {
		known := s.listing.Load()
		switch {
		case known == nil || known.Instructions == "":
		case s.prefix() == "":
			parts = append(parts, known.Instructions)
		default:
			parts = append(parts, fmt.Sprintf("## The tools named %s*\n%s", validName(s.prefix()), known.Instructions))
		}
	}
	return strings.Join(parts, "\n\n")
}

// permitted returns the servers that no rule denies as a whole.
func (h *Hub) permitted() []*server {
	return slices.DeleteFunc(slices.Clone(h.index.Load().servers), func(s *server) bool { return h.Permit(&s.config, "") != nil })
}

// Serve answers a client's request about resources, prompts or completion.
func (h *Hub) Serve(ctx context.Context, method string, params []byte, call *tool.Call) ([]byte, error) {
	h.awaitLists(ctx, h.startupGrace())
	for _, kind := range listKinds() {
		if kind.method == method {
			return rawjson.Object{}.Add(kind.key, rawjson.Array(h.gather(ctx, kind))).Bytes(), nil
		}
	}
	// These three are written anew for the server.
	params = rawjson.Object{}.AddAll(params, "_meta", "inputResponses", "requestState").Bytes()
	r := newRequest(method, params, call)
	if method == "resources/read" {
		return h.read(ctx, h.index.Load().resourceOwners(rawjson.Text(params, "uri")), r)
	}
	owner, err := h.route(ctx, &r)
	if err != nil {
		return nil, err
	}
	if method == "completion/complete" && rawjson.Get(owner.listing.Load().Capabilities, "completions") == nil {
		return []byte(`{"completion":{"values":[]}}`), nil
	}
	return owner.relay(ctx, r)
}

// route finds the server of the prompt or template that a request names, and gives a prompt its own name back.
func (h *Hub) route(ctx context.Context, r *request) (*server, error) {
	isCompletion := r.method == "completion/complete"
	reference := r.params
	if isCompletion {
		reference = rawjson.Get(r.params, "ref")
	}
	if uri := rawjson.Text(reference, "uri"); uri != "" {
		owners := h.index.Load().resourceOwners(uri)
		if len(owners) == 0 {
			return nil, errNoResource(uri)
		}
		return owners[0], h.Permit(&owners[0].config, "")
	}
	name := rawjson.Text(reference, "name")
	prompt := h.findPrompt(ctx, name)
	if prompt == nil {
		return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "there is no prompt %.100q", name)
	}
	reference = rawjson.Set(reference, "name", rawjson.String(prompt.name))
	if isCompletion {
		r.params = rawjson.Set(r.params, "ref", reference)
	} else {
		r.params = reference
	}
	return prompt.server, h.Permit(&prompt.server.config, "")
}

// findPrompt fetches a server's prompts again for a name that is not among them, since not every server announces a new one.
func (h *Hub) findPrompt(ctx context.Context, name string) *entry {
	if prompt := h.index.Load().prompt(name); prompt != nil {
		return prompt
	}
	s, _ := h.index.Load().serverByPrefix(name)
	if s == nil || h.Permit(&s.config, "") != nil {
		return nil
	}
	if _, err := s.connect(ctx); err == nil {
		s.refresh(ctx, promptList)
	}
	return h.index.Load().prompt(name)
}

// gather joins one list of every server: fresh from those that are running, and from memory otherwise.
func (h *Hub) gather(ctx context.Context, kind *listKind) (entries []json.RawMessage) {
	h.listed.Store(true)
	servers := h.permitted()
	var refreshing sync.WaitGroup
	for _, s := range servers {
		refreshing.Go(func() { s.refresh(ctx, kind) })
	}
	refreshing.Wait()
	if kind == promptList {
		for _, prompt := range h.index.Load().prompts {
			if slices.Contains(servers, prompt.server) {
				entries = append(entries, prompt.renamed())
			}
		}
		return entries
	}
	for _, s := range servers {
		entries = append(entries, h.visible(s, kind)...)
	}
	return entries
}

// visible returns a server's resources or templates, less those that name a denied file.
func (h *Hub) visible(s *server, kind *listKind) []json.RawMessage {
	return slices.DeleteFunc(slices.Clone(s.listing.Load().entries(kind)), func(resource json.RawMessage) bool {
		return h.Permit(&s.config, rawjson.Text(resource, "uri")) != nil
	})
}

// refresh fetches a list again if the server is running. If that fails, the last one stands.
func (s *server) refresh(ctx context.Context, kind *listKind) {
	if c := s.live(); c != nil {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		_ = s.relist(ctx, c, kind)
	}
}

// read asks the servers in turn, and gives the first one's error if none has the resource.
func (h *Hub) read(ctx context.Context, owners []*server, r request) ([]byte, error) {
	uri := rawjson.Text(r.params, "uri")
	var firstErr error
	for _, s := range owners {
		var result []byte
		err := h.Permit(&s.config, uri)
		if err == nil {
			result, err = s.relay(ctx, r)
		}
		if err == nil {
			return result, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	if firstErr == nil {
		return nil, errNoResource(uri)
	}
	return nil, firstErr
}

// relay is forward for a request that is no tool call.
func (s *server) relay(ctx context.Context, r request) ([]byte, error) {
	result, err := s.forward(ctx, r)
	if err != nil && !isServerError(err) {
		return nil, s.wrapError(err)
	}
	return result, err
}

// newRequest returns a request made for a call's client and account.
func newRequest(method string, params []byte, call *tool.Call) request {
	return request{method: method, params: params, client: call.Client, account: call.Conversation.Account.Name}
}

// Resource is a resource or a template of one server.
type Resource struct {
	Server      string `json:"-"`
	URI         string `json:"uri"`
	Template    string `json:"uriTemplate"`
	Name        string `json:"name"`
	MIMEType    string `json:"mimeType"`
	Description string `json:"description"`
}

// Resources lists the resources and templates of one server, or with "" of all.
func (h *Hub) Resources(ctx context.Context, name string) (resources []Resource, err error) {
	if name != "" {
		if _, err := h.server(name); err != nil {
			return nil, err
		}
	}
	h.awaitLists(ctx, defaultStartTimeout)
	for _, s := range h.permitted() {
		if name != "" && s.config.Name != name {
			continue
		}
		for _, kind := range []*listKind{resourceList, templateList} {
			s.refresh(ctx, kind)
			for _, entry := range h.visible(s, kind) {
				resource := Resource{Server: s.config.Name}
				if err := json.Unmarshal(entry, &resource); err == nil {
					resources = append(resources, resource)
				}
			}
		}
	}
	return resources, nil
}

// ReadResource returns the result of resources/read from a named server.
func (h *Hub) ReadResource(ctx context.Context, name, uri string, call *tool.Call) (json.RawMessage, error) {
	s, err := h.server(name)
	if err != nil {
		return nil, err
	}
	return h.read(ctx, []*server{s}, newRequest("resources/read", uriParams(uri), call))
}
