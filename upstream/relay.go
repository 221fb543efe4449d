package upstream

import (
	"context"
	"encoding/json"
	"errors"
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
	h.await(ctx, h.startupGrace()-(listGrace-instructionsGrace))
	var parts []string
	for _, s := range h.permitted() {
		switch o := s.offer.Load(); {
		case o == nil || o.Instructions == "":
		case s.prefix() == "":
			parts = append(parts, o.Instructions)
		default:
			parts = append(parts, fmt.Sprintf("## The tools named %s*\n%s", validName(s.prefix()), o.Instructions))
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
	h.await(ctx, h.startupGrace())
	for _, kind := range listKinds() {
		if kind.method == method {
			return rawjson.Object{}.Add(kind.key, rawjson.Array(h.gather(ctx, kind))).Bytes(), nil
		}
	}
	e := errand{method: method, client: call.Client, account: call.Conversation.Account.Name, params: rawjson.Object{}.AddAll(params, "_meta", "inputResponses", "requestState").Bytes()}
	if method == "resources/read" {
		return h.read(ctx, h.index.Load().resourceOwners(rawjson.Text(params, "uri")), e)
	}
	owner, err := h.route(ctx, &e)
	if err != nil {
		return nil, err
	}
	if method == "completion/complete" && rawjson.Get(owner.offer.Load().Capabilities, "completions") == nil {
		return []byte(`{"completion":{"values":[]}}`), nil
	}
	return owner.relay(ctx, e)
}

// route finds the server of the prompt or template that a request names, and gives a prompt its own name back.
func (h *Hub) route(ctx context.Context, e *errand) (*server, error) {
	named := e.params
	if e.method == "completion/complete" {
		named = rawjson.Get(e.params, "ref")
	}
	if uri := rawjson.Text(named, "uri"); uri != "" {
		for _, s := range h.index.Load().resourceOwners(uri) {
			return s, h.Permit(&s.config, "")
		}
		return nil, errNoResource(uri)
	}
	name := rawjson.Text(named, "name")
	find := func() int {
		return slices.IndexFunc(h.index.Load().prompts, func(p *entry) bool { return p.served == name })
	}
	if s, _ := h.index.Load().serverByPrefix(name); s != nil && find() < 0 && h.Permit(&s.config, "") == nil {
		if _, err := s.connect(ctx); err == nil {
			s.refresh(ctx, promptList)
		}
	}
	for _, prompt := range h.index.Load().prompts {
		if prompt.served != name {
			continue
		}
		if named = rawjson.Set(named, "name", rawjson.String(prompt.name)); e.method == "completion/complete" {
			named = rawjson.Set(e.params, "ref", named)
		}
		e.params = named
		return prompt.server, h.Permit(&prompt.server.config, "")
	}
	return nil, wire.Errorf(jsonrpc.CodeInvalidParams, "there is no prompt %.100q", name)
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
	return slices.DeleteFunc(slices.Clone(s.offer.Load().entries(kind)), func(resource json.RawMessage) bool {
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
func (h *Hub) read(ctx context.Context, owners []*server, e errand) ([]byte, error) {
	uri := rawjson.Text(e.params, "uri")
	var failure error
	for _, s := range owners {
		err := h.Permit(&s.config, uri)
		if err == nil {
			var result []byte
			if result, err = s.relay(ctx, e); err == nil {
				return result, nil
			}
		}
		if failure == nil {
			failure = err
		}
	}
	if failure == nil {
		failure = errNoResource(uri)
	}
	return nil, failure
}

func (s *server) relay(ctx context.Context, e errand) ([]byte, error) {
	result, err := s.forward(ctx, e)
	if _, theirs := errors.AsType[wire.RawError](err); err != nil && !theirs {
		return nil, s.explain(err)
	}
	return result, err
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
	h.await(ctx, defaultStartTimeout)
	for _, s := range h.permitted() {
		if name != "" && s.config.Name != name {
			continue
		}
		for _, kind := range []*listKind{resourceList, templateList} {
			s.refresh(ctx, kind)
			for _, entry := range h.visible(s, kind) {
				if resource := (Resource{Server: s.config.Name}); json.Unmarshal(entry, &resource) == nil {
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
	return h.read(ctx, []*server{s}, errand{method: "resources/read", params: uriParams(uri), client: call.Client, account: call.Conversation.Account.Name})
}
