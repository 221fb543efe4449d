package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"time"
)

const downloadMB, downloadRounds = 1000, 5

func benchEdge(b *suite) error {
	if onPath("curl") {
		printHeader(fmt.Sprintf("Download of %d MB, median of %d", downloadMB, downloadRounds), "Sent at", "Direct", "In mode `contained`", "Speed kept")
		b.downloads("10 Gbit/s", 839*time.Microsecond)
		b.downloads("Full speed", 0)
		fmt.Println()
	}
	b.masking()
	return nil
}

// downloads fetches from a server on the host's loopback, which sends a megabyte in each interval.
func (b *suite) downloads(speed string, interval time.Duration) {
	megabyte := bytes.Repeat([]byte{'x'}, 1<<20)
	site := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Length", fmt.Sprint(downloadMB*len(megabyte)))
		due := time.Now()
		for range downloadMB {
			must(out.Write(megabyte))
			due = due.Add(interval)
			time.Sleep(time.Until(due))
		}
	}))
	defer site.Close()
	s := b.newFixture()
	rule := "WebFetch(domain:localhost:" + must(url.Parse(site.URL)).Port() + ")"
	c := startStdio(s.command(b.toolgate, "serve", "--permission-mode", "contained", "--allowedTools", rule))
	defer c.stop()

	for _, way := range [][2]string{{"Through the proxy", ""}, {"Through a tunnel, as for HTTPS", "--proxytunnel "}} {
		var direct, ours []time.Duration
		inside := object{"command": "curl -fsS -o /dev/null --noproxy '' " + way[1] + site.URL}
		for range downloadRounds {
			direct = append(direct, timed(func() { s.shell("curl -fsS -o /dev/null " + site.URL) }))
			ours = append(ours, timed(func() { call(c, "Bash", inside) }))
		}
		printRow(way[0], speed, ms(median(direct)), ms(median(ours)), percent(median(direct), median(ours)))
	}
}

// masking times the same calls with it on and off, in a workspace that has twenty secrets.
func (b *suite) masking() {
	const rounds = 1000
	s := b.newFixture()
	var secrets bytes.Buffer
	for i := range 20 {
		fmt.Fprintf(&secrets, "SERVICE_%d_KEY=%s\n", i, rand.Text())
	}
	s.write(".env", secrets.String())
	s.write("small.go", sourceFile(40))
	s.write("large.go", sourceFile(399))
	on := startStdio(s.command(b.toolgate, "serve"))
	defer on.stop()
	off := startStdio(s.command(b.toolgate, "serve", "--settings", `{"maskSecrets": false}`))
	defer off.stop()

	printHeader(fmt.Sprintf("Masking, median of %d", rounds), "Off", "On", "Added")
	for _, each := range []struct {
		name, tool string
		input      object
	}{
		{"Read of 200 lines", "Read", object{"file_path": "small.go"}},
		{"Read of 2,000 lines", "Read", object{"file_path": "large.go"}},
		{"Grep that shows 250 lines", "Grep", object{"pattern": "func Step", "output_mode": "content"}},
	} {
		var without, with []time.Duration
		for range rounds {
			without = append(without, timed(func() { call(off, each.tool, each.input) }))
			with = append(with, timed(func() { call(on, each.tool, each.input) }))
		}
		printRow(each.name, us(median(without)), us(median(with)), percent(median(with)-median(without), median(without)))
	}
}

func percent(part, whole time.Duration) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}
