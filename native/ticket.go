package native

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// RunScript redeems the ticket in the folder that it is given. It needs only to read, so it works inside a client's own sandbox too.
const RunScript = `#!/bin/sh
# A client runs this in place of a command that toolgate has judged. toolgate runs that, once, and sends its output here.
[ -p "$1/` + outputFile + `" ] || { echo "toolgate: this command has run already, or has lapsed" >&2; exit 126; }
cd -P . && IFS= read -r judged < "$1/` + judgedFile + `"
if [ "$PWD" != "$judged" ] && ! { echo "$PWD" > "$1/` + movedFile + `"; } 2>/dev/null; then
	echo "toolgate: the command was judged in $judged. To run it elsewhere, start it with cd." >&2
	exit 126
fi
cat "$1/` + outputFile + `"
read -r status < "$1/` + statusFile + `" || status=126
exit "$status"
`

// Script is where [RunScript] is kept.
func Script(stateDir string) string { return filepath.Join(stateDir, "clients", "run") }

// The files of a ticket.
const (
	// outputFile is a FIFO. Opening it starts the command, and closing it stops that.
	outputFile = "output"
	// judgedFile holds the directory that the command was judged in. movedFile is a FIFO for the one it is started in, if that differs.
	judgedFile = "judged"
	movedFile  = "moved"
	statusFile = "status"
	// afterFile is for the client's shell to source: it goes to the directory that the command ended in.
	afterFile = "after"
)

// keptTime is how long a ticket's folder stays after its command, for the client's shell to read.
const keptTime = time.Minute

// ticket is a folder by which a client starts one command, once.
type ticket struct {
	dir   string
	moved *os.File
}

// redemption is a client's start of a command.
type redemption struct {
	output *os.File
	// dir is set if that was in another directory than the one judged.
	dir string
}

func (t *ticket) file(name string) string { return filepath.Join(t.dir, name) }

func (t *ticket) discard() {
	t.moved.Close()
	_ = os.RemoveAll(t.dir)
}

func (t *ticket) finish(r *redemption, status int, dir string) {
	// If this fails, the script reports a failure.
	_ = errors.Join(
		os.WriteFile(t.file(statusFile), fmt.Appendln(nil, status), 0o600),
		os.WriteFile(t.file(afterFile), fmt.Appendf(nil, "cd %s\nreturn %d\n", quote(dir), status), 0o600),
	)
	r.output.Close()
	time.AfterFunc(keptTime, t.discard)
}
