package cmdline

import (
	"slices"
	"strings"
	"testing"
)

func FuzzIndexNames(f *testing.F) {
	index := "DIRC\x00\x00\x00\x02\x00\x00\x00\x01" + strings.Repeat("\x00", 61) + "\x01a\x00" + strings.Repeat("s", 20)
	if names, ok := indexNames([]byte(index)); !ok || !slices.Equal(names, []string{"a"}) {
		f.Fatalf("got %q, %v", names, ok)
	}
	f.Add([]byte(index))
	f.Fuzz(func(t *testing.T, index []byte) {
		if names, _ := indexNames(index); slices.Contains(names, "") {
			t.Fatal("an empty name")
		}
	})
}
