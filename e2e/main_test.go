//go:build linux

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/toolgate/toolgate/tool/tooltest"
)

// binary is toolgate, built once for all tests.
var binary string

// dependOnSources has to run in a test: go test does not watch TestMain.
var dependOnSources = sync.OnceFunc(func() { tooltest.DependOn("..") })

func TestMain(m *testing.M) {
	if role := os.Getenv(fixtureVariable); role != "" {
		runFixture(role)
		return
	}
	dir, err := os.MkdirTemp("", "toolgate-e2e "+tooltest.AwkwardName)
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "toolgate")
	flag.Parse()
	build := exec.Command("go", slices.Concat([]string{"build"}, buildFlags(), []string{"-o", binary, "./cmd/toolgate"})...)
	build.Dir = ".."
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building toolgate: %v\n%s", err, output))
	}
	status := m.Run()
	if reportRaces() {
		status = 1
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// buildFlags give the binary the instruments that the tests have.
func buildFlags() []string {
	flags := []string{fmt.Sprintf("-race=%t", detectsRaces())}
	if testing.CoverMode() != "" {
		flags = append(flags, "-covermode="+testing.CoverMode(), "-coverpkg=./...")
	}
	return flags
}

// instrumentEnv tells the binary's instruments where to write. Its coverage goes beside that of the tests.
func instrumentEnv() []string {
	env := []string{raceLog()}
	if testing.CoverMode() != "" {
		env = append(env, "GOCOVERDIR="+flag.Lookup("test.gocoverdir").Value.String())
	}
	return env
}

// detectsRaces reports whether the tests were built with -race, as the binary then is.
func detectsRaces() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// raceLog is the variable that has the binary write its races beside itself, where no test can overlook them.
func raceLog() string {
	return fmt.Sprintf("GORACE=atexit_sleep_ms=0 log_path='%s.race'", binary)
}

func reportRaces() (found bool) {
	logs, _ := filepath.Glob(binary + ".race.*")
	for _, log := range logs {
		text, _ := os.ReadFile(log)
		fmt.Printf("%s\n", text)
	}
	return logs != nil
}
