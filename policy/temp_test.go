package policy_test

import "testing"

func TestSandboxTempFolder(t *testing.T) {
	f := newFixture(t)
	usual := []string{"allow Bash(go test *)", "deny Read(.env)"}
	for _, c := range []struct {
		want, command string
		sandboxed     bool
		settings      []string
	}{
		{"allow", `go test > "$TMPDIR/out" 2>&1; tail "$TMPDIR/out"`, true, usual},
		{"allow", `go test | tee $TMPDIR/out.$$; grep x ${TMPDIR}/out.$$`, true, usual},
		{"allow", `t=$(mktemp); go test > "$t"; cat "$t"`, true, usual},
		{"ask", `echo > "$TMPDIR/out"`, false, usual},
		{"ask", `go test > /tmp/tmp.XXXXXXXXXX`, true, append(usual, "exclude go")},
		{"ask", `cat "$TMPDIR/../x"`, true, usual},
		{"ask", `cat "$TMPDIR/$X"`, true, usual},
		{"ask", `cat "$TMPDIR"x/y`, true, usual},
		{"ask", `TMPDIR=$X; cat "$TMPDIR/y"`, true, usual},
		{"ask", "cat \"$X\"\x01\x02/y", true, usual},
		{"ask", `t=$(mktemp -d); cat "$t/../x"`, true, usual},
		{"deny", `cat .env > "$TMPDIR/out"`, true, usual},
		{"deny", `echo > "$TMPDIR/out"`, true, []string{"mode plan"}},
		{"ask", `echo > "$TMPDIR/out"`, true, []string{"deny Edit"}},
	} {
		req := f.request("Bash", c.command)
		if c.sandboxed {
			req.Sandbox = wholeSandbox
		}
		f.check(c.command, f.policy(c.settings...), req, []string{c.want})
	}
}
