// Package redact keeps secrets out of what a model is shown. It puts a named placeholder in the place of each,
// and the secret back when the model edits the file that it came from.
//
// It stops accidents. A model that sets out to read a secret can have it encoded, and only a deny rule stops that.
package redact

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/internal/secret"
)

// maxKnown bounds the values that are looked for.
const maxKnown = 4096

// Secrets are those that one conversation could come across. It is safe for concurrent use.
type Secrets struct {
	boundary *fspath.Boundary

	mu sync.Mutex // guards the fields below
	// known holds each secret by the text that is looked for. One that has left its file stays, as git may still print it.
	known map[string]known
	// placeholders holds all that have been given out.
	placeholders map[string]bool
	// finder is nil when known has changed.
	finder *finder
	// files holds the state in which each file was last read, by its real path.
	files map[string]fspath.Info
	// searched holds when each working directory was last searched for files, and its mtime then.
	searched map[string]search
}

type search struct {
	at       time.Time
	modified int64
}

// known is a secret with a name.
type known struct {
	name, placeholder string
	// label is the length of what comes before the secret itself. A common word is a secret only after its name.
	label int
}

// New returns an empty set. It reads no file beyond the boundary, which may be nil.
func New(boundary *fspath.Boundary) *Secrets {
	return &Secrets{
		boundary: boundary, known: map[string]known{}, placeholders: map[string]bool{},
		files: map[string]fspath.Info{}, searched: map[string]search{},
	}
}

const placeholderStart = "[secret:"

func placeholder(name string) string { return placeholderStart + name + "]" }

// distinct is the placeholder for a value that shares its name with others.
func distinct(name, value string) string {
	return placeholder(fmt.Sprintf("%s-%.2x", name, sha256.Sum256([]byte(value))))
}

// add needs s.mu to be held.
func (s *Secrets) add(v value) {
	text := v.label + v.text
	if _, isKnown := s.known[text]; isKnown || len(s.known) == maxKnown || len(text) < secret.MinBytes {
		return
	}
	entry := known{name: v.name, placeholder: placeholder(v.name), label: len(v.label)}
	if s.placeholders[entry.placeholder] {
		entry.placeholder = distinct(v.name, v.text)
	}
	s.known[text], s.placeholders[entry.placeholder], s.finder = entry, true, nil
}

// LearnVariables adds the values of the secret-looking ones among NAME=value pairs.
func (s *Secrets) LearnVariables(env []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, pair := range env {
		for _, v := range inVariable(pair) {
			s.add(v)
		}
	}
}

// IsSecretVariable reports whether a NAME=value pair holds a secret.
func IsSecretVariable(pair string) bool { return inVariable(pair) != nil }

// HasPlaceholder reports whether text holds one that stands for a secret.
func (s *Secrets) HasPlaceholder(text string) bool {
	if !strings.Contains(text, placeholderStart) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(placeholderPattern().FindAllString(text, -1), func(found string) bool { return s.placeholders[found] })
}

// finder looks for the secrets that were known when it was made.
type finder struct {
	known map[string]known
	// escapable has the values that a program may print with escapes, and plain the others.
	plain, escapable *secret.Masker
}

func (s *Secrets) currentFinder() *finder {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.finder != nil {
		return s.finder
	}
	var plain, escapable []string
	for text, entry := range s.known {
		if entry.label > 0 || !strings.ContainsFunc(text, func(c rune) bool { return c > '~' || !isTokenByte(byte(c)) }) {
			plain = append(plain, text)
		} else {
			escapable = append(escapable, text)
		}
	}
	s.finder = &finder{known: maps.Clone(s.known), plain: secret.NewMasker(plain, secret.NoPatterns), escapable: secret.NewMasker(escapable, secret.NoPatterns)}
	return s.finder
}

// hit is a secret in a text.
type hit struct {
	secret.Span
	name, placeholder string
}

func (f *finder) find(text []byte) (hits []hit) {
	for _, span := range append(f.plain.FindPlain(text), f.escapable.Find(text)...) {
		found := string(text[span.Start:span.End])
		entry, isExact := f.known[found]
		if !isExact {
			entry = known{name: "value", placeholder: distinct("value", found)} // it is escaped, or runs into another
		}
		// After its name, a word must end where the secret does.
		if entry.label > 0 && span.End < len(text) && isTokenByte(text[span.End]) {
			continue
		}
		span.Start += entry.label
		hits = append(hits, hit{span, entry.name, entry.placeholder})
	}
	return hits
}
