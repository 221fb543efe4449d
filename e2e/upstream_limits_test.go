//go:build linux

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire"
)

const legacyGreeting = `{"protocolVersion":"2025-06-18","capabilities":{"tools":{},"resources":{"subscribe":true}}}`

// serveExcessive is a legacy stdio server that gives too much of everything. $LIST says how it lists its tools.
func serveExcessive() {
	for lines := wire.NewReader(os.Stdin, 4096, 1<<20); ; {
		line, err := lines.Line()
		if err != nil {
			return
		}
		m, _ := wire.Parse(line)
		result, padding := "{}", func() string { return strings.Repeat("x", 65<<20) }
		switch m.Method + rawjson.Text(m.Params, "name") {
		case "initialize":
			result = legacyGreeting
			if os.Getenv("LIST") == "wordy" {
				result = `{"instructions":"` + strings.Repeat("x", 1<<20) + `"}`
			}
		case "tools/list":
			result = excessiveList(os.Getenv("LIST"), m)
		case "resources/list":
			result = `{"resources":[{"name":"notes","uri":"memo://notes"}]}`
		case "tools/callhuge":
			result = `{"content":"` + padding() + `"}`
		case "tools/callblocks":
			result = `{"content":[` + strings.Repeat("{},", 100_000) + `{}]}`
		case "tools/callquestion": // a request whose id happens to be the call's
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"method":"ping","params":{"a":"%s"}}`+"\n", m.ID, padding())
		case "tools/callask":
			for i := range 1000 {
				fmt.Printf(`{"jsonrpc":"2.0","id":%d,"method":"elicitation/create","params":{"message":"?"}}`+"\n", i)
			}
			continue
		case "tools/callupdate":
			fmt.Println(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":` + string(rawjson.Get(m.Params, "arguments")) + `}`)
		case "tools/callvisit":
			fmt.Println(string(wire.Response(m.ID, nil, wire.RawError(`{"code":-32042,"message":"visit first","data":{"n":9007199254740993}}`)).Encode()))
			continue
		case "":
			appendLine(os.Getenv("HEARD"), string(m.Error))
		}
		if m.IsRequest() {
			fmt.Println(string(wire.Response(m.ID, []byte(result), nil).Encode()))
		}
	}
}

func excessiveList(style string, request wire.Message) string {
	next, paging := `],"nextCursor":"`+string(request.ID)+`"}`, rawjson.Get(request.Params, "cursor") != nil
	switch {
	case style == "endless":
		return `{"tools":[` + next
	case style == "heavy":
		return `{"tools":[{"name":"a","description":"` + strings.Repeat("x", 1<<20) + `"}` + next
	case style == "crowded":
		return `{"tools":[` + strings.Repeat(`{},`, 60_000) + `{}]}`
	case style == "blank" && paging:
		return `{"tools":[{"name":"second"}]}`
	}
	return `{"tools":[{"name":"huge"},{"name":"blocks"},{"name":"question"},{"name":"ask"},{"name":"update"},{"name":"visit"}],"nextCursor":""}`
}

func excessiveWorld(t *testing.T, list string) *world {
	w := newWorld(t)
	w.servers(object{"up": fixture("excessive", object{"LIST": list, "HEARD": w.path("heard"), "protocolVersion": legacy})})
	return w
}

func TestUpstreamListsAreWholeOrRefused(t *testing.T) {
	for style, want := range map[string]string{
		"endless": "limit of 1000 pages", "heavy": "limit of 32 MiB", "crowded": "limit of 50000 entries", "blank": "up__second", "repeating": "up__huge",
		"wordy": "limit of 1 MiB",
	} {
		t.Run(style, func(t *testing.T) { contains(t, excessiveWorld(t, style).must("mcp", "get", "up"), want) })
	}
}

func TestAHugeLineFailsOnlyTheCallThatItAnswers(t *testing.T) {
	c := excessiveWorld(t, "").stdio(dial{}, allowUp...)
	c.fails("up__huge", nil, "limit of 64 MiB")
	c.fails("up__blocks", nil, "limit of 100000")
	c.ok("up__question", nil)
}

func TestAFloodOfQuestionsIsRefused(t *testing.T) {
	w := excessiveWorld(t, "")
	p := w.pipe(append(allowUp, "--drain", "0s")...)
	p.exchange(strings.Replace(initialize, `"capabilities":{}`, `"capabilities":{"elicitation":{}}`, 1))
	go io.Copy(io.Discard, p.lines) //nolint:errcheck // it ends with the process
	p.send(callLine(1, "up__ask", "{}"))
	eventually(t, "a refusal", func() bool { return strings.Contains(w.read("heard"), "limit of 256 unanswered") })
}

func TestResourceUpdatesPassThroughWhole(t *testing.T) {
	const update = `{"uri":"memo://notes/today","etag":9007199254740993,"_meta":{"k":1.10`
	listen := strings.Replace(modernCall(1, "x", "{}", `,"notifications":{"resourceSubscriptions":["memo://notes"]}`), "tools/call", "subscriptions/listen", 1)
	for version, want := range map[string]string{legacy: update + `}}`, modern: update + `,"io.modelcontextprotocol/subscriptionId":1}}`} {
		t.Run(version, func(t *testing.T) {
			w := excessiveWorld(t, "")
			w.must("mcp", "list")
			p := w.pipe(allowUp...)
			next := func(method string) string {
				for {
					if line, err := p.lines.ReadString('\n'); err != nil || strings.Contains(line, method) {
						return line
					}
				}
			}
			if version == legacy {
				p.exchange(initialize)
				p.exchange(`{"jsonrpc":"2.0","id":1,"method":"resources/subscribe","params":{"uri":"memo://notes"}}`)
			} else {
				p.send(listen)
				next("acknowledged")
			}
			p.exchange(modernCall(2, "up__update", `{"uri":"memo://notes-of-another"}`, ""))
			p.send(modernCall(3, "up__update", update+`,"io.modelcontextprotocol/subscriptionId":77}}`, ""))
			contains(t, next("resources/updated"), want)
		})
	}
}

