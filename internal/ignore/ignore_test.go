package ignore

import (
	"strings"
	"testing"
)

// A BOM and CRLF change nothing, and the last line wins.
func FuzzRules(f *testing.F) {
	f.Add("# built\n/out/\n*.{o,a}\n!keep.o\nspace\\ \n[\n", "src", "keep.o", false)
	f.Add("**/a/**  \n\\#b", "x/a", "#b", true)
	f.Fuzz(func(t *testing.T, text, folder, name string, isDir bool) {
		ignores := func(text string) bool {
			rules := Rules{lists: [sources]*list{gitignore: parse("/r", text, nil)}}
			return rules.Ignores("/r/"+folder, name, isDir)
		}
		if !strings.HasPrefix(text, "\ufeff") && ignores(text) != ignores("\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")) {
			t.Error("a BOM or CRLF changes the result")
		}
		if ignores(text+"\n!*") || !ignores(text+"\n*") {
			t.Error("the last line does not win")
		}
	})
}

func TestAFileThatStandsForTooManyRulesIgnoresNothing(t *testing.T) {
	braces := strings.Repeat("{a,b}", 8) + "\n"
	if parse("/r", strings.Repeat(braces, 100), nil) == nil {
		t.Error("a hundred lines were dropped")
	}
	for _, text := range []string{strings.Repeat(braces, 90_000), strings.Repeat("a\n", maxRules+1)} {
		if parse("/r", text, nil) != nil {
			t.Errorf("%.50q was kept", text)
		}
	}
}
