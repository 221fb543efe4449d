package search

import (
	"fmt"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolgate/toolgate/tool"
)

// The benchmarks search the tree named by SEARCH_BENCH_TREE. Their queries suit the Linux kernel's.
func startOnTree(b testing.TB, indexMB int) session {
	root := os.Getenv("SEARCH_BENCH_TREE")
	if root == "" {
		b.Skip("SEARCH_BENCH_TREE is not set")
	}
	s := start(b, indexMB, nil)
	s.Template.Conversation.SetRoot(root)
	return s
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// narrowQueries is how many of benchQueries have answers small enough to compare whole.
const narrowQueries = 19

var benchQueries = []grepInput{
	{Pattern: "kmalloc_array"}, {Pattern: "tcp_v4_connect"}, {Pattern: "mutex_lock"}, {Pattern: "no_such_symbol_here"},
	{Pattern: "zstd"}, {Pattern: "bpf"}, {Pattern: "TODO"}, {Pattern: `\bqdisc\b`}, {Pattern: "struct file_operations"},
	{Pattern: "use after free", IgnoreCase: true}, {Pattern: "deadlock", IgnoreCase: true}, {Pattern: "Jürgen"},
	{Pattern: "vfs_read|vfs_write|vfs_fsync"}, {Pattern: `static int \w+_probe\(`}, {Pattern: `spin_(un)?lock_bh\(&\w+->lock`},
	{Pattern: `EXPORT_SYMBOL.*sched`}, {Pattern: `^#include <linux/kvm`, Type: "c"}, {Pattern: `0xdead[0-9a-f]{4}`},
	{Pattern: `struct page \{.*?flags`, Multiline: true}, {Pattern: `[A-Z]{12}\d`}, {Pattern: "e"}, {Pattern: `\w+\s+\d{9}`}, {Pattern: `\bfd\b`}, {Pattern: `^\s*$`}, {Pattern: `\w{60}\(`},
}

// BenchmarkGrep reports how many times faster than ripgrep each query is, by the clock and in processor time.
func BenchmarkGrep(b *testing.B) {
	for _, setup := range []struct {
		name    string
		indexMB int
		limit   *int
	}{{"scan", 0, new(0)}, {"index", 200, nil}, {"unlimited", 200, new(0)}} {
		b.Run(setup.name, func(b *testing.B) {
			s := startOnTree(b, setup.indexMB)
			before := cpuTime()
			if setup.indexMB > 0 {
				s.catchUp()
				b.Logf("built in %v of processor time", cpuTime()-before)
			}
			var wall, cpu []float64
			for i, in := range benchQueries {
				for _, mode := range []string{modeFiles, modeContent, modeCount} {
					in.OutputMode, in.HeadLimit = mode, setup.limit
					b.Run(fmt.Sprintf("%s/%d:%s", mode, i, in.Pattern), func(b *testing.B) {
						byWall, byCPU := s.race(b, in)
						wall, cpu = append(wall, byWall), append(cpu, byCPU)
					})
				}
			}
			status, _ := os.ReadFile("/proc/self/status")
			_, peak, _ := strings.Cut(string(status), "VmHWM:")
			b.Logf("geometric mean %.1fx by the clock, %.1fx in processor time; peak resident %s kB", geometricMean(wall), geometricMean(cpu), strings.Fields(peak)[0])
		})
	}
}

func (s session) race(b *testing.B, in grepInput) (wall, cpu float64) {
	ripgrep, started := s.ripgrep(in), time.Now()
	_ = ripgrep.Run() // it fails when nothing matches
	theirWall, theirCPU := time.Since(started), ripgrep.ProcessState.UserTime()+ripgrep.ProcessState.SystemTime()
	input, before := string(tool.JSON(in)), cpuTime()
	for b.Loop() {
		if result := s.Run("Grep", input); result.IsError {
			b.Fatal(result)
		}
	}
	wall, cpu = float64(b.N)*float64(theirWall)/float64(b.Elapsed()), float64(b.N)*float64(theirCPU)/float64(cpuTime()-before)
	b.ReportMetric(wall, "x-wall")
	b.ReportMetric(cpu, "x-cpu")
	return wall, cpu
}

func geometricMean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}

// TestLargeTreeAsRipgrepDoes takes a minute, and runs only when a tree is named.
func TestLargeTreeAsRipgrepDoes(t *testing.T) {
	s := startOnTree(t, 200)
	s.catchUp()
	for i, in := range benchQueries[:narrowQueries] {
		in.OutputMode = []string{modeContent, modeCount, modeFiles}[i%3]
		s.agreesWithRipgrep(in)
	}
}

func BenchmarkGlob(b *testing.B) {
	s := startOnTree(b, 200)
	s.catchUp()
	for _, pattern := range []string{"**/*.rs", "*.c", "**/Kconfig", "*usb*", "drivers/net/**/*.h", "**/*.{dts,dtsi}", "**/sched/*.[ch]"} {
		b.Run(pattern, func(b *testing.B) {
			for b.Loop() {
				s.Run("Glob", string(tool.JSON(globInput{Pattern: pattern})))
			}
		})
	}
}
