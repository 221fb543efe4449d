package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/config"
	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/wire/wiretest"
)

// TestTranscripts plays the server's side of testdata/*.txtar. An archive's "entry" is the server's settings. Its "answers"
// has a method and its result on each line: the server answers those by itself, and they are left out of the transcript.
func TestTranscripts(t *testing.T) {
	wiretest.Run(t, "testdata/*.txtar", func(t *testing.T, files map[string]string) wiretest.Player {
		w := newWorld(t, func(entry *config.Server, options *Options) {
			entry.ProtocolVersion, options.AutoRestart = "", true
			if err := json.Unmarshal([]byte(files["entry"]), entry); err != nil {
				t.Fatal(err)
			}
		})
		clear(w.answers)
		for line := range strings.Lines(files["answers"]) {
			method, result, _ := strings.Cut(strings.TrimSpace(line), " ")
			w.answers[method] = result
		}
		p := &player{world: w, client: w.client("me", "A")}
		return p.step
	})
}

type player struct {
	*world
	client *client
	// running is the work whose outcome is still to be shown, and shownStarts the number of starts that have been.
	running     []*pending
	shownStarts int
}

func (p *player) step(verb, argument string) []string {
	name, rest, _ := strings.Cut(argument, " ")
	background := func(work func(context.Context) ([]byte, error)) { p.running = append(p.running, p.begin(work)) }
	switch verb {
	case "server":
		p.process(len(p.processes)).say(argument)
	case "exit":
		p.process(len(p.processes)).exit()
	case "wait":
		duration, err := time.ParseDuration(argument)
		if err != nil {
			p.t.Fatal(err)
		}
		p.wait(duration)
	case "client-params":
		p.client.params = argument
	case "call":
		p.running = append(p.running, p.client.callWith(name, rest))
	case "cancel":
		p.running[len(p.running)-1].cancel()
	case "list":
		background(func(ctx context.Context) ([]byte, error) { return p.listTools(ctx), nil })
	case "serve":
		background(func(ctx context.Context) ([]byte, error) {
			return p.hub.Serve(ctx, name, []byte(rest), p.client.toolCall("{}"))
		})
	case "subscribe":
		background(func(ctx context.Context) ([]byte, error) { return []byte("subscribed"), p.hub.Subscribe(ctx, name) })
	case "unsubscribe":
		background(func(ctx context.Context) ([]byte, error) {
			p.hub.Unsubscribe(ctx, name)
			return []byte("unsubscribed"), nil
		})
	default:
		p.t.Fatalf("there is no step %q", verb)
	}
	return p.news()
}

// news is what has happened since it was last called.
func (p *player) news() (lines []string) {
	heard, broadcast := p.take(&p.client.heard), p.take(&p.broadcast)
	for ; p.shownStarts < len(p.starts); p.shownStarts++ {
		lines = append(lines, fmt.Sprint("start ", p.shownStarts+1))
	}
	for _, line := range heard {
		lines = append(lines, "to client "+line)
	}
	for _, process := range p.processes {
		for _, line := range p.take(&process.received) {
			if p.answers[rawjson.Text([]byte(line), "method")] == "" {
				lines = append(lines, "to server "+line)
			}
		}
	}
	for _, line := range broadcast {
		lines = append(lines, "to all clients "+line)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var still []*pending
	for _, work := range p.running {
		if work.outcome == "" {
			still = append(still, work)
		} else {
			lines = append(lines, "outcome "+work.outcome)
		}
	}
	p.running = still
	return lines
}
