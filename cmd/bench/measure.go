package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

func percentile[T cmp.Ordered](values []T, p float64) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[min(len(sorted)-1, int(p*float64(len(sorted))))]
}

func median[T cmp.Ordered](values []T) T { return percentile(values, 0.5) }

func geometricMean(values []float64) float64 {
	sum := 0.0
	for _, value := range values {
		sum += math.Log(value)
	}
	return math.Exp(sum / float64(len(values)))
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// medianTime runs work n times.
func medianTime(n int, work func()) time.Duration {
	times := make([]time.Duration, n)
	for i := range times {
		times[i] = timed(work)
	}
	return median(times)
}

// cpuTime is what a process's threads have used, not counting its children.
func cpuTime(pid int) (total time.Duration) {
	for _, path := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		if stat, err := os.ReadFile(path); err == nil {
			total += time.Duration(must(strconv.ParseInt(strings.Fields(string(stat))[0], 10, 64)))
		}
	}
	return total
}

// memoryMB reads a field of a process's status: VmRSS, or VmHWM for its peak.
func memoryMB(pid int, field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// awaitIdle returns once a process has stopped using the CPU.
func awaitIdle(pid int) {
	for {
		before := cpuTime(pid)
		time.Sleep(500 * time.Millisecond)
		if cpuTime(pid)-before <= 5*time.Millisecond {
			return
		}
	}
}

// ms writes a duration with about three digits.
func ms(d time.Duration) string {
	value := float64(d) / float64(time.Millisecond)
	wholeDigits := int(math.Floor(math.Log10(value))) + 1
	decimals := max(0, min(2, 3-wholeDigits))
	return strconv.FormatFloat(value, 'f', decimals, 64) + " ms"
}

func us(d time.Duration) string { return fmt.Sprintf("%d µs", d.Microseconds()) }

func mb(value float64) string { return fmt.Sprintf("%.1f MB", value) }

// ratio writes how many times larger the first value is.
func ratio[T int | float64 | time.Duration](theirs, ours T) string {
	return fmt.Sprintf("%.1fx", float64(theirs)/float64(ours))
}
