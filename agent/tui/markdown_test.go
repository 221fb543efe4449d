package tui

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolgate/toolgate/agent"
)

// stream returns what is printed of a reply that comes in pieces of size bytes, with a frame after each.
func stream(reply string, size int) string {
	v := newView(30)
	for piece := range slices.Chunk([]byte(reply), size) {
		v.show(agent.Event{Kind: agent.Wrote, Text: string(piece)})
		v.preview()
	}
	v.show(agent.Event{Kind: agent.Replied})
	return strings.TrimSuffix(v.printedText(), "\n")
}

func TestMarkdownIsTheSameHoweverItArrives(t *testing.T) {
	for source, want := range map[string]string{
		"# Title\nSome **bold**, `a*b` and ~~old~~.":            "Title\n\nSome bold, a*b and old.",
		"Title\n===\nsnake_case_name, Vec<T> &amp; 2 * 3":       "Title\n\nsnake_case_name, Vec<T> & 2 *\n3",
		"9. one\n10. a line that is too long to fit\n":          "9. one\n10. a line that is too long to\n    fit",
		"1. one\n\n1. two\n   - [x] in\n   - [ ] out\n\nx":      "1. one\n\n2. two\n\n   ✔ in\n   ○ out\n\nx",
		"> quoted\n> more\n\n[a](http://b)":                     "▎ quoted\n▎ more\n\na (http://b)",
		"```go\nif a {\n\n\t# *b*\n}\n```\nafter":               "if a {\n\n\t# *b*\n}\n\nafter",
		"See:\n|a|n|\n|-|-:|\n|日本|1|\n|x|22|\n\nend":            "See:\n\na      n\n────  ──\n日本   1\nx     22\n\nend",
		"|a|b|\n|-|-|\n|x|this cell is much too wide for it|":   "a  b\n─  " + strings.Repeat("─", 27) + "\nx  this cell is much too wide\n   for it",
		"go to http://example.com/a/long/path/that/stays/whole": "go to\nhttp://example.com/a/long/path/that/stays/whole",
		strings.Repeat("語", 20):                                 strings.Repeat("語", 15) + "\n" + strings.Repeat("語", 5),
	} {
		for _, size := range []int{1, 7, len(source)} {
			if got := stream(source, size); got != want {
				t.Errorf("%q in pieces of %d:\n got %q\nwant %q", source, size, got, want)
			}
		}
	}
}

func TestMarkdownStyles(t *testing.T) {
	got := new(markdown).render([]byte("**a *b*** `c`"), 80)[0]
	if want := (line{{bold, "a "}, {bold.and(italic), "b"}, {plain, " "}, {cyan, "c"}}); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAReplyPastTheLimitsIsShownAsItIs(t *testing.T) {
	wideTable := strings.Repeat("|a", 5000) + "|\n" + strings.Repeat("|-", 5000) + "|\n" + strings.Repeat("x\n", 5000) + "end"
	for _, reply := range []string{wideTable, strings.Repeat("*a*\n", maxMarkdownBytes) + "end"} {
		if got := stream(reply, 2*maxMarkdownBytes); got != reply {
			t.Errorf("%d bytes became %d", len(reply), len(got))
		}
	}
}
