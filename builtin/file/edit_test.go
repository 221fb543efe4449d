package file

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/toolgate/toolgate/internal/fspath"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
	"github.com/toolgate/toolgate/undo"
)

type session struct {
	*tooltest.Session
	t testing.TB
}

func start(t testing.TB) session { return session{tooltest.New(t, New(Options{}).Tools()...), t} }

func (s session) read(in readInput) *tool.Result { return s.Run("Read", string(tool.JSON(in))) }

func (s session) edit(name, old, next string) *tool.Result {
	return s.Run("Edit", string(tool.JSON(editInput{FilePath: name, OldString: old, NewString: next})))
}

func (s session) write(name, content string) *tool.Result {
	return s.Run("Write", string(tool.JSON(writeInput{name, content})))
}

func (s session) holds(name, want string) {
	s.t.Helper()
	if got, err := os.ReadFile(filepath.Join(s.Dir, name)); string(got) != want {
		s.t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (s session) says(result *tool.Result, failed bool, wants ...string) {
	s.t.Helper()
	if result.IsError != failed || slices.ContainsFunc(wants, func(want string) bool { return !strings.Contains(result.String(), want) }) {
		s.t.Errorf("want failure %v and %q, got %v: %.600s", failed, wants, result.IsError, result)
	}
}

func (s session) succeeds(result *tool.Result, wants ...string) {
	s.t.Helper()
	s.says(result, false, wants...)
}

func (s session) fails(result *tool.Result, wants ...string) {
	s.t.Helper()
	s.says(result, true, wants...)
}

func (s session) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestEdit(t *testing.T) {
	for _, c := range []struct{ name, file, old, next, want string }{
		{"LF text in a CRLF file", "a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"},
		{"a line added to a CRLF file", "a\r\nb\r\n", "a", "a\nx", "a\r\nx\r\nb\r\n"},
		{"a match from a CRLF", "a\r\nb\r\n", "\nb", "\nc", "a\r\nc\r\n"},
		{"mixed endings", "a\r\nb\nc\r\nd\ne\n", "a\nb\nc\nd", "a\nB\nc\nd", "a\r\nB\nc\r\nd\ne\n"},
		{"endings spelt out", "a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"},
		{"Latin-1", "caf\xe9 = 1\n", "1", "2", "caf\xe9 = 2\n"},
		{"GBK", "\xd6\xd0\xce\xc4 x\n", "x", "y", "\xd6\xd0\xce\xc4 y\n"},
		{"BOM", "\uFEFFa\n", "a", "b", "\uFEFFb\n"},
		{"UTF-16LE", "\xff\xfea\x00\r\x00\n\x00", "a\n", "é\n", "\xff\xfe\xe9\x00\r\x00\n\x00"},
		{"UTF-16BE", "\xfe\xff\x00a", "a", "b", "\xfe\xff\x00b"},
		{"U+FFFD", "\uFFFD a", "a", "é", "\uFFFD é"},
		{"emoji in an empty file", "", "", "🙂", "🙂"},
		{"special characters", "a", "a", "$$ $& $1\t“q” 'r'  \n", "$$ $& $1\t“q” 'r'  \n"},
		{"only whitespace", "a b", "a b", "a\tb ", "a\tb "},
		{"only quote style", "“a”", "“a”", `"a"`, `"a"`},
		{"straight quotes for curly", "é\r\nsay “hi”\r\nit’s\r\n", "say \"hi\"\nit's", "say \"bye\"\nit's", "é\r\nsay “bye”\r\nit’s\r\n"},
		{"exact before loose", `“a” "a"`, `"a"`, "b", "“a” b"},
		{"a whole line removed", "a\r\nb\r\nc\r\n", "b", "", "a\r\nc\r\n"},
		{"the end of a line removed", "a b\nc\n", " b", "", "a\nc\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t)
			s.WriteFile("f", c.file)
			s.succeeds(s.edit("f", c.old, c.next))
			s.holds("f", c.want)
		})
	}
}

func TestEditRefusals(t *testing.T) {
	for _, c := range []struct{ name, file, old, next, want string }{
		{"two matches", "a\nb\na\n", "a", "x", "2 places (lines 1, 3)"},
		{"overlapping matches", "aaa", "aa", "x", "2 places"},
		{"two matches with different endings", "a\nb a\r\nb", "a\nb", "x", "2 places"},
		{"two loose matches", "“a” “a”", `"a"`, "x", "2 places"},
		{"no change", "a", "a", "a", "the same"},
		{"empty old_string", "a", "", "x", "has content"},
		{"non-ASCII into Latin-1", "caf\xe9 x", "x", "é", "not valid UTF-8"},
		{"broken UTF-16", "\xff\xfea\x00\x00\xd8", "a", "b", "not valid UTF-16"},
		{"spaces for tabs", "func f() {\n\treturn 1\n}\n", "    return 1", "x", "Line 2 differs: the file has tabs"},
		{"a typo", "one\ntotal := price * count\n", "total := price * cuont", "x", "2\ttotal := price * count"},
		{"a stale line", "x\nalpha\nbeta\ngamma\n", "alpha\nbravo\ngamma", "x", "Line 3 differs"},
		{"nothing alike", "alpha\n", "zzzzzz", "x", "Nothing in the file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t)
			s.WriteFile("f", c.file)
			s.fails(s.edit("f", c.old, c.next), c.want)
			s.holds("f", c.file)
		})
	}
}