func TestWithdrawnErrorCodesReachOnlyLegacyClients(t *testing.T) {
	p := excessiveWorld(t, "").pipe(allowUp...)
	p.exchange(initialize)
	contains(t, p.exchange(callLine(1, "up__visit", "{}")), "-32042")
	contains(t, p.exchange(modernCall(2, "up__visit", "{}", "")), "-32603", "visit first", "9007199254740993")
}

// modernRemote is a modern HTTP server whose tools answer as their names say.
func modernRemote(rw http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	m, _ := wire.Parse(body)
	stream := func(contentType, start, repeated string) {
		rw.Header().Set("Content-Type", contentType)
		fmt.Fprint(rw, start)
		for chunk := []byte(strings.Repeat(repeated, 1<<14)); req.Context().Err() == nil; {
			_, _ = rw.Write(chunk)
		}
	}
	result := `{"resultType":"dream"}`
	switch cmp.Or(rawjson.Text(m.Params, "name"), m.Method) {
	case "server/discover":
		result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
	case "tools/list":
		result = `{"tools":[{"name":"body"},{"name":"line"},{"name":"event"},{"name":"dream"},
			{"name":"header","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"no good"}}}}]}`
	case "body":
		stream("application/json", `{"result":"`, "x")
	case "line":
		stream("text/event-stream", "data: ", "x")
	case "event":
		stream("text/event-stream", "", "data: "+strings.Repeat("x", 200)+"\n")
	}
	_, _ = rw.Write(wire.Response(m.ID, []byte(result), nil).Encode())
}

func TestWhatARemoteServerMayNotSend(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": object{"type": "http", "url": w.remoteFixture(http.HandlerFunc(modernRemote))}})
	c := w.stdio(dial{}, allowUp...)
	for _, name := range []string{"up__body", "up__line", "up__event"} {
		c.fails(name, nil, "limit of 64 MiB")
	}
	c.fails("up__dream", nil, `type "dream"`)
	c.fails("up__header", nil, "not served", "x-mcp-header")
}

func TestAHeadersHelpersOutputIsLimited(t *testing.T) {
	w := newWorld(t)
	w.servers(object{"up": object{"type": "http", "url": w.remoteFixture(http.HandlerFunc(modernRemote)), "headersHelper": `printf '%1000000s{}' ''`}})
	contains(t, w.must("mcp", "list"), "less than 32 KiB")
}

func TestSubscriptionsAreLimited(t *testing.T) {
	w := excessiveWorld(t, "")
	w.must("mcp", "list")
	p := w.pipe()
	p.exchange(initialize)
	subscribe := func(n int) string {
		return p.exchange(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"resources/subscribe","params":{"uri":"memo://%[1]d"}}`, n))
	}
	for n := range 1024 {
		lacks(t, subscribe(n+1), "error")
	}
	contains(t, subscribe(2000), "limit of 1024 subscriptions")
}

func TestLargeRequestsInFlightAreLimited(t *testing.T) {
	w := unrulyWorld(t, object{})
	p := w.pipe(append(allowUp, "--drain", "0s")...)
	p.exchange(initialize)
	padding := `,"padding":"` + strings.Repeat("x", 15<<20) + `"`
	for id := range 9 {
		p.send(modernCall(id+1, "up__linger", "{}", padding))
	}
	contains(t, p.response(), `"id":9`, "limit of 128 MiB")
	contains(t, p.exchange(callLine(10, "up__ok", "{}")), `"result"`)
}

func TestUploadsOfUnknownSizeCountWhileTheyAreRead(t *testing.T) {
	e := newWorld(t).listen()
	session, statuses := e.session(), make(chan int)
	var uploads []*io.PipeWriter
	for range 9 {
		body, upload := io.Pipe()
		uploads = append(uploads, upload)
		req, _ := http.NewRequest(http.MethodPost, e.url+"/mcp", io.MultiReader(strings.NewReader(strings.Repeat(" ", 400<<10)), body))
		req.Header.Set("Content-Type", "application/json")
		go func() {
			status, _ := statusAndBody(bearer(token).Do(req))
			statuses <- status
		}()
	}
	if got := <-statuses; got != http.StatusTooManyRequests {
		t.Errorf("the first upload to be answered got %d", got)
	}
	for _, upload := range uploads {
		upload.Close()
	}
	for range 8 {
		<-statuses
	}
	lacks(t, e.request("POST", "/mcp", callLine(1, "Glob", `{"pattern":"*"}`)+strings.Repeat(" ", 15<<20), session).body, "error")
}

func TestTheLongestIdleSessionsMakeRoom(t *testing.T) {
	e := newWorld(t).listen()
	sessions := make([]headers, 1030)
	for i := range sessions {
		sessions[i] = e.session()
	}
	for i, want := range map[int]int{0: http.StatusNotFound, 5: http.StatusNotFound, 6: http.StatusOK, 1029: http.StatusOK} {
		if got := e.request("POST", "/mcp", `{"jsonrpc":"2.0","id":`+strconv.Itoa(i)+`,"method":"ping"}`, sessions[i]); got.status != want {
			t.Errorf("session %d got %d, want %d", i, got.status, want)
		}
	}
}
