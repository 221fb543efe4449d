package upstream

import (
	"testing"
	"time"

	"github.com/toolgate/toolgate/config"
)

func withTimeout(entry *config.Server, _ *Options) { entry.Timeout = 1000 }

// freeze starts the server, and has it answer nothing from then on.
func (w *world) freeze() *process {
	w.listed()
	w.process(1).frozen = true
	return w.process(1)
}

func TestAHungServerIsRestartedForTheNextCall(t *testing.T) {
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			inWorld(t, func(entry *config.Server, _ *Options) { entry.ProtocolVersion = version }, func(w *world) {
				w.answers["server/discover"] = modernHandshake
				me, hung := w.client("me", "A"), w.freeze()
				me.call("work").cancel()
				next := me.call("work")
				w.wait(probeLimit)
				w.process(2).finish("done")
				next.want("done")
				if len(hung.calls) != 1 || !hung.closed {
					t.Errorf("the hung process got %d calls; stopped: %v", len(hung.calls), hung.closed)
				}
			})
		})
	}
}

func TestShortTimeoutsDoNotKeepAHungServerAlive(t *testing.T) {
	inWorld(t, withTimeout, func(w *world) {
		me := w.client("me", "A")
		w.freeze()
		first := me.call("work")
		w.wait(time.Second)
		first.want("did not answer within 1s", "may have had its effect")
		for range 3 {
			held := me.call("work")
			w.wait(probeLimit / 3)
			held.want("did not answer within 1s")
			wantNotIn(t, held.outcome, "may have had its effect")
		}
		me.call("work")
		w.wait(time.Millisecond)
		w.process(2).finish("done")
	})
}

func TestAServerThatHangsAfterAnnouncingAChangeIsRestarted(t *testing.T) {
	inWorld(t, withTimeout, func(w *world) {
		w.freeze().say(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
		w.wait(defaultStartTimeout + probeLimit)
		w.client("me", "A").call("work")
		w.process(2).finish("done")
	})
}

func TestAServerThatAnswersProbesButNoCallsIsRestarted(t *testing.T) {
	for name, giveUp := range map[string]func(*world, *pending){
		"by its timeout": func(w *world, _ *pending) { w.wait(time.Minute) },
		"with an error for each cancellation": func(w *world, _ *pending) {
			w.wait(time.Minute)
			up := w.process(1)
			up.say(`{"jsonrpc":"2.0","id":` + up.calls[len(up.calls)-1] + `,"error":{"code":0,"message":"cancelled"}}`)
		},
		"by the client's": func(w *world, call *pending) { w.wait(longWait); call.cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(entry *config.Server, _ *Options) { entry.Timeout = 60_000 }, func(w *world) {
				me := w.client("me", "A")
				for range maxTimeouts {
					giveUp(w, me.call("work"))
				}
				w.wantStarts(1)
				me.call("work")
				w.wantStarts(2)
			})
		})
	}
}

func TestAWorkingServerIsNotRestarted(t *testing.T) {
	const progress = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":1,"progress":1}}`
	for name, history := range map[string]func(*world, *client){
		"calls are cancelled quickly": func(_ *world, me *client) {
			for range 2 * maxTimeouts {
				me.call("work").cancel()
			}
		},
		"many calls time out together": func(w *world, me *client) {
			for range 2 * maxTimeouts {
				me.call("work")
			}
			w.wait(time.Hour)
		},
		"slow calls report progress": func(w *world, me *client) {
			for range 2 * maxTimeouts {
				me.call("work")
				w.process(1).say(progress)
				w.wait(time.Hour)
			}
		},
		"slow calls are answered late": func(w *world, me *client) {
			for range 2 * maxTimeouts {
				me.call("work")
				w.wait(time.Hour)
				w.process(1).finish("late")
			}
		},
		"its one thread finished a cancelled call before the next came": func(w *world, me *client) {
			up := w.freeze()
			me.call("work").cancel()
			w.wait(time.Hour)
			up.finish("late")
		},
		"its one thread is on a call that someone still waits for": func(w *world, me *client) {
			w.freeze()
			me.call("work")
			me.call("work").cancel()
			w.wait(2 * probeLimit)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(entry *config.Server, _ *Options) { entry.Timeout = 60_000 }, func(w *world) {
				me := w.client("me", "A")
				history(w, me)
				me.callWith("work", `{"last":true}`)
				w.process(1).wantReceived(`"last":true`)
				w.wantStarts(1)
			})
		})
	}
}