func TestEditResultPreviewAndResponse(t *testing.T) {
	s := start(t)
	path := s.WriteFile("f", "1\n2\n3\n4\n5\nold\n6\n7\n8\n9\n10\n11\n12\nold\n")
	input := `{"file_path":"f","old_string":"old","new_string":"new\nnewer","replace_all":true}`
	plan, err := s.Prepare(t.Context(), "Edit", []byte(input))
	s.must(err)
	s.succeeds(tool.Text(plan.Preview()), "@@ -3,7 +3,8 @@\n 3\n 4\n 5\n-old\n+new\n+newer\n 6\n", "@@ -11,4 +12,5 @@")
	result := s.Run("Edit", input)
	if want := "Edited " + path + " in 2 places. The first:\n@@ -6,1 +6,2 @@\n-old\n+new\n+newer"; result.String() != want {
		t.Errorf("got %q", result)
	}
	s.succeeds(tool.Text(string(result.Response())), `"oldStart":3`, `"replaceAll":true`, `"originalFile":"1\n2`)
}

func TestWriteKeepsTheFilesForm(t *testing.T) {
	for _, c := range []struct{ name, file, content, want string }{
		{"BOM", "\uFEFFa", "b", "\uFEFFb"},
		{"BOM sent again", "\uFEFFa", "\uFEFFb", "\uFEFFb"},
		{"CRLF", "a\r\n", "b\nc\n", "b\r\nc\r\n"},
		{"mixed endings", "a\r\nb\nc\n", "a\nb\nx\n", "a\r\nb\nx\n"},
		{"CRLF sent", "a\n", "b\r\n", "b\r\n"},
		{"UTF-16", "\xff\xfea\x00", "b", "\xff\xfeb\x00"},
		{"emoji in an empty file", "", "🙂", "🙂"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := start(t)
			s.WriteFile("f", c.file)
			s.read(readInput{FilePath: "f"})
			s.succeeds(s.write("f", c.content))
			s.holds("f", c.want)
		})
	}
}

func TestWriteNeedsTheCurrentContentRead(t *testing.T) {
	s := start(t)
	path := s.WriteFile("f", "a\nb\n")
	s.fails(s.write("f", "x"), "Read it first")
	s.succeeds(s.edit("f", "a", "c"))
	s.fails(s.write("f", "x"), "Read it first")
	s.read(readInput{FilePath: "f", Limit: 1})
	s.fails(s.write("f", "x"), "offset 2")
	s.read(readInput{FilePath: "f", Offset: 2})
	s.must(os.Chtimes(path, time.Time{}, time.Now().Add(time.Hour)))
	s.succeeds(s.edit("f", "c", "d"))
	s.succeeds(s.write("f", "x"))
	s.succeeds(s.write("f", "y"))
	s.WriteFile("f", "z")
	s.fails(s.write("f", "x"), "changed since")
	s.Template.Conversation.OneShot = true
	s.succeeds(s.write("f", "x"))
	s.succeeds(s.write("new/deep/g", "one\n"), "Created", "1 line")
	s.holds("new/deep/g", "one\n")
}

func TestEditsAtOnceAllLand(t *testing.T) {
	s := start(t)
	s.WriteFile("f", "a b c d e f g h")
	var group sync.WaitGroup
	for _, letter := range strings.Fields("a b c d e f g h") {
		group.Go(func() { s.succeeds(s.edit("f", letter, strings.ToUpper(letter))) })
	}
	group.Wait()
	s.holds("f", "A B C D E F G H")
}

func TestChangesAreKeptObservedAndListed(t *testing.T) {
	store := undo.New(t.TempDir(), undo.DefaultLimits)
	files := New(Options{Undo: store, Observe: func(_ context.Context, _ *tool.Call, path fspath.Path) func() string {
		before, _ := os.ReadFile(path.Real)
		return func() string {
			after, _ := os.ReadFile(path.Real)
			return fmt.Sprintf("%s became %s", before, after)
		}
	}})
	s := session{tooltest.New(t, files.Tools()...), t}
	path := s.WriteFile("f", "a")
	s.succeeds(s.edit("f", "a", "b"), "a became b")
	s.succeeds(s.edit("f", "b", "c"))
	s.fails(s.edit("missing", "a", "b"), "does not exist")
	if got := files.Changed(s.Template.Conversation); !slices.Equal(got, []string{path}) {
		t.Errorf("changed: %v", got)
	}
	changes, err := store.List(s.Dir)
	s.must(err)
	_, err = store.Restore(undo.Origin{Workspace: s.Dir}, changes, undo.Options{})
	s.must(err)
	s.holds("f", "a")
}

