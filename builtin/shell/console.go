package shell

import (
	"cmp"
	"fmt"
	"io"
	"strings"
)

// This file serves a caller that shows a command's output itself, as a client's own shell tool does.

// tee writes to a console too. One that has gone is no reason to stop reading: the command is stopped by other means.
type tee struct{ out, console io.Writer }

func (t tee) Write(data []byte) (int, error) {
	_, _ = t.console.Write(data)
	return t.out.Write(data)
}

func (c *command) withConsole(out io.Writer) io.Writer {
	if c.call.Console == nil {
		return out
	}
	return tee{out, c.call.Console.Output}
}

// tellConsole adds toolgate's notes to the output, and says how the command ended.
func (c *command) tellConsole(end ending, notes []string) {
	console := c.call.Console
	if console == nil {
		return
	}
	if text := strings.TrimPrefix(withNotes("", notes), "\n"); text != "" {
		// The caller's own tool may have no such input.
		text = strings.ReplaceAll(text, "repeat the call with", "call toolgate's Bash tool with")
		fmt.Fprintln(console.Output, text)
	}
	console.Ran, console.Status, console.Dir = true, end.code, reportedDir(end.report)
	if end.killed != nil {
		console.Status, console.Dir = cmp.Or(end.code, 1), ""
	}
}
