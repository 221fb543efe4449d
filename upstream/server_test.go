package upstream

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/toolgate/toolgate/config"
)

func restarting(_ *config.Server, options *Options) { options.AutoRestart = true }

func (w *world) wantHealth(want Health) {
	w.t.Helper()
	if got := w.status().Health; got != want {
		w.t.Fatalf("the server is %s, want %s", got, want)
	}
}

func TestHealthFollowsTheConnection(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		w.wantHealth(Idle)
		delete(w.answers, "initialize")
		w.hub.Warm()
		w.wait(0)
		w.wantHealth(Starting)
		w.process(1).say(`{"jsonrpc":"2.0","id":1,"result":` + legacyHandshake + `}`)
		w.wantHealth(Connected)
		w.process(1).exit()
		w.wait(time.Hour)
		w.wantHealth(Failed)
		w.wantStarts(1) // without AutoRestart, only a call starts it again
	})
}

func TestCallsThatArriveTogetherShareOneStart(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		delete(w.answers, "initialize")
		me := w.client("me", "A")
		first, second := me.call("work"), me.call("work")
		first.cancel()
		w.process(1).say(`{"jsonrpc":"2.0","id":1,"result":` + legacyHandshake + `}`)
		w.process(1).finish("done")
		second.want("done")
		w.wantStarts(1)
	})
}

func TestRestartsBackOffAndThenWaitForACall(t *testing.T) {
	inWorld(t, restarting, func(w *world) {
		w.startError = errors.New("no such module")
		w.hub.Warm()
		w.wait(time.Hour)
		var gaps []time.Duration
		for i := 1; i < len(w.starts); i++ {
			gaps = append(gaps, w.starts[i].Sub(w.starts[i-1]))
		}
		if got := fmt.Sprint(gaps); got != "[0s 100ms 300ms 700ms 1.5s 3.1s 6.3s 12.7s]" {
			t.Errorf("the waits were %s", got)
		}
		wantIn(t, fmt.Sprint(w.hub.Outages()), `"up" could not be started`)

		me := w.client("me", "A")
		me.call("work").want("no such module")
		me.call("work").want("no such module; the next try is in 30s")
		w.startError = nil
		w.wait(maxBackoff)
		call := me.call("work")
		w.process(1).finish("done")
		call.want("done")
	})
}

func TestAProbeDoesNotWaitOutTheBackoff(t *testing.T) {
	inWorld(t, restarting, func(w *world) {
		w.startError = errors.New("no such module")
		w.hub.Warm()
		w.wait(20 * time.Second) // a restart is not due yet
		w.startError = nil
		statuses, err := w.hub.Statuses(w.t.Context(), true)
		if err != nil || statuses[0].Health != Connected {
			t.Errorf("got %+v, %v", statuses, err)
		}
	})
}

func TestEarlierFailuresAreForgotten(t *testing.T) {
	for name, goWell := range map[string]func(*world){
		"after an answered call": func(w *world) {
			w.client("me", "A").call("work")
			w.process(3).finish("done")
		},
		"after a connection that lasted": func(w *world) { w.wait(stableAfter + time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, restarting, func(w *world) {
				w.listed()
				w.process(1).exit()
				w.process(2).exit()
				w.wantStarts(2)
				w.wait(firstBackoff)
				goWell(w)
				w.process(3).exit()
				w.wantStarts(4)
			})
		})
	}
}

func TestAServerThatWantsALoginIsTriedOnlyByCalls(t *testing.T) {
	inWorld(t, restarting, func(w *world) {
		w.startError = ErrLoginNeeded
		for range 10 {
			w.client("me", "A").call("work").want("wants a login")
		}
		w.wait(time.Hour)
		w.wantStarts(10)
		w.wantHealth(NeedsLogin)
	})
}

func TestASilentServerHoldsUpTheFirstListOnlyBriefly(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		delete(w.answers, "initialize")
		started := time.Now()
		w.wantListed("[]")
		w.wantListed("[]")
		if took := time.Since(started); took != listGrace {
			t.Errorf("two lists took %v", took)
		}
		call := w.client("me", "A").call("work")
		w.wait(defaultStartTimeout)
		call.want("did not start within 30s")
		if !w.process(1).closed {
			t.Error("the process was left running")
		}
	})
}

func TestARememberedListStartsNothingUntilItIsOld(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		first := w.listed()
		w.restart()
		w.hub.Warm()
		w.wantListed(first)
		w.wantStarts(1)

		w.wait(listingLifetime + time.Second)
		w.hub.Warm()
		w.wait(0)
		w.wantStarts(2)
	})
}

func TestACallIsRepeatedOnlyIfItWasNotDelivered(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		me := w.client("me", "A")
		w.listed()
		w.process(1).sendError = undelivered{errors.New("broken pipe")}
		call := me.call("work")
		if len(w.process(2).calls) != 1 {
			t.Fatal("the call was not sent to the new process")
		}
		w.process(2).exit()
		call.want("exited with status 1", "may have had its effect, so it was not repeated")
		w.wantStarts(2)
	})
}

func TestAChangedEntryLetsCallsInFlightFinish(t *testing.T) {
	inWorld(t, nil, func(w *world) {
		me := w.client("me", "A")
		before := me.call("work")
		w.hub.Configure([]config.Server{w.entry}, nil, nil)
		me.call("work")
		w.wantStarts(1)

		w.entry.Args = []string{"--new"}
		w.hub.Configure([]config.Server{w.entry}, nil, nil)
		after := me.call("work")
		w.process(2).finish("new")
		w.process(1).finish("old")
		before.want("old")
		after.want("new")
		if w.process(1).closed {
			t.Fatal("the old process was stopped with a call in flight")
		}
		w.process(1).finish("old")
		if !w.process(1).closed {
			t.Error("the old process was left running")
		}
	})
}

func TestCloseEndsCallsAndRestartsNothing(t *testing.T) {
	inWorld(t, restarting, func(w *world) {
		call := w.client("me", "A").call("work")
		w.hub.Close()
		w.wait(time.Hour)
		call.want("it was stopped")
		w.wantStarts(1)
		if !w.process(1).closed {
			t.Error("the process was left running")
		}
	})
}

func TestAUsersHubListsFromItsParentAndCallsItsOwnInstance(t *testing.T) {
	for _, isShared := range []bool{false, true} {
		inWorld(t, func(entry *config.Server, options *Options) { entry.Shared, options.MultiUser = isShared, true }, func(w *world) {
			teamList := w.listed()
			options := w.hub.Options
			options.Parent, options.StateDir = w.hub, w.t.TempDir()
			w.hub = w.newHub(options)
			w.wantListed(teamList)
			w.wantStarts(1)

			w.client("ana", "A").call("work")
			called := slices.IndexFunc(w.processes, func(p *process) bool { return len(p.calls) > 0 })
			if want := map[bool]int{true: 0, false: 1}[isShared]; called != want {
				t.Errorf("shared is %v, and process %d was called", isShared, called+1)
			}
		})
	}
}
