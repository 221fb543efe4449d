package search

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/tool"
)

// startSaved returns a window on a tree whose index is built, from stamps old enough to be saved.
func startSaved(t *testing.T, files map[string]string) session {
	t.Parallel()
	s := start(t, 64, files)
	s.search.indexes.minEntries = 0
	time.Sleep(2100 * time.Millisecond) // nothing but time makes a stamp reliable
	s.catchUp()
	return s
}

// recalledLeads lists the files that a new process would read for a word, going by the saved index. It is nil if there is none.
func (s session) recalledLeads(word string) (names []string) {
	p, err := pattern.Compile(word, pattern.Options{})
	s.must(err)
	replies := s.search.indexes.ask(s.t.Context(), &s.Template, request{Dir: s.Dir, Grep: &grepRequest{Required: p.Required}})
	defer replies.close()
	for found := range replies.leads() {
		names = append(names, found.Name)
	}
	return names
}

func TestChangesMadeWhileNothingRuns(t *testing.T) {
	s := startSaved(t, map[string]string{
		"same": "a zebra", "other": "old text", "rewritten": "old text", "linked": "old text", "swapped": "old text",
		"removed": "a zebra", "twin": "a zebra!", "dir/moved": "a zebra", ".ignore": "hidden", "hidden": "a zebra",
	})
	path := func(name string) string { return filepath.Join(s.Dir, name) }
	s = s.restart(func() {
		before, err := os.Stat(path("rewritten"))
		s.must(err)
		s.must(os.Chtimes(s.WriteFile("rewritten", "a zebra!"), time.Time{}, before.ModTime()))
		outside := filepath.Join(t.TempDir(), "link")
		s.must(os.Link(path("linked"), outside))
		s.must(os.WriteFile(outside, []byte("a zebra!"), 0o644))
		s.must(os.Rename(path("twin"), path("swapped")))
		s.must(os.Rename(path("dir"), path("folder")))
		s.must(os.Remove(path("removed")))
		s.must(os.Remove(path(".ignore")))
		s.WriteFile("new", "a zebra")
	})
	const want = "folder/moved\nhidden\nlinked\nnew\nrewritten\nsame\nswapped"
	s.Template.Conversation.OneShot = true // which builds nothing
	if leads := s.recalledLeads("zebra"); !slices.Contains(leads, "same") || slices.Contains(leads, "other") {
		t.Errorf("the saved index was not used: the leads are %q", leads)
	}
	s.gives("Grep", `{"pattern":"zebra"}`, want)
	s.catchUp()
	s.gives("Grep", `{"pattern":"zebra"}`, want)
}

func TestADamagedIndexCostsOnlyTime(t *testing.T) {
	s := startSaved(t, map[string]string{"hit": strings.Repeat("filler\n", 5000) + "a zebra", "miss": "old text"})
	file := s.spec().File()
	var whole []byte
	s = s.restart(func() {
		var err error
		whole, err = os.ReadFile(file)
		s.must(err)
	})
	s.Template.Conversation.OneShot = true
	versions := [][]byte{nil, whole[:20], whole[:len(whole)/2], whole[:len(whole)-1]}
	for _, at := range []int{0, 8, 15, 16, 24, 32, 40, 47, 48, 56, 70, 100, len(whole) / 2, len(whole) - 9, len(whole) - 1} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0x10
		versions = append(versions, flipped)
	}
	for i, damaged := range versions {
		s = s.restart(func() { s.must(os.WriteFile(file, damaged, 0o600)) })
		if leads := s.recalledLeads("zebra"); !slices.Equal(leads, []string{"hit", "miss"}) {
			t.Errorf("version %d was trusted: the leads are %q", i, leads)
		}
		s.gives("Grep", `{"pattern":"zebra","output_mode":"content"}`, "hit:5001:a zebra")
	}
	s.must(os.RemoveAll(s.search.indexes.dialer.StateDir))
	s.gives("Grep", `{"pattern":"zebra"}`, "hit")
}

func TestSavedAndScannedAnswersAreEqual(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	files := map[string]string{}
	for i, dir := range []string{"", "a/", "b/", "a/c/", "a/c/d/", "b/c/"} {
		for _, name := range []string{"f.go", "g.c", "h.log", fmt.Sprint("stays", i)} {
			files[dir+name] = randomText(random, random.IntN(4000))
		}
	}
	s := startSaved(t, files)
	scanned := s.scanning()
	for round := range 40 {
		s = s.restart(func() { s.mutate(random, true) })
		for range 3 {
			input := string(tool.JSON(grepInput{Pattern: patterns[random.IntN(len(patterns))], OutputMode: modeContent, HeadLimit: new(0)}))
			if got, want := s.Run("Grep", input).String(), scanned.Run("Grep", input).String(); got != want {
				t.Fatalf("round %d, %s\nsaved   %.500q\nscanned %.500q", round, input, got, want)
			}
		}
	}
}
