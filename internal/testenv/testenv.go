// Package testenv is how a test says that it needs a program besides Go. Without the program
// the test skips, except in CI, where it fails: CI installs every program, so a skip there would hide a test for good.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"
)

// InCI reports whether the variable CI is true.
func InCI() bool {
	inCI, _ := strconv.ParseBool(os.Getenv("CI"))
	return inCI
}

// Need ends the test unless all the programs are on PATH. It returns the path of the first.
func Need(t testing.TB, program string, more ...string) string {
	t.Helper()
	for _, name := range more {
		Need(t, name)
	}
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, "%s is not on PATH", program)
	}
	return path
}

// Missing ends a test that has found by other means that a program is not installed, or does not work.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	why := fmt.Sprintf(format, args...)
	if InCI() {
		t.Fatal(why + "; .ci/run must install what a test needs")
	}
	t.Skip(why)
}
