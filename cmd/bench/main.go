// Command bench measures toolgate beside the alternatives, in one run, and prints Markdown tables.
// It runs on Linux. A peer that is not on PATH (claude, rg) is left out of its table.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

type benchmark struct {
	name, title string
	run         func(*suite) error
}

func benchmarks() []benchmark {
	return []benchmark{
		{"start", "Start-up", benchStart},
		{"proxy", "Proxied calls", benchProxy},
		{"soak", "Soak", benchSoak},
		{"sandbox", "Sandbox", benchSandbox},
		{"undo", "Commands with undo", benchUndo},
		{"edge", "Downloads and masking", benchEdge},
		{"hook", "A client's own tools", benchHook},
		{"search", "Search", benchSearch},
		{"windows", "Many windows", benchWindows},
		{"tools", "Tools", benchTools},
		{"toolsearch", "ToolSearch", benchToolSearch},
		{"agent", "Agent", benchAgent},
		{"team", "Team", benchTeam},
	}
}

func main() {
	if role := os.Getenv(roleVariable); role != "" {
		exitOn(playRole(role))
		return
	}
	b := &suite{}
	flag.StringVar(&b.toolgate, "toolgate", "", "the `binary` to measure (default: built from this checkout)")
	flag.StringVar(&b.tree, "tree", "", "a large source `tree`, such as linux-source-6.1, for search, windows, sandbox and hook")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: go run ./cmd/bench [flags] [benchmark...]\n\nbenchmarks:")
		for _, each := range benchmarks() {
			fmt.Fprint(os.Stderr, " ", each.name)
		}
		fmt.Fprint(os.Stderr, "\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	exitOn(b.runAll(flag.Args()))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// suite is the scratch space and the programs of a run.
type suite struct {
	toolgate, tree string
	scratch, self  string
}

func (b *suite) runAll(names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(benchmarks(), func(each benchmark) bool { return each.name == name }) {
			return fmt.Errorf("there is no benchmark %q", name)
		}
	}
	b.self, err = os.Executable()
	if err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp("", "toolgate-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if b.toolgate == "" {
		b.toolgate = filepath.Join(b.scratch, "toolgate")
		build := exec.Command("go", "build", "-o", b.toolgate, "github.com/toolgate/toolgate/cmd/toolgate")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	for _, each := range benchmarks() {
		if len(names) == 0 || slices.Contains(names, each.name) {
			fmt.Printf("\n## %s\n\n", each.title)
			err = errors.Join(err, each.run(b))
		}
	}
	return err
}

// fixture is a scratch home and a workspace.
type fixture struct {
	home, dir string
}

func (b *suite) newFixture() fixture {
	root := must(os.MkdirTemp(b.scratch, "fixture"))
	s := fixture{filepath.Join(root, "home"), filepath.Join(root, "project")}
	check(os.Mkdir(s.home, 0o755), os.Mkdir(s.dir, 0o755))
	return s
}

// command runs a program with a clean environment and no telemetry.
func (s fixture) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "USER=bench", "LANG=C.UTF-8", "TOOLGATE_TOKEN=" + benchToken,
		"DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1", "DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
	return cmd
}

func (s fixture) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	return path
}

func onPath(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// check ends the run at an error: a figure from a run that went wrong is worth nothing.
func check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func printHeader(cells ...string) {
	printRow(cells...)
	fmt.Println("|" + strings.Repeat("---|", len(cells)))
}

func printRow(cells ...string) {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	fmt.Println("| " + strings.Join(cells, " | ") + " |")
}
