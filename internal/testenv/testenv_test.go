package testenv

import (
	"os"
	"runtime"
	"sync"
	"testing"
)

// recorder is a test that notes how it was ended.
type recorder struct {
	testing.TB
	ending string
}

func (r *recorder) Fatal(...any) { r.end("failed") }
func (r *recorder) Skip(...any)  { r.end("skipped") }

func (r *recorder) end(how string) {
	r.ending = how
	runtime.Goexit()
}

func TestAMissingProgramFailsOnlyInCI(t *testing.T) {
	present, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ ci, second, want string }{
		{"", "no-such-program", "skipped"},
		{"false", "no-such-program", "skipped"},
		{"true", "no-such-program", "failed"},
		{"true", present, ""},
	} {
		t.Setenv("CI", c.ci)
		test := &recorder{TB: t}
		var running sync.WaitGroup
		running.Go(func() { Need(test, present, c.second) })
		running.Wait()
		if test.ending != c.want {
			t.Errorf("CI=%s, %s: the test %s", c.ci, c.second, test.ending)
		}
	}
}
