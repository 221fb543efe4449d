package web

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

func manyAttributes(count int, format string) string {
	var out strings.Builder
	for i := range count {
		fmt.Fprintf(&out, format, i)
	}
	return out.String()
}

func TestATagWithTooManyAttributesIsRefusedCheaply(t *testing.T) {
	for _, format := range []string{" %x", "/%x", `%x=">"`, "\n%x = y"} {
		// The long text makes the tokenizer's buffer large enough to take the whole tag in one read.
		for _, before := range []string{"", strings.Repeat("text ", 200_000)} {
			body := []byte(before + "<a " + manyAttributes(200_000, format) + ">link</a>")
			var start, end runtime.MemStats
			runtime.ReadMemStats(&start)
			_, _, err := toMarkdown(t.Context(), decode(body, "text/html"), &url.URL{})
			runtime.ReadMemStats(&end)
			if allocated := end.TotalAlloc - start.TotalAlloc; !errors.Is(err, errTooManyAttributes) || allocated > 10*uint64(len(body)) {
				t.Errorf("%q: got %v, with %d bytes allocated for %d", format, err, allocated, len(body))
			}
		}
	}
}

func TestLongTagsAreNotRefused(t *testing.T) {
	for name, tag := range map[string]string{
		"an inline image":        `<img src="data:image/png;base64,` + strings.Repeat("AA/A", 100_000) + `">`,
		"data in an attribute":   `<div data-page='` + strings.Repeat(`{"a": "b > c"} `, 20_000) + `'>`,
		"a long script":          "<script>" + strings.Repeat("a b ", 100_000) + "</script>",
		"attributes up to limit": "<div" + manyAttributes(maxAttributes, " a%d") + ">",
	} {
		if got, _, err := toMarkdown(t.Context(), tag+"<p>after", &url.URL{}); err != nil || got != "after" {
			t.Errorf("%s: got %.50q, %v", name, got, err)
		}
	}
}

// The tokenizer drops an attribute whose name repeats, so it may find fewer. It must never find more.
func TestNoAttributeGoesUncounted(t *testing.T) {
	pieces := []string{" ", "/", "=", `"`, "'", "\f", "<", "\x00", "=", " ", ">"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		tag := "<a"
		for i := range random.IntN(16) {
			tag += pieces[random.IntN(len(pieces))]
			if random.IntN(2) == 0 {
				tag += fmt.Sprint(i)
			}
		}
		tag += ">"
		tokens := html.NewTokenizer(strings.NewReader(tag))
		tokens.Next()
		if got, want := countAttributes(tag), len(tokens.Token().Attr); got < want {
			t.Fatalf("%q: counted %d of %d", tag, got, want)
		}
	}
}
