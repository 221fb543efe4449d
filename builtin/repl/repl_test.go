package repl_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolgate/toolgate/builtin/repl"
	"github.com/toolgate/toolgate/internal/proc"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func TestMain(m *testing.M) {
	proc.Main()
	repl.Main()
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/toolgate/toolgate/internal/proc.(*reaperLink).start.func1")) // the reaper lasts as long as the process
}

type text struct {
	Text string `json:"text,omitempty"`
}

func fake(name string, run func(context.Context, string) (string, error)) *tool.Tool {
	return tool.New(tool.Spec{Name: name}, func(_ context.Context, _ *tool.Call, in text) (*tool.Plan, error) {
		return &tool.Plan{Run: func(ctx context.Context) (*tool.Result, error) {
			out, err := run(ctx, in.Text)
			return tool.Text(out), err
		}}, nil
	})
}

func start(t *testing.T, more ...*tool.Tool) *tooltest.Session {
	return tooltest.New(t, append(more, repl.Tool(),
		fake("Echo", func(_ context.Context, text string) (string, error) { return text, nil }),
		fake("Fail", func(context.Context, string) (string, error) { return "", errors.New("no luck") }))...)
}

// expect runs code. want is its exact result, or after a ! a part of its failure.
func expect(t *testing.T, s *tooltest.Session, timeout int, code, want string) {
	t.Helper()
	result := s.Run("REPL", fmt.Sprintf(`{"code":%s,"timeout":%d}`, tool.JSON(code), timeout))
	want, fails := strings.CutPrefix(want, "!")
	if got := result.String(); result.IsError != fails || got != want && (!fails || !strings.Contains(got, want)) {
		t.Errorf("%s\ngot (error %v) %.300s\nwant %s", code, result.IsError, got, want)
	}
}

func TestWaitingInputIsBoundedAcrossTurns(t *testing.T) {
	s := start(t, fake("Wait", func(ctx context.Context, _ string) (string, error) {
		<-ctx.Done()
		return "", nil
	}))
	expect(t, s, 0, `text = "x".repeat(12e6); for (;;) { tools.Wait({text}); await tools.Echo() }`, "!over 32 MB of input")
	expect(t, s, 0, `for (i = 0; i < 3; i++) await tools.Fail({text}).catch(() => 0); i`, "3\n[3 of 3 tool call(s) failed. The first was Fail: no luck]")
}

func TestLanguageAndState(t *testing.T) {
	s := start(t)
	for _, c := range [][2]string{
		{`1 + 1 // two`, `2`},
		{`_ * 2;`, `4`},
		{`const a = await tools.Echo({text: "é😀"}); let {b, c: [d = 4, ...e]} = {b: 2, c: [, 5]}, f; var g = 7`, `(no value)`},
		{`[a, b, d, e, f, g]`, `["é😀",2,4,[5],null,7]`},
		{`const a = 1; a`, `1`},
		{`"use strict"; const h = twice(2); function twice(n) { return n * 2 }; class Box { n = h }`, `(no value)`},
		{`twice(new Box().n)`, `8`},
		{`for (var i = 0; i < 3; i++) { let inner = i }`, `(no value)`},
		{`[i, typeof inner]`, `[3,"undefined"]`},
		{`if (a) return "early"; "late"`, `early`},
		{`{a: 1, b: {}}`, `{"a":1,"b":{}}`},
		{`console.log("n", 1, {a}); null`, "n 1 {\"a\":1}\nnull"},
		{`const o = {m: new Map([[1, 2n]]), twice: [e, e]}; o.o = o; o`, `{"m":[[1,"2"]],"twice":[[5],[5]],"o":"[circular]"}`},
		{`Object.keys(tools)`, `["REPL","Echo","Fail"]`},
		{`tools.Echo({text: "not awaited"})`, `not awaited`},
		{`await tools.REPL({code: "a + 1"})`, `2`},
		{`[typeof require, typeof fetch, typeof process, typeof setTimeout].join()`, `undefined,undefined,undefined,undefined`},
		{"eval('1\\n//# sourceMappingURL=missing.map')\n//# sourceMappingURL=missing.map", `1`},
		{"const kept = 1\nawait tools.Fail()", `!Error: Fail: no luck (line 2)`},
		{`kept`, `1`},
		{`tools.Fail(); 1`, "1\n[1 of 1 tool call(s) failed. The first was Fail: no luck]"},
		{`await tools.Echo(); missing`, `!1 tool call(s) were made`},
		{`await tools.Nope()`, `!no tool is named`},
		{"1\nlet = = 2", `!SyntaxError: Unexpected token = (line 2)`},
		{`}); (function () {`, `!SyntaxError`},
		{`await new Promise(() => {})`, `!nothing will settle`},
		{`(function f() { f() })()`, `!too deeply`},
		{`for (;;) console.log("x".repeat(1000))`, `!printed over 1 MB`},
		{`for (;;) tools.Echo()`, `!more than 10000 tool calls`},
		{`kept`, `1`},
	} {
		expect(t, s, 0, c[0], c[1])
	}
}

func TestLimits(t *testing.T) {
	s := start(t)
	expect(t, s, 50, `let kept = 1; await tools.Echo(); try { for (;;); } catch {}`, "!ran out of time")
	expect(t, s, 0, `kept`, "1")
	expect(t, s, 50, `/^(a+)+(?=b)/.test("a".repeat(100))`, "!variables are lost")
	expect(t, s, 0, `const all = []; for (;;) all.push(new ArrayBuffer(64 << 20))`, "!more than 512 MB")
	expect(t, s, 0, `typeof all`, "undefined")
}

func TestCallsRunAtOnce(t *testing.T) {
	var arrived sync.WaitGroup
	arrived.Add(3)
	s := start(t, fake("Meet", func(_ context.Context, text string) (string, error) {
		arrived.Done()
		arrived.Wait()
		return text, nil
	}))
	expect(t, s, 0, `await Promise.all(["a", "b", "c"].map(text => tools.Meet({text})))`, `["a","b","c"]`)
	expect(t, s, 0, `(await Promise.all(Array.from({length: 100}, () => tools.Echo()))).length`, `100`)
}

func TestWaitingIsNotCounted(t *testing.T) {
	const limit = 400
	s := start(t, fake("Slow", func(context.Context, string) (string, error) {
		time.Sleep(2 * limit * time.Millisecond)
		return "late", nil
	}))
	expect(t, s, limit, `await tools.Slow()`, "late")
}

func TestCancellingReachesInnerCallsAndKeepsState(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := start(t, fake("Hang", func(ctx context.Context, _ string) (string, error) {
		cancel()
		<-ctx.Done()
		return "", ctx.Err()
	}))
	result := s.Call(ctx, tool.Call{Tool: "REPL", Input: []byte(`{"code":"let step = 1; try { await tools.Hang() } finally { step = 2 }"}`)})
	if !strings.Contains(result.String(), "cancelled") {
		t.Errorf("got %s", result)
	}
	expect(t, s, 0, `step`, "1")
}
