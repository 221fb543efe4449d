package repl

import (
	_ "embed"
	"encoding/json"
	"errors"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"time"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"

	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	role = "toolgate-repl"

	maxMemory       = 512 << 20
	exitOutOfMemory = 3
	maxCallDepth    = 5000
	maxOutput       = 1 << 20
	// maxInputs bounds the input of the calls that have not ended, which the parent holds.
	maxInputs    = 32 << 20
	watchEvery   = 5 * time.Millisecond
	outOfTime    = "the code ran out of time; raise timeout, or do the work in parts"
	tooMuchInput = "the code was stopped, since its tool calls at one time hold over 32 MB of input"
)

//go:embed prelude.js
var prelude string

// Main must be called early in main. In a process started as the engine it never returns.
func Main() {
	if !proc.IsHelper(role) {
		return
	}
	debug.SetMemoryLimit(maxMemory * 3 / 4) // so that garbage does not count
	debug.SetMaxStack(maxMemory / 4)
	e, requests, replies := newEngine(), json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var r request
		if requests.Decode(&r) != nil || replies.Encode(e.serve(r)) != nil {
			os.Exit(0)
		}
	}
}

// engine is the interpreter. All that it offers beyond the language is in prelude.js.
type engine struct {
	vm            *goja.Runtime
	start, resume goja.Callable
	lastCall      int
	outcomes      map[int]*outcome

	// These belong to the request being served.
	calls  []innerCall
	inputs int
	output strings.Builder
}

func newEngine() *engine {
	e := &engine{vm: goja.New(), outcomes: map[int]*outcome{}}
	e.vm.SetParserOptions(parser.WithDisableSourceMaps) // a source map comment would open a file
	e.vm.SetMaxCallStackSize(maxCallDepth)
	setUp, _ := goja.AssertFunction(must(e.vm.RunScript("prelude", prelude)))
	exports := must(setUp(nil, e.vm.ToValue(e.request), e.vm.ToValue(e.print), e.vm.ToValue(e.finish))).ToObject(e.vm)
	e.start, _ = goja.AssertFunction(exports.Get("start"))
	e.resume, _ = goja.AssertFunction(exports.Get("resume"))
	return e
}

func must(value goja.Value, err error) goja.Value {
	if err != nil {
		panic("prelude.js: " + err.Error())
	}
	return value
}

func (e *engine) request(name, input string) int {
	e.lastCall++
	call := innerCall{e.lastCall, name, input}
	e.calls = append(e.calls, call)
	e.inputs += call.size()
	if e.inputs > maxInputs {
		e.vm.Interrupt(tooMuchInput)
	} else if len(e.calls) > maxCalls {
		e.vm.Interrupt(errTooManyCalls.Error())
	}
	return e.lastCall
}

func (e *engine) print(line string) {
	e.output.WriteString(strings.ToValidUTF8(line[:min(len(line), maxOutput)], "") + "\n")
	if e.output.Len() > maxOutput {
		e.vm.Interrupt("the code printed too much")
	}
}

func (e *engine) finish(run int, failed bool, text string) {
	if len(text) > maxOutput {
		text, _ = termtext.Clip(text, maxOutput)
		if failed {
			text += "\n[Cut at 1 MB. Catch the error to keep all of it.]"
		} else {
			text += "\n[Cut at 1 MB. The whole value is in the variable _.]"
		}
	}
	e.outcomes[run] = &outcome{text, failed}
}

func (e *engine) serve(r request) reply {
	e.calls, e.inputs = nil, r.PendingBytes
	e.output.Reset()
	began := time.Now()
	stopWatching := e.watch(r.Budget)
	err := e.advance(r)
	stopWatching()
	e.vm.ClearInterrupt()

	answer := reply{Output: e.output.String(), Took: time.Since(began), Outcome: e.outcomes[r.Run]}
	delete(e.outcomes, r.Run)
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		answer.Stopped = interrupt.Value().(string)
	} else if _, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		answer.Stopped = "the code was stopped, since its functions call each other too deeply"
	} else if err != nil {
		answer.Outcome = &outcome{err.Error(), true}
	} else {
		answer.Calls = e.calls
	}
	return answer
}

func (e *engine) advance(r request) error {
	if r.Call != 0 {
		_, err := e.resume(nil, e.vm.ToValue(r.Call), e.vm.ToValue(r.Failed), e.vm.ToValue(r.Text))
		return err
	}
	program, err := compile(r.Code)
	if err != nil {
		return err
	}
	body, err := e.vm.RunProgram(program)
	if err == nil {
		_, err = e.start(nil, e.vm.ToValue(r.Run), body, e.vm.ToValue(r.Tools))
	}
	return err
}

// watch enforces the limits on time and memory until stop is called.
func (e *engine) watch(budget time.Duration) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		deadline, ticks := time.After(budget), time.Tick(watchEvery)
		for {
			select {
			case <-stopped:
				return
			case <-deadline:
				e.vm.Interrupt(outOfTime)
			case <-ticks:
				checkMemory()
			}
		}
	}()
	return func() {
		stopped <- struct{}{}
		checkMemory()
	}
}

// checkMemory ends the process, since what takes the memory may well be held by a variable.
func checkMemory() {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	if heap[0].Value.Uint64() > maxMemory {
		os.Exit(exitOutOfMemory)
	}
}
