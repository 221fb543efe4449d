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
	run         func(*lab) error
}

func benchmarks() []benchmark {
	return []benchmark{
		{"start", "Start-up", benchStart},
		{"proxy", "Proxied calls", benchProxy},
		{"soak", "Soak", benchSoak},
		{"sandbox", "Sandbox", benchSandbox},
		{"search", "Search", benchSearch},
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
	l := &lab{}
	flag.StringVar(&l.toolgate, "toolgate", "", "the `binary` to measure (default: built from this checkout)")
	flag.StringVar(&l.tree, "tree", "", "a large source `tree`, such as linux-source-6.1, for search and sandbox")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, "usage: go run ./cmd/bench [flags] [benchmark...]\n\nbenchmarks:")
		for _, b := range benchmarks() {
			fmt.Fprint(os.Stderr, " ", b.name)
		}
		fmt.Fprint(os.Stderr, "\n\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	exitOn(l.runAll(flag.Args()))
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// lab is the scratch space and the programs of a run.
type lab struct {
	toolgate, tree string
	scratch, self  string
}

func (l *lab) runAll(names []string) (err error) {
	for _, name := range names {
		if !slices.ContainsFunc(benchmarks(), func(b benchmark) bool { return b.name == name }) {
			return fmt.Errorf("there is no benchmark %q", name)
		}
	}
	if l.self, err = os.Executable(); err != nil {
		return err
	}
	if l.scratch, err = os.MkdirTemp("", "toolgate-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(l.scratch)
	if l.toolgate == "" {
		l.toolgate = filepath.Join(l.scratch, "toolgate")
		build := exec.Command("go", "build", "-o", l.toolgate, "github.com/toolgate/toolgate/cmd/toolgate")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
	}
	for _, b := range benchmarks() {
		if len(names) == 0 || slices.Contains(names, b.name) {
			fmt.Printf("\n## %s\n\n", b.title)
			err = errors.Join(err, b.run(l))
		}
	}
	return err
}

// site is a scratch home and a workspace.
type site struct {
	home, dir string
}

func (l *lab) newSite() site {
	root := must(os.MkdirTemp(l.scratch, "site"))
	s := site{filepath.Join(root, "home"), filepath.Join(root, "project")}
	check(os.Mkdir(s.home, 0o755), os.Mkdir(s.dir, 0o755))
	return s
}

// command runs a program with a clean environment and no telemetry.
func (s site) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"HOME=" + s.home, "PATH=" + os.Getenv("PATH"), "USER=bench", "LANG=C.UTF-8", "TOOLGATE_TOKEN=" + benchToken,
		"DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1", "DISABLE_ERROR_REPORTING=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}
	return cmd
}

func (s site) write(name, content string) string {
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
