package search

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolgate/toolgate/builtin/search/index"
	"github.com/toolgate/toolgate/builtin/search/pattern"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/watch"
	"github.com/toolgate/toolgate/tool"
	"github.com/toolgate/toolgate/tool/tooltest"
)

func startIndexed(t *testing.T, files map[string]string) session {
	s := start(t, 64, files)
	s.search.indexes.minEntries = 0
	s.catchUp()
	return s
}

// catchUp has the index take in all changes, and waits until it has.
func (s session) catchUp() *index.Index {
	s.Run("Glob", `{"pattern":"none"}`)
	// The search has left the index held, so this finds it, and needs no watcher.
	x, release := s.shared.indexes.Hold(s.spec(), nil)
	defer release()
	x.Improve()
	x.Wait()
	return x
}

func (s session) spec() index.Spec { return s.search.indexes.specFor(&s.Template) }

// restart ends the shared part, as the last window does, and returns a new window. meanwhile runs while there is none.
func (s session) restart(meanwhile func()) session {
	s.search.Close()
	s.shared.serving.Wait()
	meanwhile()
	return s.window()
}

// window is another client of the same state folder and workspace.
func (s session) window() session {
	other := start(s.t, 0, nil)
	indexes := other.search.indexes
	indexes.dialer, indexes.limitMB, indexes.minEntries = s.search.indexes.dialer, s.search.indexes.limitMB, 0
	other.Template, other.Dir, other.shared = s.Template, s.Dir, s.shared
	return other
}

// scanning is the same workspace and caller with no index.
func (s session) scanning() session {
	other := start(s.t, 0, nil)
	other.Template = s.Template
	return other
}

func TestIndexRulesOutFilesAndBlocks(t *testing.T) {
	filler := strings.Repeat("nothing to see on this line\n", 3000)
	s := startIndexed(t, map[string]string{"hit": "\uFEFF" + filler + "a Zebra_Crossing\n" + filler, "miss": filler})
	p, err := pattern.Compile(`zebra_\w+ing`, pattern.Options{IgnoreCase: true})
	s.must(err)
	folder, candidates := s.catchUp().Search(s.Dir, p)
	summary := func(name string) *tree.Summary { return folder.Listing().Find(name).Summary.Load() }
	blocks := 0
	for _, block := range summary("hit").Blocks {
		if candidates.HasBlock(block) {
			blocks++
		}
	}
	if blocks != 1 || candidates.HasFile(summary("miss")) {
		t.Errorf("%d blocks of one file, and the other: %v", blocks, candidates.HasFile(summary("miss")))
	}
	s.gives("Grep", `{"pattern":"Zebra","output_mode":"content"}`, "hit:3001:a Zebra_Crossing")
}

func TestWhoStartsNoSharedProcess(t *testing.T) {
	small, oneShot := start(t, 64, map[string]string{"a": "zebra"}), start(t, 64, map[string]string{"a": "zebra"})
	oneShot.search.indexes.minEntries, oneShot.Template.Conversation.OneShot = 0, true
	for name, s := range map[string]session{"a small tree": small, "a single call": oneShot} {
		s.gives("Grep", `{"pattern":"zebra"}`, "a")
		if left, _ := os.ReadDir(s.search.indexes.dialer.StateDir); len(left) > 0 {
			t.Errorf("%s made %v", name, left)
		}
	}
}

func TestWhatTheRulesHideStandsInForNothing(t *testing.T) {
	files := map[string]string{".ignore": "*.log", "a/x.log": "", "a/x.bin": "\x00", "b/x.log": "", "b/x.bin": "\x00"}
	for i := range 2 * maxGlobFiles {
		files[fmt.Sprintf("a/%d.txt", i)] = ""
	}
	s := start(t, 64, files)
	s.must(os.Chtimes(s.WriteFile("b/old.txt", ""), time.Time{}, time.Unix(1e9, 0)))
	s.search.indexes.minEntries = 0
	s.catchUp()
	s.Guard.Denied = []string{filepath.Join(s.Dir, "a")}
	s.gives("Glob", `{"pattern":"*.txt"}`, "b/old.txt")
	s.gives("Grep", `{"pattern":"zebra"}`, "~Ignored files")
	s.gives("Grep", `{"pattern":"zebra"}`, "~Binary files")
	s.Guard.Denied = append(s.Guard.Denied, filepath.Join(s.Dir, "b"))
	s.gives("Grep", `{"pattern":"zebra"}`, "No matches found.")
}

