//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

// servePuppet is a server of either generation that does what the file $SCRIPT says at the time. The file has, by method,
// a "result" or an "error". Ahead of that come its "notifications", and a "question" in the form that the generation has.
func servePuppet() {
	lines := wire.NewReader(os.Stdin, 4096, 64<<20)
	next := func() wire.Message {
		line, err := lines.Line()
		if err != nil {
			os.Exit(0)
		}
		m, _ := wire.Parse(line)
		return m
	}
	send := func(m wire.Message) { fmt.Println(string(m.Encode())) }
	for {
		m := next()
		if !m.IsRequest() {
			continue
		}
		script, _ := os.ReadFile(os.Getenv("SCRIPT"))
		part := rawjson.Get(script, m.Method)
		response := wire.Message{ID: m.ID, Result: rawjson.Get(part, "result"), Error: rawjson.Get(part, "error")}
		for method, params := range rawjson.Members(rawjson.Get(part, "notifications")) {
			send(wire.Message{Method: string(method), Params: rawjson.Set(params, "progressToken", m.ID)})
		}
		question := rawjson.Get(part, "question")
		isModern := strings.Contains(string(m.Params), modern)
		switch {
		case part == nil:
			response.Result = []byte(`{"protocolVersion":"2025-11-25","supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"prompts":{},"resources":{},"completions":{}}}`)
		case question != nil && !isModern:
			send(wire.Message{ID: []byte(`"q"`), Method: rawjson.Text(question, "method"), Params: rawjson.Get(question, "params")})
			next()
		case question != nil && rawjson.Get(m.Params, "inputResponses") == nil:
			response.Result, response.Error = fmt.Appendf(nil, `{"resultType":"input_required","inputRequests":{"q":%s}}`, question), nil
		}
		send(response)
	}
}

// strictClient checks every message that it gets against its revision's schema.
type strictClient struct {
	*pipe
	revision string
	schema   *protocolSchema
	// seen counts the messages of each kind that were checked.
	seen map[string]int
}

const allCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{}}`

func (c *strictClient) check(name string, data []byte) {
	c.t.Helper()
	c.seen[name]++
	if err := c.schema.check(name, data); err != nil {
		c.t.Fatalf("this is no valid %s: %s\n%.1500s", name, data, err)
	}
}

// request returns the result, which must be of the kind named, or nil after an error.
func (c *strictClient) request(method string, params object, kind string) []byte {
	c.t.Helper()
	meta := object{"progressToken": 1}
	if c.revision == modern {
		meta["io.modelcontextprotocol/protocolVersion"] = modern
		meta["io.modelcontextprotocol/clientCapabilities"] = json.RawMessage(allCapabilities)
		meta["io.modelcontextprotocol/logLevel"] = "debug"
	}
	params["_meta"] = meta
	c.send(encode(object{"jsonrpc": "2.0", "id": "mine", "method": method, "params": params}))
	for {
		line, err := c.lines.ReadBytes('\n')
		m, problem := wire.Parse(line)
		if err != nil || problem != nil {
			c.t.Fatalf("stdout gave %.300q, %v", line, err)
		}
		c.check("JSONRPCMessage", line)
		switch {
		case m.Error != nil:
			c.seen["error"]++
			return nil
		case rawjson.Text(m.Result, "resultType") == "input_required":
			c.check("InputRequiredResult", m.Result)
			answers := object{}
			for key := range rawjson.Members(rawjson.Get(m.Result, "inputRequests")) {
				answers[string(key)] = object{"action": "cancel"}
			}
			params["requestState"], params["inputResponses"] = rawjson.Text(m.Result, "requestState"), answers
			return c.request(method, params, kind)
		case m.Result != nil:
			c.check(kind, m.Result)
			return m.Result
		case m.IsRequest():
			c.check("ServerRequest", line)
			c.send(string(wire.Response(m.ID, []byte(`{"action":"cancel"}`), nil).Encode()))
		default:
			c.check("ServerNotification", line)
		}
	}
}

// TestEachClientGetsValidMessages has a server send values made from either generation's schema, some with faults.
func TestEachClientGetsValidMessages(t *testing.T) {
	schemas := publishedSchemas(t)
	for _, revision := range slices.Sorted(maps.Keys(schemas)) {
		for seed, upstream := range []string{legacy, modern} {
			t.Run(revision+" from "+upstream, func(t *testing.T) {
				g := generator{Rand: rand.New(rand.NewPCG(uint64(seed), 20)), schema: schemas[upstream]}
				playPuppet(t, g, upstream, &strictClient{revision: revision, schema: schemas[revision], seen: map[string]int{}})
			})
		}
	}
}

func playPuppet(t *testing.T, g generator, upstream string, c *strictClient) {
	const rounds = 60
	w := newWorld(t)
	w.servers(object{"up": fixture("puppet", object{"SCRIPT": w.path("~/script"), "protocolVersion": upstream})})
	w.settings(object{"toolSearch": object{"mode": "never"}})
	tools := []any{object{"name": "do"}}
	for i := range 2 * rounds {
		g.faults = pick(g, 0, 0.2)
		if made, ok := g.named("Tool").(object); ok {
			made["name"] = fmt.Sprint("tool", i)
			tools = append(tools, made)
		}
	}
	play := func(method string, part object) {
		script := object{
			"tools/list":     object{"result": object{"tools": tools}},
			"prompts/list":   object{"result": object{"prompts": []object{{"name": "say"}}}},
			"resources/list": object{"result": object{"resources": []object{}}},
			method:           part,
		}
		// A new name keeps the server from reading half a file.
		if err := os.Rename(w.write("~/next", encode(script)), w.path("~/script")); err != nil {
			t.Fatal(err)
		}
	}
	play("none", nil)
	w.must("mcp", "list")
	c.pipe = w.pipe(allowUp...)
	if c.revision != modern {
		hello := object{"protocolVersion": c.revision, "capabilities": json.RawMessage(allCapabilities), "clientInfo": object{"name": "strict", "version": "1"}}
		c.request("initialize", hello, "InitializeResult")
	}
	if listed := c.request("tools/list", object{}, "ListToolsResult"); strings.Count(string(listed), `"up__tool`) < rounds {
		t.Errorf("too few tools are left: %s", listed)
	}
	tools = tools[:1]
	for range rounds {
		g.faults = pick(g, 0, 0.05, 0.25)
		result := func(name string) any {
			made := g.named(name)
			if members, ok := made.(object); ok && upstream == modern {
				members["resultType"] = "complete"
			}
			return made
		}
		call := object{"result": result("CallToolResult"), "notifications": object{
			"notifications/progress": g.named("ProgressNotificationParams"),
			"notifications/message":  g.named("LoggingMessageNotificationParams"),
		}}
		play("tools/call", call)
		_, isObject := call["result"].(object)
		if c.request("tools/call", object{"name": "up__do"}, "CallToolResult") == nil && isObject {
			t.Fatalf("the tool ran, and its result was lost: %s", encode(call["result"]))
		}
		call["question"] = object{"method": "sampling/createMessage", "params": g.named("CreateMessageRequestParams")}
		if c.schema.definitions["ElicitRequest"] != nil && g.IntN(3) > 0 {
			call["question"] = object{"method": "elicitation/create", "params": g.named("ElicitRequestParams")}
		}
		play("tools/call", call)
		c.request("tools/call", object{"name": "up__do"}, "CallToolResult")
		play("tools/call", object{"error": g.named("Error")})
		c.request("tools/call", object{"name": "up__do"}, "CallToolResult")
		for _, other := range []struct {
			method, kind string
			params       object
		}{
			{"prompts/get", "GetPromptResult", object{"name": "up__say"}},
			{"completion/complete", "CompleteResult", object{"ref": object{"type": "ref/prompt", "name": "up__say"}}},
			{"resources/read", "ReadResourceResult", object{"uri": "memo://a"}},
			{"resources/list", "ListResourcesResult", object{}},
			{"resources/templates/list", "ListResourceTemplatesResult", object{}},
			{"prompts/list", "ListPromptsResult", object{}},
		} {
			made := result(other.kind)
			if members, ok := made.(object); ok {
				delete(members, "nextCursor")
			}
			play(other.method, object{"result": made})
			c.request(other.method, other.params, other.kind)
		}
	}
	c.seen["question"] = c.seen["ServerRequest"] + c.seen["InputRequiredResult"]
	for _, kind := range []string{"CallToolResult", "GetPromptResult", "CompleteResult", "ReadResourceResult", "ServerNotification", "question", "error"} {
		if c.seen[kind] < rounds/5 {
			t.Errorf("only %d messages of the kind %s came through", c.seen[kind], kind)
		}
	}
}
