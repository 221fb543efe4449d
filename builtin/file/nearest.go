package file

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	nearestLines = 12
	// leastLikeness is the share of letter pairs that two lines must have in common to be called near.
	leastLikeness = 0.5
)

// explainMiss shows the part of text that is most like old, and the first thing that differs.
func explainMiss(text []byte, old string) string {
	if strings.ContainsRune(old, utf8.RuneError) && !utf8.Valid(text) {
		return "Read shows bytes that are not UTF-8 as \uFFFD, which cannot be matched; pick text on either side of them."
	}
	wanted := strings.Split(strings.TrimSuffix(strings.ReplaceAll(old, "\r\n", "\n"), "\n"), "\n")
	first, ok := alignByEqualLines(text, wanted)
	if !ok {
		first, ok = alignByLikeness(text, wanted)
	}
	if !ok {
		return "Nothing in the file is like it; Read the file again."
	}
	var found []string
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if number > first+len(wanted) {
			break
		}
		if number > first {
			found = append(found, trimEnding(string(line)))
		}
	}
	differs := 0
	for differs < len(found) && fitsLine(found[differs], wanted, differs) {
		differs++
	}
	var listing strings.Builder
	for i := max(0, differs-nearestLines/2); i < len(found); i++ {
		fmt.Fprintf(&listing, "%d\t%s\n", first+i+1, found[i])
	}
	verdict := "The file ends before old_string does."
	if differs < len(found) {
		verdict = fmt.Sprintf("Line %d differs%s", first+differs+1, contrast(found[differs], wanted[differs]))
	} else if differs == len(wanted) {
		verdict = "old_string ends in a newline, and the file has none there."
	}
	return fmt.Sprintf("The nearest match:\n%s\n%s", excerpt(listing.String(), nearestLines), verdict)
}

// fitsLine allows for a match that starts and ends in the middle of a line.
func fitsLine(line string, wanted []string, i int) bool {
	switch {
	case len(wanted) > 1 && i == 0:
		return strings.HasSuffix(line, wanted[i])
	case len(wanted) > 1 && i == len(wanted)-1:
		return strings.HasPrefix(line, wanted[i])
	}
	return line == wanted[i]
}

func contrast(found, wanted string) string {
	var cause string
	bare := func(line string) string { return strings.Join(strings.Fields(line), "") }
	switch {
	case bare(found) != bare(wanted):
	case strings.Contains(found, "\t") && !strings.Contains(wanted, "\t"):
		cause = ": the file has tabs where old_string has spaces"
	case strings.Contains(wanted, "\t") && !strings.Contains(found, "\t"):
		cause = ": the file has spaces where old_string has tabs"
	default:
		cause = " only in whitespace"
	}
	same := 0
	for same < min(len(found), len(wanted)) && found[same] == wanted[same] {
		same++
	}
	from := max(0, same-60)
	for from > 0 && !utf8.RuneStart(found[from]) {
		from--
	}
	return fmt.Sprintf("%s.\n  file:       %.160q\n  old_string: %.160q", cause, found[from:], wanted[from:])
}

// alignByEqualLines returns how many lines of text precede the place where most
// of wanted agrees with it, indentation aside. Longer lines count for more.
func alignByEqualLines(text []byte, wanted []string) (first int, ok bool) {
	const leastLength, maxRepeats = 4, 4
	positions := map[string][]int{}
	for i, line := range wanted {
		line = strings.TrimSpace(line)
		if len(line) >= leastLength && len(positions[line]) < maxRepeats {
			positions[line] = append(positions[line], i)
		}
	}
	// Each equal line votes for the start that it implies. Only the last len(wanted) starts can still get votes, so a ring holds them.
	votes := make([]int, len(wanted))
	number, best := 0, 0
	for line := range bytes.Lines(text) {
		line = bytes.TrimSpace(line)
		votes[number%len(votes)] = 0
		for _, i := range positions[string(line)] {
			start := max(0, number-i)
			count := &votes[start%len(votes)]
			*count += len(line)
			if *count > best {
				first, best = start, *count
			}
		}
		number++
	}
	return first, best > 0
}

// alignByLikeness finds the line that shares the most letter pairs with the longest of wanted.
func alignByLikeness(text []byte, wanted []string) (first int, ok bool) {
	longest := 0
	for i, line := range wanted {
		if len(strings.TrimSpace(line)) > len(strings.TrimSpace(wanted[longest])) {
			longest = i
		}
	}
	target := strings.TrimSpace(wanted[longest])
	// lastSeen is 0 for a pair that target lacks. For the others it is one more than the last line that had the pair, so that each counts once a line.
	lastSeen := make([]int32, 1<<16)
	for i := 1; i < len(target); i++ {
		lastSeen[int(target[i-1])<<8|int(target[i])] = 1
	}
	number, best := 0, 0.0
	for line := range bytes.Lines(text) {
		number++
		line = bytes.TrimSpace(line)
		shared := 0
		for i := 1; i < len(line); i++ {
			if seen := &lastSeen[int(line[i-1])<<8|int(line[i])]; *seen != 0 && *seen != int32(number+1) {
				*seen = int32(number + 1)
				shared++
			}
		}
		// Length counts only a little against a line, as old_string may be part of one.
		likeness := float64(shared) / (0.9*float64(len(target)) + 0.1*float64(len(line)))
		if likeness > best {
			first, best = max(0, number-1-longest), likeness
		}
	}
	return first, best >= leastLikeness
}