func BenchmarkEditIn50MB(b *testing.B) {
	s := session{tooltest.New(b, New(Options{Undo: undo.New(b.TempDir(), undo.DefaultLimits)}).Tools()...), b}
	half := strings.Repeat("a line of some fifty bytes, as in any source file\n", 500_000)
	s.WriteFile("f", half+"<0>\n"+half)
	for i := 0; b.Loop(); i++ {
		s.succeeds(s.edit("f", fmt.Sprintf("<%d>", i), fmt.Sprintf("<%d>", i+1)))
	}
}

func TestEditLimitsItsPlaces(t *testing.T) {
	s := start(t)
	all := string(tool.JSON(editInput{FilePath: "f", OldString: "a", NewString: "b", ReplaceAll: true}))
	s.WriteFile("f", strings.Repeat("a", maxPlaces+1))
	s.fails(s.Run("Edit", all), "more than 1000000 places")
	s.WriteFile("f", strings.Repeat("a", maxPlaces))
	s.succeeds(s.Run("Edit", all), "in 1000000 places")
}

// checkPatch applies hunks, whose numbers must be right on both sides.
func checkPatch(t *testing.T, before, after string, hunks []hunk) {
	t.Helper()
	split := func(text string) (lines []string) {
		for line := range strings.Lines(text) {
			lines = append(lines, trimEnding(line))
		}
		return lines
	}
	old, done := split(before), 0
	var got []string
	for _, h := range hunks {
		got, done = append(got, old[done:h.OldStart-1]...), h.OldStart-1+h.OldLines
		if h.NewStart != len(got)+1 {
			t.Fatalf("%v should start at line %d", h, len(got)+1)
		}
		for _, line := range h.Lines {
			if line[0] != '-' {
				got = append(got, line[1:])
			}
		}
	}
	got = append(got, old[done:]...)
	if !slices.Equal(got, split(after)) {
		t.Errorf("the patch gives %.500q", got)
	}
}

func TestDiffOfManyPlaces(t *testing.T) {
	for gap := range 12 {
		for _, next := range []string{"new", "two\nlines", ""} {
			text := strings.Repeat("old\n"+strings.Repeat("same\n", gap), 200)
			made, err := replace(&original{text: []byte(text)}, editInput{OldString: "old", NewString: next, ReplaceAll: true})
			if err != nil {
				t.Fatal(err)
			}
			hunks := diffSpans([]byte(text), made.text, made.places)
			checkPatch(t, text, string(made.text), hunks)
			if gap > 2*contextLines+1 && len(hunks) != 200 {
				t.Errorf("%d hunks for places %d lines apart", len(hunks), gap)
			}
		}
	}
}

func TestAHugeDiffIsCut(t *testing.T) {
	for _, gap := range []int{0, 20} {
		old := &original{text: []byte(strings.Repeat("old\n"+strings.Repeat("the same line as before\n", gap), 400_000/(gap+1)))}
		made, err := replace(old, editInput{OldString: "old", NewString: "new", ReplaceAll: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := unified(made.diffFrom(old)); len(got) > maxCompared || !strings.Contains(got, "\n+new\n") || !strings.HasSuffix(got, cutNote+"\n") {
			t.Errorf("gap %d: %d bytes, ending in %q", gap, len(got), got[len(got)-100:])
		}
	}
}

// An edit changes the text that it names, in any of its spellings, and no other.
func FuzzEdit(f *testing.F) {
	f.Add("a\r\n“b”\r\nc", "a\n\"b\"", "x\n\"b\"", false)
	f.Add(strings.Repeat("a\n\n\n\n\n\n\n\n\n", 3), "a\n", "b", true)
	f.Add("one\none\r\n\xff", "one", "", true)
	f.Fuzz(func(t *testing.T, text, old, next string, all bool) {
		if old == "" || !utf8.ValidString(old) || !utf8.ValidString(next) {
			return // JSON brings only valid text
		}
		made, err := replace(&original{text: []byte(text)}, editInput{OldString: old, NewString: next, ReplaceAll: all})
		if err != nil {
			return
		}
		checkPatch(t, text, string(made.text), diffSpans([]byte(text), made.text, made.places))
		if plain := next != "" && !strings.Contains(text+old, "\r") && strings.Contains(text, old); plain && string(made.text) != strings.ReplaceAll(text, old, next) {
			t.Errorf("got %q", made.text)
		}
	})
}
