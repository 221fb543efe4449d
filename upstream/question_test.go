package upstream

import (
	"errors"
	"testing"

	"github.com/toolgate/toolgate/config"
)

const logLine = `{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"private"}}`

func shared(entry *config.Server, options *Options) {
	entry.Shared, options.MultiUser = true, true
}

func TestAQuestionGoesToTheOnlyCaller(t *testing.T) {
	for name, adjust := range map[string]func(*config.Server, *Options){"local": nil, "shared": shared} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, adjust, func(w *world) {
				ana := w.client("ana", "A")
				for range 2 {
					ana.call("ask")
					w.process(1).ask("sure?")
					ana.wantHeard("sure?")
					w.process(1).wantReceived(`"id":"q"`, `"from":"ana"`)
					w.process(1).finish("done")
				}
				w.wantStarts(1)
			})
		})
	}
}

func TestAQuestionWaitsForOtherSessionsCallsToEnd(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		first, second := w.client("me", "A"), w.client("me", "B")
		first.call("work")
		second.call("ask")
		w.process(1).ask("sure?")
		second.wantHeard()
		w.process(1).finish("done")
		second.wantHeard("sure?")
		first.wantHeard()
	})
}

func TestAnAmbiguousQuestionIsRefusedAndItsToolThenTakesTurns(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		first, second := w.client("me", "A"), w.client("me", "B")
		first.call("ask")
		second.call("ask")
		up := w.process(1)
		up.ask("whose?")
		w.wait(attributionWait)
		up.wantReceived("cannot tell")
		up.finish("refused")
		up.finish("refused")

		first.call("ask")
		second.call("ask")
		up.ask("for A")
		up.finish("done")
		up.ask("for B")
		first.wantHeard("for A")
		second.wantHeard("for B")
	})
}

func TestAnotherSessionsCancelledCallCostsARestart(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		first, second := w.client("me", "A"), w.client("me", "B")
		first.call("work").cancel()
		second.call("ask")
		w.process(1).ask("whose?")
		w.process(1).wantReceived("cannot tell")
		w.process(1).calls = w.process(1).calls[1:] // the cancelled call is never answered
		w.process(1).finish("refused")

		second.call("ask")
		w.wait(lateResponseGrace)
		w.process(2).ask("for B")
		second.wantHeard("for B")
		first.wantHeard()
	})
}

func TestALateMessageOfASharedServerReachesNoOtherAccount(t *testing.T) {
	for name, line := range map[string]string{
		"elicitation": `{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"private"}}`,
		"sampling":    `{"jsonrpc":"2.0","id":"q","method":"sampling/createMessage","params":{"messages":[]}}`,
		"roots":       `{"jsonrpc":"2.0","id":"q","method":"roots/list"}`,
		"log":         logLine,
		"completion":  `{"jsonrpc":"2.0","method":"notifications/elicitation/complete","params":{"elicitationId":"private"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, shared, func(w *world) {
				ana, bob := w.client("ana", "A"), w.client("bob", "B")
				ana.call("ask")
				w.process(1).finish("queued")
				bob.call("work")
				w.process(1).say(line)
				w.wait(attributionWait)
				bob.wantHeard()
				ana.wantHeard()
			})
		})
	}
}

// inBusySharedWorld has a shared server that has served two accounts, and whose tool "ask" has had a question refused.
func inBusySharedWorld(t *testing.T, test func(w *world, ana, bob *client)) {
	inWorld(t, shared, func(w *world) {
		ana, bob := w.client("ana", "A"), w.client("bob", "B")
		bob.call("work")
		w.process(1).finish("done")
		ana.call("ask")
		w.process(1).ask("whose?")
		w.process(1).wantReceived("cannot tell")
		w.process(1).finish("refused")
		test(w, ana, bob)
	})
}

func TestASharedServersAskingToolGetsAnInstanceForOneAccount(t *testing.T) {
	inBusySharedWorld(t, func(w *world, ana, bob *client) {
		for range 2 {
			ana.call("ask")
			other := bob.call("work")
			w.process(2).ask("for Ana")
			ana.wantHeard("for Ana")
			w.process(1).finish("not held up")
			other.want("not held up")
			w.process(2).finish("done")
		}
		w.wantStarts(2)

		bob.call("ask")
		w.process(2).ask("late, for Ana")
		w.process(3).ask("for Bob")
		bob.wantHeard("for Bob")
		if w.process(1).closed || !w.process(2).closed {
			t.Error("only Ana's instance should have been stopped")
		}
	})
}

func TestASharedServerThatCannotRunTwiceStillServesTheCall(t *testing.T) {
	inBusySharedWorld(t, func(w *world, ana, _ *client) {
		w.startError = errors.New("its port is taken")
		call := ana.call("ask")
		w.process(1).ask("whose?")
		w.process(1).finish("went on without")
		call.want("went on without")
		ana.wantHeard()
	})
}

func TestARemovedSharedServerFinishesAnAccountsOwnCall(t *testing.T) {
	inBusySharedWorld(t, func(w *world, ana, _ *client) {
		call := ana.call("ask")
		w.hub.Configure(nil, nil, nil)
		w.wait(0)
		w.process(2).finish("done")
		call.want("done")
		if !w.process(1).closed || !w.process(2).closed {
			t.Error("an instance is left running")
		}
	})
}
