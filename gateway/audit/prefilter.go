package audit

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// prefilter tests a line without decoding it. Every line that matches its filter passes, and most others do not.
type prefilter struct {
	filter *Filter
	// lineStart is how a line of this version begins, up to the value of its time.
	lineStart []byte
	// values must each occur in the line, with their quotes.
	values [][]byte
	// text must occur in it too, in any letter case, unless it has a \u escape, with which a client may have spelt any character.
	text []byte
}

func newPrefilter(f *Filter) *prefilter {
	p := &prefilter{filter: f, lineStart: []byte(`{"v":` + strconv.Itoa(Version) + `,"time":"`)}
	for _, value := range []string{f.Account, f.Conversation, f.Workspace, f.Decision, f.Outcome} {
		if value != "" && !strings.ContainsFunc(value, mayBeEscaped) {
			p.values = append(p.values, []byte(`"`+value+`"`))
		}
	}
	if !strings.ContainsFunc(f.Text, mayBeEscaped) && !strings.Contains(f.Text, "/") {
		p.text = bytes.ToLower([]byte(f.Text))
	}
	return p
}

func mayBeEscaped(c rune) bool { return c < ' ' || c > '~' || strings.ContainsRune(`"\<>&`, c) }

func (p *prefilter) mayMatch(line []byte) bool {
	rest, isThisVersion := bytes.CutPrefix(line, p.lineStart)
	if !isThisVersion {
		return true
	}
	for _, value := range p.values {
		if !bytes.Contains(rest, value) {
			return false
		}
	}
	mayHaveText := len(p.text) == 0 || bytes.Contains(bytes.ToLower(line), p.text) || bytes.Contains(rest, []byte(`\u`))
	return mayHaveText && p.mayMatchTime(rest) && p.mayMatchTool(rest)
}

// mayMatchTime is given a line from the value of its time on.
func (p *prefilter) mayMatchTime(rest []byte) bool {
	if p.filter.Before.IsZero() && p.filter.Since.IsZero() {
		return true
	}
	stamp, _, _ := bytes.Cut(rest, []byte(`"`))
	at, err := time.Parse(time.RFC3339Nano, string(stamp))
	return err != nil || p.filter.matchesTime(at)
}

func (p *prefilter) mayMatchTool(rest []byte) bool {
	if p.filter.Tool == "" {
		return true
	}
	before, after, found := bytes.Cut(rest, []byte(`,"tool":"`))
	name, _, _ := bytes.Cut(after, []byte(`"`))
	isInsideInput := bytes.Contains(before, []byte(`"input":`))
	isEscaped := bytes.ContainsRune(name, '\\')
	return !found || isInsideInput || isEscaped || p.filter.matchesTool(string(name))
}
