package main

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// query is a search of the kind that agents make. The patterns suit the Linux kernel's tree.
type query struct {
	pattern, mode string
	ignoreCase    bool
}

func queries() (all []query) {
	modes := []string{"files_with_matches", "content", "count"}
	for i, pattern := range []string{
		"tcp_sendmsg_locked", "kvm_arch_vcpu_ioctl_run", "ext4_journal_start", "struct page_pool", "CONFIG_PREEMPT_RT", "vmalloc_to_page",
		"drm_atomic_commit", "Linus Torvalds", "nfs_lookup", `static int \w+_suspend\(`, `^#include <linux/bpf\.h>`, `spin_lock_irqsave\(&\w+->lock`,
		`MODULE_AUTHOR\(".*Intel`, `\bkfree_rcu\(`, `usb_(alloc|free)_urb`, "copy_from_user|copy_to_user", "TODO|FIXME|XXX", "i2c_smbus_read_(byte|word)_data",
		"(?i)deadlock", "(?i)out of memory", "(?i)wireguard", "mmap", "futex", "zswap", "rcu", "no_such_symbol_anywhere", `qwerty\d+uiop`,
		"(?i)kubernetes operator", "EXPORT_SYMBOL_GPL", "mutex_unlock", "return -EINVAL;", "devm_kzalloc", "Jürgen",
	} {
		pattern, ignoreCase := strings.CutPrefix(pattern, "(?i)")
		all = append(all, query{pattern, modes[i%len(modes)], ignoreCase})
	}
	return all
}

// input asks for the whole answer, or with a limit for as many lines.
func (q query) input(limit int) object {
	return object{"pattern": q.pattern, "output_mode": q.mode, "-i": q.ignoreCase, "head_limit": limit}
}

func (q query) ripgrep(s fixture) *exec.Cmd {
	args := []string{"--hidden", map[string]string{"files_with_matches": "-l", "content": "-n", "count": "-c"}[q.mode], "-e", q.pattern}
	if q.ignoreCase {
		args = append(args, "-i")
	}
	return s.command("rg", args...)
}

// head returns a command's output, ending it after limit lines unless that is 0.
func head(cmd *exec.Cmd, limit int) (lines []string) {
	out := must(cmd.StdoutPipe())
	check(cmd.Start())
	scanner := bufio.NewScanner(out)
	scanner.Buffer(nil, 64<<20)
	for scanner.Scan() {
		lines = append(lines, scanner.Text())
		if len(lines) == limit {
			break
		}
	}
	check(scanner.Err())
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	return lines
}

func benchSearch(b *suite) error {
	if b.tree == "" || !onPath("rg") {
		fmt.Println("Skipped: it needs -tree, and rg on PATH.")
		return nil
	}
	for _, dir := range []string{b.tree, filepath.Join(b.tree, "include")} {
		s := b.newFixture()
		s.dir = dir
		if err := b.searchTree(s, dir == b.tree); err != nil {
			return err
		}
	}
	return nil
}

func (b *suite) searchTree(s fixture, detailed bool) error {
	const page = 250
	all := queries()
	files := len(head(s.command("rg", "--files", "--hidden"), 0))
	head(all[0].ripgrep(s), 0) // warms the cache
	c := startStdio(s.command(b.toolgate, "serve"))
	defer s.closeAll(c)
	call(c, "Grep", all[0].input(0))
	building := timed(s.awaitIndex)

	compare := func(q query, limit int) (theirs, ours time.Duration) {
		return medianTime(3, func() { head(q.ripgrep(s), limit) }), medianTime(5, func() { call(c, "Grep", q.input(limit)) })
	}
	var whole, paged []float64
	if detailed {
		printHeader("Pattern", "Mode", "Lines", "ripgrep", "toolgate", "Ratio")
	}
	for _, q := range all {
		theirs, ours := compare(q, 0)
		whole = append(whole, float64(theirs)/float64(ours))
		lines := head(q.ripgrep(s), 0)
		got := placesIn(wholeText(call(c, "Grep", q.input(0))), q.mode)
		if len(lines) > 0 && !slices.Equal(got, placesIn(lines, q.mode)) {
			return fmt.Errorf("for %q toolgate's %d lines are not ripgrep's %d", q.pattern, len(got), len(lines))
		}
		if detailed {
			label := "`" + q.pattern + "`"
			if q.ignoreCase {
				label += " `-i`"
			}
			printRow(label, q.mode, fmt.Sprint(len(lines)), ms(theirs), ms(ours), ratio(theirs, ours))
		}
		// Counts are totalled over all pages, so for them a page is the whole search.
		if q.mode != "count" && len(lines) > page {
			theirs, ours = compare(q, page)
		}
		paged = append(paged, float64(theirs)/float64(ours))
	}

	fmt.Println()
	printHeader(fmt.Sprintf("%d files", files), "ripgrep", "toolgate", "Ratio")
	printRow(fmt.Sprintf("%d queries, whole answers: geometric mean", len(all)), "", "", fmt.Sprintf("%.1fx", geometricMean(whole)))
	printRow("The same, both stopping at 250 lines", "", "", fmt.Sprintf("%.1fx", geometricMean(paged)))
	row := func(name string, theirs, ours time.Duration) {
		printRow(name, ms(theirs), ms(ours), ratio(theirs, ours))
	}
	for _, pattern := range []string{`\b[A-Z]\w{60,}\b`, `^\s{40,}\S`} {
		theirs, ours := compare(query{pattern: pattern, mode: "count"}, 0)
		row("Cannot be narrowed: `"+pattern+"`", theirs, ours)
	}
	for _, pattern := range []string{"**/*.h", "**/*sched*", "**/Kconfig"} {
		row("Glob `"+pattern+"`", medianTime(3, func() { head(s.command("rg", "--files", "--hidden", "-g", pattern), 0) }),
			medianTime(5, func() { call(c, "Glob", object{"pattern": pattern}) }))
	}
	printRow("Time to build the index", "", fmt.Sprintf("%.0f s", building.Seconds()), "")
	for _, pid := range s.sharedProcesses() {
		printRow("The shared process, resident: now, and at its peak", "", mb(memoryMB(pid, "VmRSS"))+", "+mb(memoryMB(pid, "VmHWM")), "")
	}
	return nil
}

var savedOutput = regexp.MustCompile(`/\S+/output/\S+\.txt`)

// wholeText returns a result's lines, from the file that it was saved to if it was cut.
func wholeText(result []byte) []string {
	text := []byte(textOf(result))
	if saved := savedOutput.Find(text); saved != nil {
		text = must(os.ReadFile(string(saved)))
	}
	return strings.Split(string(bytes.TrimSpace(text)), "\n")
}

// placesIn keeps of each line the file and the line number or count, sorted. Remarks have neither.
func placesIn(lines []string, mode string) (places []string) {
	for _, line := range lines {
		parts := strings.SplitN(line, ":", 3)
		place := strings.Join(parts[:min(2, len(parts))], ":")
		isRemark := line == "" || strings.Contains(place, " ")
		isComplete := len(parts) > 1 || mode == "files_with_matches"
		if isComplete && !isRemark {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return places
}