func TestRulesApplyToEachCallerOfAnIndex(t *testing.T) {
	s := startIndexed(t, map[string]string{"open": "zebra", ".env": "zebra", "vault/deep/key": "zebra"})
	s.gives("Grep", `{"pattern":"zebra"}`, ".env\nopen\nvault/deep/key")
	s.Guard.Denied = []string{filepath.Join(s.Dir, ".env"), filepath.Join(s.Dir, "vault")}
	s.gives("Grep", `{"pattern":"zebra"}`, "open")
	s.gives("Glob", `{"pattern":"*"}`, "open")
}

func TestChangesOutOfTheWatchersSight(t *testing.T) {
	const zebra = `{"pattern":"zebra"}`
	for name, quota := range map[string]int{"a hard link": 100, "a hard link to a file with no watch": 0} {
		t.Run(name, func(t *testing.T) {
			s := start(t, 64, map[string]string{"a": "old text", "c": "old text", "moved/d": "old text", "e": "\x00"})
			s.search.indexes.minEntries, s.shared.quota = 0, watch.NewQuota(quota)
			s.catchUp()
			s.must(os.Link(filepath.Join(s.Dir, "a"), filepath.Join(s.Dir, "b")))
			s.WriteFile("b", "zebra")
			s.gives("Grep", zebra, "a\nb")
			s.must(os.Rename(filepath.Join(s.Dir, "moved"), filepath.Join(s.Dir, "d")))
			want := "a\nb"
			for _, name := range []string{"c", "d/d", "e", "c"} {
				s.catchUp()
				outside := filepath.Join(t.TempDir(), "link")
				s.must(os.Link(filepath.Join(s.Dir, name), outside))
				tooltest.WriteFile(t, outside, "zebra")
				s.must(os.Remove(outside))
				s.gives("Grep", zebra, want+"\n"+name)
				s.WriteFile(name, "old text")
			}
		})
	}
	t.Run("a folder above the workspace", func(t *testing.T) {
		s := startIndexed(t, map[string]string{"up/root/a": "old text"})
		s.Template.Conversation.SetRoot(filepath.Join(s.Dir, "up/root"))
		s.catchUp()
		s.must(os.Rename(filepath.Join(s.Dir, "up"), filepath.Join(s.Dir, "away")))
		s.WriteFile("up/root/b", "zebra")
		s.gives("Grep", zebra, "b")
	})
	t.Run("more events than the queue holds", func(t *testing.T) {
		s := startIndexed(t, map[string]string{"a": "old text", "x": "", "y": ""})
		for i := range 20_000 {
			s.must(os.Chmod(filepath.Join(s.Dir, []string{"x", "y"}[i%2]), 0o644))
		}
		s.WriteFile("a", "zebra!!!")
		s.gives("Grep", zebra, "a")
		if s.catchUp().Folder(s.Dir) == nil {
			t.Error("the index did not come back")
		}
		s.gives("Grep", zebra, "a")
	})
}

// addNoise writes files that need megabytes of signatures, and reports whether the last got one.
func (s session) addNoise() (summarized bool) {
	random := rand.New(rand.NewPCG(7, 8))
	for i := range 100 {
		var noise []byte
		for range 5000 {
			noise = fmt.Appendf(noise, "%c%c%c%c\n", 33+random.IntN(90), 33+random.IntN(90), 33+random.IntN(90), 33+random.IntN(90))
		}
		s.WriteFile(fmt.Sprintf("f%02d", i), string(noise)+"a zebra")
	}
	summarized = s.catchUp().Folder(s.Dir).Listing().Find("f99").Summary.Load() != nil
	s.gives("Grep", `{"pattern":"zebra","output_mode":"count"}`, "~matches 100, files 100")
	return summarized
}

func TestFilesPastTheMemoryCapAreScanned(t *testing.T) {
	s := start(t, 1, nil)
	s.search.indexes.minEntries = 0
	if s.addNoise() {
		t.Error("all of it fitted")
	}
}

func TestIndexGrowsWithTheTree(t *testing.T) {
	if s := startIndexed(t, map[string]string{"first": "text"}); !s.addNoise() {
		t.Error("the index kept its first size")
	}
}

