package secret

import (
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/toolgate/toolgate/internal/rawjson"
)

func inside(quoted string) string { return quoted[1 : len(quoted)-1] }

// jsonEscapers spell the inside of a JSON string as various encoders do.
var jsonEscapers = map[string]func(string) string{
	"least": func(text string) string { return inside(string(rawjson.String(text))) },
	"Go": func(text string) string {
		quoted, _ := json.Marshal(text)
		return inside(string(quoted))
	},
	"PHP": func(text string) string {
		return strings.ReplaceAll(inside(string(rawjson.String(text))), "/", `\/`)
	},
	"every character": func(text string) (out string) {
		for _, unit := range utf16.Encode([]rune(text)) {
			out += fmt.Sprintf(`\u%04X`, unit)
		}
		return out
	},
}

var textEscapers = map[string]func(string) string{
	"none":  func(text string) string { return text },
	"query": url.QueryEscape,
	"path":  url.PathEscape,
	"HTML":  html.EscapeString,
	"%q":    func(text string) string { return inside(strconv.Quote(text)) },
	"JSON":  jsonEscapers["Go"],
	"ASCII": jsonEscapers["every character"],
}

var awkwardValues = []string{
	"plainkey0123456789", "Fake&Horse<42>", "Fäke-Hörse-42", "fake/K7MDENG+bPx=", `fake"horse'42`, "two words 🐎 more",
	`back\nslash&more`, "100%41percent/", "line one\nline two", "a&amp;b-already<",
}

func TestAValueIsFoundHoweverItIsEscaped(t *testing.T) {
	for _, value := range awkwardValues {
		masker := NewMasker([]string{value}, NoPatterns)
		for innerName, inner := range textEscapers {
			for outerName, outer := range jsonEscapers {
				message := `{"text":"` + outer(`a "bad" key: `+inner(value)+", 5% off") + `"}`
				got := rawjson.Text(masker.JSON([]byte(message)), "text")
				if want := `a "bad" key: [masked], 5% off`; got != want {
					t.Errorf("%q, escaped as %s and then as %s: got %q", value, innerName, outerName, got)
				}
			}
		}
	}
}

func TestJSONInsideAStringStaysValid(t *testing.T) {
	masker := NewMasker([]string{`fake"hörse-42`}, NoPatterns)
	const inner = `{"before": "\u00e9\n", "key": "fake\"h\u00f6rse-42", "after": "\\"}`
	got := rawjson.Text(masker.JSON(rawjson.String(inner)))
	if want := `{"before": "\u00e9\n", "key": "[masked]", "after": "\\"}`; got != want {
		t.Errorf("got %s", got)
	}
}

func TestJSON(t *testing.T) {
	masker := NewMasker([]string{"12345678", "the-secret", "the-secret-and-more", "and-more-still", "short"}, NoPatterns)
	for input, want := range map[string]string{
		`{ "a": [1e400, "sh\u006frt"], "password": "x" }`: `{ "a": [1e400, "sh\u006frt"], "password": "x" }`,
		`{"pin":12345678,"n":9007199254740993}`:           `{"pin":"[masked]","n":9007199254740993}`,
		`{"the-secret":{"a":[]},"b":{}}`:                  `{"[masked]":{"a":[]},"b":{}}`,
		`["the-secret-and-more-still!", null]`:            `["[masked]!",null]`,
		`"the-secret the-secret"`:                         `"[masked] [masked]"`,
	} {
		if got := masker.JSON([]byte(input)); string(got) != want {
			t.Errorf("%s: got %s, want %s", input, got, want)
		}
	}
}

func TestFieldsAreMaskedByName(t *testing.T) {
	const input = `{"Password":["x"],"accessToken":7,"max_tokens":9,"secret":false,"Authorization":"Bearer ${KEY}","API_KEY":"${KEY:-x}"}`
	const want = `{"Password":"[masked]","accessToken":"[masked]","max_tokens":9,"secret":false,"Authorization":"Bearer ${KEY}","API_KEY":"[masked]"}`
	if got := NewMasker(nil, AllPatterns).JSON([]byte(input)); string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestPatterns(t *testing.T) {
	const value = "Zq8vLm2xRt7wKp4nBd9s"
	for _, c := range []struct {
		kind       Patterns
		text, want string
	}{
		{Labelled, "curl -H 'Authorization: Basic %s' x", "curl -H 'Authorization: [masked]' x"},
		{Labelled, "Bearer %s", "Bearer [masked]"},
		{Labelled, "API_KEY=%s make", "API_KEY=[masked] make"},
		{Labelled, `export DB_PASSWORD="a %s"`, "export DB_PASSWORD=[masked]"},
		{Labelled, "mysql --password %s db", "mysql --password [masked] db"},
		{Labelled, "git clone https://me:%s@example.com/r", "git clone https://me:[masked]@example.com/r"},
		{Labelled, "curl -u me:%s x", "curl -u me:[masked] x"},
		{Labelled, "https://example.com/?api_key=%s&x=1", "https://example.com/?api_key=[masked]&x=1"},
		{Keys, "use ghp_%s now", "use [masked] now"},
		{Keys, "sk-ant-%s", "[masked]"},
		{Keys, "eyJhbGciOiJI.%s.sig", "[masked]"},
		{Keys, "-----BEGIN RSA PRIVATE KEY-----\n%s\n", "-----BEGIN RSA PRIVATE KEY-----[masked]"},
	} {
		text := fmt.Sprintf(c.text, value)
		if got := NewMasker(nil, c.kind).Text(text); got != c.want {
			t.Errorf("%q: got %q", text, got)
		}
		if got := NewMasker(nil, AllPatterns&^c.kind).Text(text); got != text {
			t.Errorf("%q was masked by the other patterns: %q", text, got)
		}
	}
}

func TestACutShowsNoPartOfASecret(t *testing.T) {
	const text = "use the-secret now"
	masker := NewMasker([]string{"the-secret"}, NoPatterns)
	for length, want := range map[int]string{4: "use ", 9: "use [masked]", 14: "use [masked]", 16: "use [masked] n"} {
		if got := masker.Prefix(text, length); got != want {
			t.Errorf("the first %d bytes are %q, want %q", length, got, want)
		}
	}
}

// Broken escapes on both sides must neither hide a value nor put a span out of place.
func TestAValueAmongBrokenEscapes(t *testing.T) {
	const value = "Zé/the&value"
	masker := NewMasker([]string{value}, AllPatterns)
	pieces := []string{`\`, `\u`, `\u00`, `\ud83d`, `\x`, "%", "%4", "%41", "&", "&#", "&amp;", ";", "é", "\xff", "1", " "}
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() (text string) {
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		return text
	}
	for range 2000 {
		before, escaped := noise()+" : ", url.QueryEscape(value)
		text := before + escaped + " " + noise()
		want := []Span{{len(before), len(before) + len(escaped)}}
		if got := masker.Find([]byte(text)); !slices.Equal(got, want) || !masker.MayHold([]byte(text)) {
			t.Fatalf("%q: got %v, want %v", text, got, want)
		}
	}
}

func TestAValueIsFoundAtEveryOffset(t *testing.T) {
	const value = "Zq8vK2mP"
	masker := NewMasker([]string{value}, NoPatterns)
	for before := range 50 {
		for after := range 25 {
			text := strings.Repeat(".", before) + value + strings.Repeat(".", after)
			if strings.Contains(masker.Text(text), value) {
				t.Fatalf("missed in %q", text)
			}
		}
	}
}
