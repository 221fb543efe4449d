package redact

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unsafe"
)

// View is a conversation's secrets as one call meets them. A nil one masks nothing.
type View struct {
	*Secrets
	// root is the workspace, and dir the call's directory.
	root, dir string
	// named are the files that the call names, but for fixtures.
	named []string
	// showsFixtures is set for a call that reads only tests, whose made-up keys are left alone.
	showsFixtures bool
}

// For returns the view of a call that reads or writes these real paths.
func (s *Secrets) For(root, dir string, paths []string) *View {
	v := &View{Secrets: s, root: root, dir: dir, showsFixtures: len(paths) > 0}
	for _, path := range paths {
		isFixture := v.isFixture(path)
		v.showsFixtures = v.showsFixtures && isFixture
		if !isFixture {
			s.Notice(path)
			v.named = append(v.named, path)
		}
	}
	return v
}

// catchUp learns the secrets that a running command has put in files since it started.
func (v *View) catchUp() {
	v.Refresh(v.root)
	for _, path := range v.named {
		v.Notice(path)
	}
}

func (v *View) isFixture(path string) bool { return isFixture(strings.TrimPrefix(path, v.root)) }

// find returns the secrets in text, in order. No two overlap.
func (v *View) find(text []byte, inKey *bool) []hit {
	v.noticeNamed(text, v.dir)
	hits := v.currentFinder().find(text)
	if !v.showsFixtures {
		hits = append(hits, slices.DeleteFunc(findShapes(text, inKey), func(h hit) bool { return v.isInFixture(text, h) })...)
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Or(a.Start-b.Start, b.End-a.End) })
	apart := hits[:0]
	for _, h := range hits {
		if last := len(apart) - 1; last >= 0 && h.Start < apart[last].End {
			apart[last].End = max(apart[last].End, h.End)
		} else {
			apart = append(apart, h)
		}
	}
	return apart
}

// isInFixture reports whether a hit is on a line that starts with the path of a test, as in a search's output.
func (v *View) isInFixture(text []byte, h hit) bool {
	line := text[bytes.LastIndexByte(text[:h.Start], '\n')+1 : h.Start]
	path, _, hasPath := bytes.Cut(line, []byte(":"))
	return hasPath && bytes.ContainsAny(path, "./") && !bytes.ContainsAny(bytes.TrimPrefix(path, []byte(v.root)), " \t=") && v.isFixture(string(path))
}

// mask returns text itself if it has no secret.
func (v *View) mask(text []byte, inKey *bool) []byte {
	shown, codes := withoutCodes(text)
	hits := v.find(shown, inKey)
	if len(hits) == 0 {
		return text
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	var masked []byte
	done := 0
	for _, h := range hits {
		at := codes.inOriginal(h.Span)
		masked, done = append(append(masked, text[done:at.Start]...), h.placeholder...), at.End
		if len(v.placeholders) < 4*maxKnown {
			v.placeholders[h.placeholder] = true
		}
	}
	return append(masked, text[done:]...)
}

// Mask returns text with a placeholder for each secret.
func (v *View) Mask(text string) string {
	if v == nil || text == "" {
		return text
	}
	// The bytes are only read, so the text need not be copied.
	data := unsafe.Slice(unsafe.StringData(text), len(text))
	if masked := v.mask(data, new(bool)); &masked[0] != &data[0] {
		return string(masked)
	}
	return text
}

var placeholderPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[secret:[\w.-]+\]`) })

// Restore returns text, which the model has written for a file, with the file's own secrets in place of their placeholders.
// It fails for any other secret's, since neither that nor its placeholder belongs there.
func (v *View) Restore(file []byte, text string) (restored string, err error) {
	if v == nil || !strings.Contains(text, placeholderStart) {
		return text, nil
	}
	own := map[string]string{}
	whole := View{Secrets: v.Secrets, root: v.root, dir: v.dir}
	hits := whole.find(file, new(bool))
	for _, h := range hits {
		value := string(file[h.Start:h.End])
		// Which of several gets the plain name differs from one conversation to the next.
		own[h.placeholder], own[distinct(h.name, value)] = value, value
		for _, line := range inLines(h.name, value) {
			own[distinct(line.name, line.text)] = line.text
		}
	}
	restored = placeholderPattern().ReplaceAllStringFunc(text, func(found string) string {
		value, isOwn := own[found]
		switch {
		case isOwn:
			return value
		case bytes.Contains(file, []byte(found)):
		case len(hits) > 0 || v.HasPlaceholder(found):
			err = fmt.Errorf("nothing was changed: %s stands for a secret that is not in this file, and no secret is copied to another. "+
				"Have the program read it from its variable or file, or leave the value for the user to fill in", found)
		}
		return found
	})
	return restored, err
}
