package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/wire"
	"github.com/toolgate/toolgate/tool"
)

const teamUsers = 1000

// startTeam serves the echo server, shared, to a team under 100 rules.
func (b *suite) startTeam(s fixture, limits object) *httpServer {
	settings, entry := hundredRules(), b.echoEntry()
	settings["team"], entry["shared"] = object{"limits": limits}, true
	cmd := s.command(b.toolgate, "serve", "--team", "--http", "127.0.0.1:0", "--settings", string(tool.JSON(settings)),
		"--mcp-config", string(tool.JSON(object{"mcpServers": object{"up": entry}})))
	return startHTTP(cmd)
}

func (b *suite) teamToken(s fixture, user int) string {
	return strings.TrimSpace(string(must(s.command(b.toolgate, "token", "create", fmt.Sprint("user", user)).Output())))
}

// openStream opens the stream on which a connected client waits for notifications.
func (c *httpClient) openStream(ctx context.Context) {
	request := must(http.NewRequestWithContext(ctx, http.MethodGet, c.server.url, nil))
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Accept": {"text/event-stream"}, wire.HeaderSession: {c.session}, wire.HeaderVersion: {wire.Legacy}}
	response := must(c.server.client.Do(request)) //nolint:bodyclose // when ctx ends
	context.AfterFunc(ctx, func() { response.Body.Close() })
}

// steadyLoad has the users call in turn, at a total rate, for a few seconds.
func steadyLoad(users []*httpClient, perSecond int) (p50, p99 time.Duration) {
	const workers, duration = 10, 4 * time.Second
	latencies := make([][]time.Duration, workers)
	start, interval := time.Now(), time.Second/time.Duration(perSecond)
	var running sync.WaitGroup
	for worker := range workers {
		running.Go(func() {
			for i := worker; i < int(duration/interval); i += workers {
				// The schedule is fixed in advance, so that one delay does not bunch up all later calls.
				time.Sleep(time.Until(start.Add(time.Duration(i) * interval)))
				user := users[i%len(users)]
				latencies[worker] = append(latencies[worker], timed(func() { call(user, "up__echo", object{"text": "hello"}) }))
			}
		})
	}
	running.Wait()
	all := slices.Concat(latencies...)
	return median(all), percentile(all, 0.99)
}

func benchTeam(b *suite) error {
	s := b.newFixture()
	tokens := make([]string, teamUsers+1)
	for i := range tokens {
		tokens[i] = b.teamToken(s, i)
	}
	b.measureManyUsers(s, tokens[1:], tokens[0])

	fmt.Println()
	direct, plain := startStdio(b.role(s, "echo")), startHTTP(b.role(s, "proxy-http"))
	team := b.startTeam(s, object{"requestsPerSecond": 0, "concurrentCalls": 64})
	for _, p := range []process{direct.process, plain.process, team.process} {
		defer p.stop()
	}
	printProxyHeader()
	compareProxies("`--team`, 2025-11-25", stdioTarget(direct), httpTarget(plain, "", false), httpTarget(team, tokens[0], false))
	compareProxies("`--team`, 2026-07-28", stdioTarget(direct), httpTarget(plain, "", true), httpTarget(team, tokens[0], true))
	return nil
}

// measureManyUsers connects many users under the default limits, and then has one more flood the server.
func (b *suite) measureManyUsers(s fixture, tokens []string, flooderToken string) {
	const rate, floodConnections = 500, 16
	server := b.startTeam(s, object{})
	defer server.stop()
	ctx, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	flooder := server.connect(flooderToken, false)
	call(flooder, "up__echo", object{})
	before := memoryMB(server.pid(), "VmRSS")
	users := make([]*httpClient, len(tokens))
	for i, token := range tokens {
		users[i] = server.connect(token, false)
		succeeded(users[i].request("tools/list", []byte("{}")))
		users[i].openStream(ctx)
	}
	awaitIdle(server.pid())
	connected := memoryMB(server.pid(), "VmRSS")
	steadyLoad(users, rate) // each user's first call does more
	calmP50, calmP99 := steadyLoad(users, rate)

	flooding, stop := context.WithCancel(ctx)
	var flood sync.WaitGroup
	for range floodConnections {
		flood.Go(func() {
			params := callParams("up__echo", object{})
			for flooding.Err() == nil {
				flooder.request("tools/call", params)
			}
		})
	}
	floodP50, floodP99 := steadyLoad(users, rate)
	stop()
	flood.Wait()

	printHeader(fmt.Sprintf("%d users on one process", len(users)), "")
	printRow("Resident, with every user's stream open", mb(connected))
	printRow("For each idle user", fmt.Sprintf("%.0f KB", (connected-before)*1024/float64(len(users))))
	printRow("Resident, after the load", mb(memoryMB(server.pid(), "VmRSS")))
	printRow(fmt.Sprintf("p50 / p99 at %d calls a second", rate), ms(calmP50)+" / "+ms(calmP99))
	printRow(fmt.Sprintf("The same, while one user floods on %d connections", floodConnections), ms(floodP50)+" / "+ms(floodP99))
	printRow("Slowdown", ratio(floodP50, calmP50)+" / "+ratio(floodP99, calmP99))
}