// mutate makes one random change. Many fail, such as moving what is not there, and that is fine.
func (s session) mutate(random *rand.Rand, hardLinks bool) {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	dir := func() string { return filepath.Join(s.Dir, pick("", "a", "b", "a/c", "a/c/d", "b/c")) }
	file := func() string { return filepath.Join(dir(), pick("f.go", "g.c", "h.log", "c")) }
	write := func(path, text string) {
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.WriteFile(path, []byte(text), 0o644)
	}
	switch random.IntN(14) {
	case 0:
		_ = os.Rename(dir(), dir())
	case 1:
		_ = os.Rename(file(), file())
	case 2:
		_ = os.RemoveAll(file())
	case 3:
		write(filepath.Join(dir(), pick(".gitignore", ".ignore")), pick("", "*.log", "c/", "!*.log", "c/*", "/g.c"))
	case 4:
		write(filepath.Join(dir(), ".git/info/exclude"), pick("", "*.go"))
	case 5:
		_ = os.RemoveAll(filepath.Join(dir(), ".git"))
	case 6:
		write(file(), pick("zebra\x00", "\uFEFFalpha zebra", "\xff\xfez\x00e\x00b\x00r\x00a\x00", "", randomText(random, 6000)+"\x00zebra"))
	case 7:
		write(file(), randomText(random, 3000))
	case 8:
		_ = os.Symlink("elsewhere", file())
	case 9, 10:
		if hardLinks {
			_ = os.Link(file(), file())
			return
		}
		fallthrough
	default:
		write(file(), randomText(random, random.IntN(30)))
	}
}

func TestIndexedAndScannedAnswersAreEqual(t *testing.T) {
	for seed := range uint64(6) {
		hardLinks := seed >= 4
		random := rand.New(rand.NewPCG(seed, 9))
		indexed := startIndexed(t, map[string]string{"stays": randomText(random, 500)})
		scanned, windows := indexed.scanning(), []session{indexed, indexed.window()}
		for round := range 120 {
			indexed = windows[round%2]
			for range random.IntN(5) {
				indexed.mutate(random, hardLinks)
			}
			if random.IntN(2) == 0 {
				indexed.catchUp()
			}
			in := grepInput{
				Pattern: patterns[random.IntN(len(patterns))], Path: []string{"", "", "a", "a/c"}[random.IntN(4)],
				OutputMode: []string{modeFiles, modeContent, modeCount}[random.IntN(3)], HeadLimit: new(random.IntN(3) * 5),
				IgnoreCase: random.IntN(2) == 0, Multiline: random.IntN(4) == 0, Around: new(random.IntN(4) / 3),
			}
			for name, input := range map[string]string{"Grep": string(tool.JSON(in)), "Glob": `{"pattern":"*"}`} {
				if hardLinks && name == "Glob" {
					continue // an ignored file has no watch, so its place in the order can lag
				}
				if got, want := indexed.Run(name, input).String(), scanned.Run(name, input).String(); got != want {
					t.Fatalf("seed %d, round %d, %s %s\nindexed %.500q\nscanned %.500q", seed, round, name, input, got, want)
				}
			}
		}
		if indexed.catchUp().Folder(indexed.Dir) == nil {
			t.Errorf("seed %d: the index was not in use", seed)
		}
	}
}

func TestEachCallerSeesItsOwnWriteAtOnce(t *testing.T) {
	s := startIndexed(t, map[string]string{"first": "text"})
	var group sync.WaitGroup
	for caller := range 4 {
		group.Go(func() {
			for round := range 50 {
				name, word := fmt.Sprintf("d%d/%d/f", caller, round%7), fmt.Sprintf("word_%d_%d_end", caller, round)
				s.WriteFile(name, word)
				s.gives("Grep", fmt.Sprintf(`{"pattern":%q}`, word), name)
			}
		})
	}
	group.Wait()
}

func TestFoldersTooDeepToOpenAreReported(t *testing.T) {
	s := start(t, 0, nil)
	root, err := os.OpenRoot(s.Dir)
	s.must(err)
	defer root.Close()
	s.must(root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", 25), 0o755))
	s.gives("Glob", `{"pattern":"*"}`, "~could not be read")
	s.gives("Grep", `{"pattern":"x"}`, "~could not be read")
}
