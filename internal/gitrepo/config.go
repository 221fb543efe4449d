package gitrepo

import (
	"fmt"
	"slices"
	"strings"
)

// Config is the entries of one config file, in order. A key that is set twice has two entries.
type Config []Entry

// Entry is one setting. Two entries mean the same to git if they are equal.
type Entry struct {
	// Section and Key are in lower case. Subsection keeps its case.
	Section, Subsection, Key string
	// HasSubsection tells [section ""] from [section].
	HasSubsection bool
	Value         string
	// HasValue is false for a key with no "=", which git takes as true.
	HasValue bool
}

// Name spells the entry's name as git config --list does, such as "remote.origin.url".
func (e Entry) Name() string {
	switch {
	case e.HasSubsection:
		return e.Section + "." + e.Subsection + "." + e.Key
	case e.Section == "":
		return e.Key
	}
	return e.Section + "." + e.Key
}

// Get returns the last value of a name, which is the one that git uses, or "".
// The name's section and key must be in lower case.
func (c Config) Get(name string) string {
	for _, entry := range slices.Backward(c) {
		if entry.Name() == name {
			return entry.Value
		}
	}
	return ""
}

// ParseConfig reads the text of a git config file. It does not follow includes, which are entries like any other.
// With a syntax error, which makes git refuse to run, it returns the entries before that.
//
// The Go libraries for this format reject files that git accepts, such as those with [a.b] or [a ""].
func ParseConfig(text string) (Config, error) {
	text = strings.TrimPrefix(text, "\ufeff")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	p := configParser{rest: text}
	for {
		p.takeAny(blanks + "\n")
		if p.rest == "" {
			return p.entries, nil
		}
		start := len(text) - len(p.rest)
		if !p.statement() {
			return p.entries, fmt.Errorf("bad git config line %d", 1+strings.Count(text[:start], "\n"))
		}
	}
}

const (
	blanks    = " \t\r"
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameBytes = letters + "0123456789-"
)

// configParser's methods consume the start of rest, and report false for a syntax error.
type configParser struct {
	rest string
	// prefix is what the latest section header puts before each key, such as "remote.origin.".
	prefix  string
	entries Config
}

// next takes one byte. The end of the text reads as the end of a line.
func (p *configParser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

// takeAny takes bytes for as long as they are in set.
func (p *configParser) takeAny(set string) string {
	before := p.rest
	p.rest = strings.TrimLeft(p.rest, set)
	return before[:len(before)-len(p.rest)]
}

func (p *configParser) skipLine() {
	_, p.rest, _ = strings.Cut(p.rest, "\n")
}

// statement takes a comment, a section header or an entry. An entry may follow a header on the same line.
func (p *configParser) statement() bool {
	switch first := p.rest[0]; {
	case first == '#', first == ';':
		p.skipLine()
		return true
	case first == '[':
		return p.header()
	case strings.IndexByte(letters, first) >= 0:
		return p.entry()
	}
	return false
}

// header takes [section], [section "subsection"] or the older [section.subsection].
func (p *configParser) header() bool {
	p.next()
	name := strings.ToLower(p.takeAny(nameBytes + "."))
	if p.takeAny(blanks) != "" {
		subsection, ok := p.subsection()
		if !ok {
			return false
		}
		name += "." + subsection
	}
	p.prefix = name + "."
	return name != "" && p.next() == ']'
}

func (p *configParser) subsection() (string, bool) {
	if p.next() != '"' {
		return "", false
	}
	var name []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), true
}

func (p *configParser) entry() bool {
	entry := entryNamed(untilNUL(p.prefix + strings.ToLower(p.takeAny(nameBytes))))
	p.takeAny(" \t")
	switch p.next() {
	case '\n':
	case '=':
		value, ok := p.value()
		if !ok {
			return false
		}
		entry.Value = untilNUL(value)
		entry.HasValue = true
	default:
		return false
	}
	p.entries = append(p.entries, entry)
	return true
}

// value takes the rest of a line, with its quotes, escapes, comment and continuation lines.
func (p *configParser) value() (string, bool) {
	var value []byte
	length := 0 // of the value without its trailing blanks
	quoted := false
	for {
		c := p.next()
		switch {
		case c == '\n':
			return string(value[:length]), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:length]), true
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\':
			meaning, ok := unescape(p.next())
			if !ok {
				return "", false
			}
			value = append(value, meaning...)
		default:
			value = append(value, c)
		}
		length = len(value)
	}
}

// unescape returns what a byte stands for after a backslash.
func unescape(c byte) (string, bool) {
	switch c {
	case '\n':
		return "", true
	case 'n':
		return "\n", true
	case 't':
		return "\t", true
	case 'b':
		return "\b", true
	case '\\', '"':
		return string(c), true
	}
	return "", false
}

// entryNamed splits a full name as git does, at its first and last dots.
func entryNamed(name string) Entry {
	first, last := strings.IndexByte(name, '.'), strings.LastIndexByte(name, '.')
	switch {
	case first < 0:
		return Entry{Key: name}
	case first == last:
		return Entry{Section: name[:first], Key: name[last+1:]}
	}
	return Entry{Section: name[:first], Subsection: name[first+1 : last], HasSubsection: true, Key: name[last+1:]}
}

// untilNUL cuts text where git's C strings end. So a key under [core "pager<NUL>"] sets core.pager.
func untilNUL(text string) string {
	before, _, _ := strings.Cut(text, "\x00")
	return before
}
