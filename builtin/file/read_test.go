package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/media/mediatest"
)

func TestReadText(t *testing.T) {
	for _, c := range []struct {
		name, file    string
		offset, limit int
		want          string
	}{
		{"plain", "a\n\nb", 0, 0, "1\ta\n2\t\n3\tb"},
		{"BOM and CRLF", "\uFEFFa\r\nb\r\n", 0, 0, "1\ta\n2\tb"},
		{"UTF-16", "\xff\xfe\xe9\x00\n\x00", 0, 0, "1\té"},
		{"U+FFFD", "\uFFFD", 0, 0, "1\t\uFFFD"},
		{"a character across the sniffed part", "a" + strings.Repeat("é", sniffSize), 0, 0, "1\ta" + strings.Repeat("é", sniffSize)},
		{"Latin-1", "caf\xe9", 0, 0, "1\tcaf\uFFFD\n[Some bytes are not valid UTF-8 and are shown as \uFFFD. Edit leaves them as they are.]"},
		{"a range", "a\nb\nc\n", 2, 1, "2\tb\n[Lines 2-2 of 3. Continue with offset=3.]"},
		{"a range to the end", "a\nb\n", 2, 1, "2\tb"},
		{"empty", "", 0, 0, "[The file is empty.]"},
		{"past the end", "a\n", 5, 0, "[Offset 5 is past the end: the file has 1 line.]"},
	} {
		s := start(t)
		s.WriteFile("text.png", c.file)
		if got := s.read(readInput{FilePath: "text.png", Offset: c.offset, Limit: c.limit}); got.IsError || got.String() != c.want {
			t.Errorf("%s: got %.200q", c.name, got)
		}
	}
}

func TestReadIsBounded(t *testing.T) {
	s := start(t)
	s.WriteFile("wide", strings.Repeat("é", 2_500_000)+"\nnext\n")
	s.WriteFile("long", strings.Repeat("line\n", 50_000))
	for name, want := range map[string]string{"wide": "allow_large", "long": "of 50000. Continue with offset="} {
		result := s.read(readInput{FilePath: name})
		s.succeeds(result, want, "offset=")
		if text := result.String(); len(text) > pageBytes+500 || strings.Contains(text, "\uFFFD") {
			t.Errorf("%s: %d bytes, or a character cut in two", name, len(text))
		}
	}
	s.succeeds(s.read(readInput{FilePath: "wide", AllowLarge: true}), "é\n2\tnext")
}

// endless is one line that never ends.
type endless struct{ given int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.given += len(buffer)
	if e.given > 2*maxLine {
		return 0, errors.New("read far more than can be shown")
	}
	return copy(buffer, bytes.Repeat([]byte("x"), len(buffer))), nil
}

func TestAHugeLineIsNotReadToItsEnd(t *testing.T) {
	for before, want := range map[string]string{"": "Line 1 has over 8 MB", "short\n": "Continue with offset=2"} {
		shown, err := readPage(t.Context(), io.MultiReader(strings.NewReader(before), &endless{}), 0, window{first: 1, maxBytes: pageBytes})
		if err != nil || !strings.Contains(shown.String(), want) {
			t.Errorf("after %q: want %q, got %v", before, want, err)
		}
	}
}

func TestACutLineDoesNotCountAsRead(t *testing.T) {
	s := start(t)
	s.WriteFile("wide", strings.Repeat("x", 2*pageBytes))
	s.read(readInput{FilePath: "wide"})
	s.fails(s.write("wide", "new"), "allow_large")
	s.read(readInput{FilePath: "wide", AllowLarge: true})
	s.succeeds(s.write("wide", "new"))
}

func TestReadDeepInALargeFile(t *testing.T) {
	s := start(t)
	const lines, perBlock = 600_000, blockSize / 16
	var text []byte
	for i := 1; i <= lines; i++ {
		text = fmt.Appendf(text, "%015d\n", i)
	}
	for _, shift := range []string{"", "\uFEFF"} {
		s.must(os.Chtimes(s.WriteFile("log", shift+string(text)), time.Time{}, time.Now().Add(-time.Hour)))
		for _, line := range []int{1, 2, perBlock, perBlock + 1, perBlock + 2, lines, 300_000} {
			if got := s.read(readInput{FilePath: "log", Offset: line, Limit: 1}).String(); !strings.HasPrefix(got, fmt.Sprintf("%d\t%015d", line, line)) {
				t.Errorf("line %d: %q", line, got)
			}
		}
		s.succeeds(s.read(readInput{FilePath: "log", Offset: 2 * lines}), "has 600000 lines")
	}
}

func TestReadFailures(t *testing.T) {
	s := start(t)
	s.WriteFile("a.zip", "PK\x03\x04\x00\x00")
	s.WriteFile("cut.png", string(mediatest.PNG(50, 50)[:50]))
	for name, want := range map[string]string{"a.zip": "binary", "cut.png": "damaged", ".": "directory", "gone": "does not exist"} {
		s.fails(s.read(readInput{FilePath: name}), want)
	}
}

func TestImageTypeComesFromTheBytes(t *testing.T) {
	s := start(t)
	s.WriteFile("photo.jpg", string(mediatest.PNG(3000, 30)))
	result := s.read(readInput{FilePath: "photo.jpg"})
	s.succeeds(result, "3000x30 pixels, shown at 2000x20")
	if got := result.Content[0].MIMEType; got != "image/png" {
		t.Errorf("got %s", got)
	}
}

func TestNoBreakSpaceInAName(t *testing.T) {
	s := start(t)
	path := s.WriteFile("my\u00a0shots/9.41\u202fAM.txt", "found")
	s.succeeds(s.read(readInput{FilePath: "my shots/9.41 AM.txt"}), "found", `\u202f`)
	s.fails(s.edit("my shots/9.41 AM.txt", "found", "x"), "did you mean")
	s.Guard.Denied = []string{path}
	s.fails(s.read(readInput{FilePath: "my shots/9.41 AM.txt"}), "Glob finds")
}

func TestReadResponse(t *testing.T) {
	s := start(t)
	s.WriteFile("f", "a\r\n\tb\r\nc\r\n")
	response := s.read(readInput{FilePath: "f", Limit: 2}).Response()
	s.succeeds(tool.Text(string(response)), `"type":"text"`, `"content":"a\n\tb","numLines":2,"startLine":1,"totalLines":3`)
}

func BenchmarkReadAtTheEndOf1GB(b *testing.B) {
	s := start(b)
	file, err := os.Create(filepath.Join(s.Dir, "log"))
	s.must(err)
	defer file.Close()
	chunk := bytes.Repeat([]byte(strings.Repeat("x", 99)+"\n"), 10_000)
	for range 1000 {
		_, err := file.Write(chunk)
		s.must(err)
	}
	for name, age := range map[string]time.Duration{"first": -time.Hour, "again": time.Hour} {
		s.must(os.Chtimes(file.Name(), time.Time{}, time.Now().Add(-age)))
		s.read(readInput{FilePath: "log", Offset: 9_999_000})
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s.succeeds(s.read(readInput{FilePath: "log", Offset: 9_999_000, Limit: 100}), "9999099\t")
			}
		})
	}
}
