package frontmatter_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/toolgate/toolgate/config/frontmatter"
)

type header struct {
	About frontmatter.Text `yaml:"about"`
	Tools frontmatter.List `yaml:"tools"`
	Quiet frontmatter.Bool `yaml:"quiet"`
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ name, file, want string }{
		{"no header", "Text\n---\nmore\n", `"" [] false "Text\n---\nmore"`},
		{"empty header", "---\n---\nText", `"" [] false "Text"`},
		{"BOM and CRLF", "\ufeff---\r\nabout: x\r\nother: 1\r\n--- \r\na\r\nb\r\n", `"x" [] false "a\nb"`},
		{"UTF-16", "\xff\xfeh\x00i\x00", `"" [] false "hi"`},
		{"blank first line", "\n---\nquiet: YES\n---\n", `"" [] true ""`},
		{"tools as a string", "---\ntools: Read, Bash(git add *) Bash(a,b)\n---\n", `"" ["Read" "Bash(git add *)" "Bash(a,b)"] false ""`},
		{"tools as a list", "---\ntools:\n  - Bash(git add *)\n  - Read\n---\n", `"" ["Bash(git add *)" "Read"] false ""`},
		{"a hint in brackets", "---\nabout: [file]\n---\n", `"[file]" [] false ""`},
		{"two hints", "---\nabout: [pr] [priority]\nquiet: 1\n---\n", `"[pr] [priority]" [] true ""`},
		{"prose with a colon", "---\nabout: Use when: \"it\" fails\n---\n", `"Use when: \"it\" fails" [] false ""`},
		{"no-break spaces", "---\nabout:\u00a0x\nquiet: 1\n---\na\u00a0b", `"x" [] true "a\u00a0b"`},
		{"not closed", "---\nabout: x\n", "no closing ---"},
		{"bad boolean", "---\nabout: x\nquiet: maybe\n---\n", `line 3: "maybe" is neither`},
		{"a key twice", "---\nquiet: yes\nquiet: no\n---\n", "already defined"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, body, err := frontmatter.Parse[header]([]byte(c.file))
			got := fmt.Sprintf("%q %q %v %q", h.About, h.Tools, h.Quiet, body)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestTooManyKeys(t *testing.T) {
	_, _, err := frontmatter.Parse[header]([]byte("---\n" + strings.Repeat("a: 1\n", 1001) + "---\n"))
	if err == nil || !strings.Contains(err.Error(), "more than 1000 keys") {
		t.Errorf("%.200v", err)
	}
}

// A file reads the same with a BOM and CRLF as without.
func FuzzParse(f *testing.F) {
	f.Add("---\nabout: Use when: [a] fails\ntools: Read, Bash(a b)\nquiet: on\n---\nText\n")
	f.Add("---\nx: &x {a: [1]}\nabout: [*x]\n<<: *x\ntools:\n  - Read\n---\n")
	read := func(text string) string {
		head, body, err := frontmatter.Parse[header]([]byte(text))
		return fmt.Sprintf("%#v %q %v", head, body, err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		clean := read(text)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\r\ufeff") {
			return
		}
		if saved := read("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")); saved != clean {
			t.Errorf("got %s, and %s from the clean file", saved, clean)
		}
	})
}
