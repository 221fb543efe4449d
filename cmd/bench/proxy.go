package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/tool"
)

// hundredRules is a realistic mix, in which the rule that allows the echo server comes last.
func hundredRules() object {
	var allow, ask, deny []string
	for i := range 11 {
		allow = append(allow, fmt.Sprintf("Bash(make target%d *)", i), fmt.Sprintf("Edit(./pkg%d/**)", i), fmt.Sprintf("mcp__server%d", i), fmt.Sprintf("WebFetch(domain:docs%d.example)", i))
		ask = append(ask, fmt.Sprintf("Bash(deploy%d *)", i), fmt.Sprintf("up__write%d", i))
		deny = append(deny, fmt.Sprintf("Read(**/*.secret%d)", i), fmt.Sprintf("Bash(danger%d *)", i), fmt.Sprintf("mcp__up__delete%d", i))
	}
	return object{"permissions": object{"allow": append(allow, "mcp__up"), "ask": ask, "deny": deny}}
}

// gatewayArgs serve the echo server as "up", under 100 rules.
func (b *suite) gatewayArgs(more ...string) []string {
	servers := object{"mcpServers": object{"up": b.echoEntry()}}
	return append([]string{"serve", "--settings", string(tool.JSON(hundredRules())), "--mcp-config", string(tool.JSON(servers))}, more...)
}

// load is what a burst of calls cost.
type load struct {
	cpu, p50, p99 time.Duration
}

// runLoad has each caller make its share of calls in turn, and charges them to the process.
func runLoad(pid int, callers []caller, name string, size, calls int) load {
	payload := strings.Repeat("lorem ipsum dolor ", size/16)[:size]
	params := callParams(name, object{"text": payload})
	if got := textOf(succeeded(callers[0].request("tools/call", params))); got != payload {
		panic("the echo came back as " + got)
	}
	latencies := make([][]time.Duration, len(callers))
	before := cpuTime(pid)
	var running sync.WaitGroup
	for i, c := range callers {
		running.Go(func() {
			for range calls / len(callers) {
				latencies[i] = append(latencies[i], timed(func() { succeeded(c.request("tools/call", params)) }))
			}
		})
	}
	running.Wait()
	all := slices.Concat(latencies...)
	return load{(cpuTime(pid) - before) / time.Duration(len(all)), median(all), percentile(all, 0.99)}
}

// target is a gateway and the way to reach it.
type target struct {
	pid     int
	connect func() caller
}

func (s target) run(name string, clients, size int) load {
	callers := make([]caller, clients)
	for i := range callers {
		callers[i] = s.connect()
	}
	calls := 4000
	if size > 1000 {
		calls = 640
	}
	return runLoad(s.pid, callers, name, size, calls)
}

func stdioTarget(c *stdioClient) target {
	return target{c.pid(), func() caller { return c }}
}

func httpTarget(s *httpServer, token string, modern bool) target {
	return target{s.pid(), func() caller { return s.connect(token, modern) }}
}

func benchProxy(b *suite) error {
	s := b.newFixture()
	direct := startStdio(b.role(s, "echo"))
	plainHTTP, plainStdio := startHTTP(b.role(s, "proxy-http")), startStdio(b.role(s, "proxy-stdio"))
	oursHTTP, oursStdio := startHTTP(s.command(b.toolgate, b.gatewayArgs("--http", ":0")...)), startStdio(s.command(b.toolgate, b.gatewayArgs()...))
	for _, p := range []process{direct.process, plainHTTP.process, plainStdio.process, oursHTTP.process, oursStdio.process} {
		defer p.stop()
	}
	printProxyHeader()
	for _, transport := range []struct {
		name        string
		plain, ours target
	}{
		{"HTTP 2025-11-25", httpTarget(plainHTTP, "", false), httpTarget(oursHTTP, benchToken, false)},
		{"HTTP 2026-07-28", httpTarget(plainHTTP, "", true), httpTarget(oursHTTP, benchToken, true)},
		{"stdio", stdioTarget(plainStdio), stdioTarget(oursStdio)},
	} {
		compareProxies(transport.name, stdioTarget(direct), transport.plain, transport.ours)
	}
	return nil
}

func printProxyHeader() {
	printHeader("Front", "Clients", "Payload", "CPU, plain proxy", "CPU, toolgate", "Ratio", "Added p50 / p99, plain", "Added p50 / p99, toolgate")
}

// compareProxies gives medians of interleaved rounds. Added latency is that beyond calling the echo server directly.
func compareProxies(name string, direct, plain, ours target) {
	const rounds = 3
	for _, shape := range []struct{ clients, size int }{{1, 16}, {16, 16}, {16, 16 << 10}} {
		var runs [3][]load
		for range rounds {
			runs[0] = append(runs[0], direct.run("echo", shape.clients, shape.size))
			runs[1] = append(runs[1], plain.run("up__echo", shape.clients, shape.size))
			runs[2] = append(runs[2], ours.run("up__echo", shape.clients, shape.size))
		}
		floor, theirs, mine := medianLoad(runs[0]), medianLoad(runs[1]), medianLoad(runs[2])
		added := func(l load) string {
			return fmt.Sprintf("%d / %s", (l.p50 - floor.p50).Microseconds(), us(l.p99-floor.p99))
		}
		printRow(name, fmt.Sprint(shape.clients), fmt.Sprintf("%d B", shape.size), us(theirs.cpu), us(mine.cpu), ratio(theirs.cpu, mine.cpu), added(theirs), added(mine))
	}
}

func medianLoad(loads []load) load {
	var cpu, p50, p99 []time.Duration
	for _, l := range loads {
		cpu, p50, p99 = append(cpu, l.cpu), append(p50, l.p50), append(p99, l.p99)
	}
	return load{median(cpu), median(p50), median(p99)}
}
