//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestACallInARefusedReplyDoesNotRun(t *testing.T) {
	eachProvider(t, func(t *testing.T, w *world, provider string) {
		declined := writesFile("x")
		declined.Declined = true
		w.useModel(provider, inOrder(declined))
		contains(t, w.agent("error_during_execution", "write", "--allowedTools", "Write").Errors[0], "declined")
		if w.exists("x") {
			t.Error("the call ran")
		}
	})
}

func TestALongPromptArrivesWholeOrIsRefused(t *testing.T) {
	w := newWorld(t)
	w.settings(object{"models": object{"openai/scripted": object{"contextTokens": 20_000}}})
	m := w.useModel("openai", inOrder(says("first"), says("NOTES"), says("second")))
	w.agent("success", "begin")
	contains(t, w.agent("error_during_execution", strings.Repeat("x", 121_000), "--continue").Errors[0], "cannot fit the 20000 tokens")
	long := strings.Repeat("word ", 10_000) + "end"
	w.agent("success", long, "--continue")
	if last := m.last().Last(); !strings.Contains(last, "NOTES") || !strings.HasSuffix(last, long) {
		t.Errorf("the prompt was cut: the message has %d bytes", len(last))
	}
}

func TestAPromptThatTheServerCutIsNoticed(t *testing.T) {
	counted := func(reply step, fingerprint string, tokens int) step {
		reply.Fingerprint, reply.InputTokens = fingerprint, tokens
		return reply
	}
	const ollama = "fp_ollama"
	for name, c := range map[string]struct {
		replies []step
		fails   bool
	}{
		"the first prompt":        {[]step{counted(writesFile("x"), ollama, 2050)}, true}, // what a context of 4,096 leaves
		"earlier messages":        {[]step{counted(readsFile("a.txt"), ollama, 30_000), counted(writesFile("x"), ollama, 29_000)}, true},
		"a server that miscounts": {[]step{counted(writesFile("x"), "", 500), says("Done.")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.write("a.txt", "some words")
			w.useModel("openai", inOrder(c.replies...))
			ended := w.run("agent", "-p", "go", "--allowedTools", "Write")
			contains(t, ended.stderr, "OLLAMA_CONTEXT_LENGTH", `"contextTokens"`)
			if failed := ended.status != 0; failed != c.fails || w.exists("x") == c.fails {
				t.Errorf("status %d, and x exists: %v", ended.status, w.exists("x"))
			}
		})
	}
}

func TestAPromptThatOllamaKeptWholeIsAnswered(t *testing.T) {
	w := newWorld(t)
	counts := []int{2500, 4098} // a terse template, and a count that only happens to be near a power of two
	lead := inOrder(writesFile("x"), says("Done."))
	w.useModel("openai", func(r *heard) step {
		reply := lead(r)
		reply.Fingerprint, reply.InputTokens = "fp_ollama", counts[r.Turn()]
		return reply
	})
	if ended := w.run("agent", "-p", "go", "--allowedTools", "Write"); ended.status != 0 || strings.Contains(ended.stderr, "OLLAMA") {
		t.Errorf("status %d: %s", ended.status, ended.stderr)
	}
}
