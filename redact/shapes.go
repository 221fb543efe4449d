package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/toolgate/toolgate/internal/secret"
)

// This file finds the secrets that no file or variable has told of, by their shapes.

const privateKey = "private-key"

// shortestToken is the length of the shortest well-known token.
const shortestToken = 20

// tokenBytes has a 1 for each byte that tokens are made of, so that several can be tested with no branch.
var tokenBytes = func() (set [256]uint8) {
	for _, c := range "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-." {
		set[c] = 1
	}
	return set
}()

func isTokenByte(c byte) bool { return tokenBytes[c] == 1 }

var (
	tokens  = secret.NewMasker(nil, secret.Keys)
	keyLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]+={1,2}`) })
)

// isToken reports whether text is a well-known service's token, and no made-up one.
func isToken(text string) bool {
	spans := tokens.Find([]byte(text))
	return len(spans) == 1 && spans[0].End-spans[0].Start == len(text) && looksReal(text)
}

func looksReal(token string) bool {
	lower := strings.ToLower(token)
	isMadeUp := slices.ContainsFunc([]string{"example", "xxxx", "0000", "aaaaa", "12345", "abcde", "dummy", "fake"}, func(sign string) bool { return strings.Contains(lower, sign) })
	return secret.LooksRandom(token) && !isMadeUp
}

// findShapes returns the tokens and the lines of private keys. inKey carries over from one part of a text to the next.
func findShapes(text []byte, inKey *bool) []hit {
	return append(findKeyLines(text, inKey), findTokens(text)...)
}

// nextLongWord returns a place within the next word that may be as long as a token, or len(text).
// Such a word covers one whole step, so it is enough to probe each step in a few places.
func nextLongWord(text []byte, from int) int {
	const step = shortestToken / 2
	for i := from; i+step < len(text); i += step {
		part := (*[step + 1]byte)(text[i:])
		if tokenBytes[part[0]]&tokenBytes[part[2]]&tokenBytes[part[5]]&tokenBytes[part[8]]&tokenBytes[part[step]] == 1 {
			return i
		}
	}
	return len(text)
}

// findTokens looks only at words that are long enough.
func findTokens(text []byte) (hits []hit) {
	for end := nextLongWord(text, 0); end < len(text); end = nextLongWord(text, end) {
		start := end
		for start > 0 && isTokenByte(text[start-1]) {
			start--
		}
		for end < len(text) && isTokenByte(text[end]) {
			end++
		}
		word := text[start:end]
		if len(word) < shortestToken || !bytes.ContainsAny(word, "0123456789") {
			continue
		}
		for _, span := range tokens.Find(word) {
			if token := string(word[span.Start:span.End]); looksReal(token) {
				hits = append(hits, hit{secret.Span{Start: start + span.Start, End: start + span.End}, "token", distinct("token", token)})
			}
		}
	}
	return hits
}

// findKeyLines takes each line of a key by itself, so that the text keeps its line numbers.
func findKeyLines(text []byte, inKey *bool) (hits []hit) {
	const marker, longestKey = "PRIVATE KEY-----", 16 << 10
	for done := 0; done < len(text); {
		part, _, hasMarker := bytes.Cut(text[done:], []byte(marker))
		isEnd := hasMarker && bytes.Contains(part[max(0, len(part)-24):], []byte("-----END"))
		if *inKey && (isEnd || !hasMarker) {
			lines := keyLine().FindAllIndex(part[:min(len(part), longestKey)], -1)
			// Source code that only names the marker is followed by no such line.
			if len(lines) == 0 || lines[0][0] > 80 || !isKeyLine(part[lines[0][0]:lines[0][1]]) {
				lines, *inKey = nil, len(bytes.TrimSpace(part)) == 0
			}
			for _, at := range lines {
				hits = append(hits, hit{secret.Span{Start: done + at[0], End: done + at[1]}, privateKey, distinct(privateKey, string(part[at[0]:at[1]]))})
			}
		}
		if hasMarker {
			*inKey = !isEnd
		}
		done += len(part) + len(marker)
	}
	return hits
}

func isKeyLine(line []byte) bool {
	return len(line) >= 60 || bytes.HasSuffix(line, []byte("=")) || secret.LooksRandom(string(line))
}

// isFixture reports whether a path is that of a test or an example, whose keys are meant to be seen.
func isFixture(path string) bool {
	return fixturePattern().MatchString(path) && !isSettingsFile(path)
}

var fixturePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i:(?:^|[/\\_.-])(?:tests?|testdata|specs?|fixtures?|mocks?|examples?)[/\\_.-])|Tests?\.`)
})
