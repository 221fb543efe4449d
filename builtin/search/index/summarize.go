package index

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/watch"
)

const (
	// blockSize is the most that is read for one hit, long lines aside.
	blockSize   = 16 << 10
	maxFileSize = 1 << 30
	sampleFiles = 1500
	maxWorkers  = 4
	// mtimeGranularity is how old a timestamp must be before another write is sure to change it.
	mtimeGranularity = 2 * time.Second

	// Signatures are as long as memory allows, within these bounds. Shorter ones let more through.
	leastBitsPerHash = 1.0
	mostBitsPerHash  = 5.0
	// signatureShare of the cap leaves room for the list of files, and for searches' own buffers.
	signatureShare = 0.75
	// plannedShare of the signatures' memory is filled at first. The rest is for growth.
	plannedShare = 0.92
)

// summarizer is one goroutine's scratch space.
type summarizer struct {
	*Index
	text      tree.Text
	collector *collector
	hashes    []uint32
}

type pending struct {
	folder *tree.Folder
	entry  *tree.Entry
}

// summarizeAll gives a summary to each searched file that lacks one.
func (x *Index) summarizeAll() {
	todo, entries := x.sweep()
	x.size.Store(max(x.size.Load(), int64(entries*bytesPerEntry)))
	if len(todo) == 0 {
		return
	}
	s := &summarizer{Index: x, collector: &collector{}}
	if x.signatures == nil && !s.plan(todo, entries*bytesPerEntry) {
		return
	}
	var taken atomic.Int64
	var full atomic.Bool
	work := func(s *summarizer) {
		for i := taken.Add(1) - 1; int(i) < len(todo) && !x.closed.Load() && !full.Load(); i = taken.Add(1) - 1 {
			if !s.summarize(todo[i]) {
				full.Store(true)
			}
		}
	}
	// Half of the processors stay free for calls.
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)/2, maxWorkers, len(todo)/sampleFiles) - 1 {
		helpers.Go(func() {
			lowerPriority()
			work(&summarizer{Index: x, collector: &collector{}})
		})
	}
	work(s)
	helpers.Wait()
	if full.Load() {
		x.regrow(entries * bytesPerEntry)
	}
	if len(todo) > sampleFiles {
		debug.FreeOSMemory()
	}
}

// regrow starts over if the tree has outgrown its signatures and the cap allows twice as much.
func (x *Index) regrow(listSize int) {
	most := x.mostRoom(listSize)
	x.mu.Lock()
	defer x.mu.Unlock()
	if twice := 2 * 8 * float64(len(x.signatures.memory)); twice <= most {
		x.leastRoom = twice
		x.free()
	}
}

// mostRoom is how many bytes the cap leaves for signatures.
func (x *Index) mostRoom(listSize int) float64 {
	spare := float64(x.spare())
	return min(signatureShare*spare, spare-float64(listSize))
}

// sweep frees the slots of files that have changed or gone, and lists those to summarize.
func (x *Index) sweep() (todo []pending, entries int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var live slotSet
	if x.signatures != nil {
		live = make(slotSet, len(x.signatures.pages))
		defer x.signatures.keepOnly(live)
	}
	eachFile(x.mirror.root, true, func(_ *tree.Folder, entry *tree.Entry) bool {
		entries++
		if summary := entry.Summary.Load(); summary != nil {
			for _, block := range summary.Blocks {
				live.add(block.Slot)
			}
		}
		return true
	})
	x.mirror.files = 0
	eachFile(x.mirror.root, false, func(folder *tree.Folder, entry *tree.Entry) bool {
		x.mirror.files++
		if needsSummary(entry.Summary.Load()) {
			todo = append(todo, pending{folder, entry})
		}
		return true
	})
	x.mirror.entries = entries
	return todo, entries
}

func needsSummary(old *tree.Summary) bool {
	if old == nil {
		return true
	}
	// Once there is no watch only the stamp shows a change, so a summary made while that was too recent is made again.
	return !old.StampReliable && isReliable(old.Stamp)
}

// plan reads a sample, to learn which grams are common and how long signatures can be.
func (s *summarizer) plan(files []pending, listSize int) bool {
	// The sample is spread evenly over the bytes, as a few huge files can be much of a tree.
	sizes, total := make([]int64, len(files)), int64(0)
	for i, file := range files {
		if info, err := tree.Stat(file.folder.Join(file.entry.Name)); err == nil && info.Size <= maxFileSize {
			sizes[i] = info.Size
			total += info.Size
		}
	}
	stride := total/sampleFiles + 1
	counts, occurrences := make([]int32, allGrams), make([]float32, allGrams)
	blocks, position := 0, int64(0)
	for i, next := range files {
		picks := (position+sizes[i])/stride - position/stride
		position += sizes[i]
		if picks == 0 || s.closed.Load() {
			continue
		}
		file, err := tree.Open(next.folder.Join(next.entry.Name))
		if err != nil {
			continue
		}
		for pick := range picks {
			start := pick * (sizes[i] / picks)
			s.text.ResetRange(file, start, start+blockSize)
			_ = s.text.All(func(block []byte) error { // a block that cannot be read is left out of the sample
				blocks++
				found := s.collector.collect(block)
				for _, g := range slices.Concat(found.tris, found.quads) {
					counts[g]++
					occurrences[g] += float32(stride) / float32(len(block))
				}
				return nil
			})
		}
		file.Close()
	}
	return s.allocate(weigh(counts, blocks), occurrences, listSize)
}

// allocate takes, for each gram, an estimate of how many blocks of the whole tree have it.
func (s *summarizer) allocate(w *weights, occurrences []float32, listSize int) bool {
	hashes := 1.0
	for g, count := range occurrences {
		hashes += float64(count) * float64(w.of(gram(g)))
	}
	// A small tree leaves the rest of the cap to other workspaces, but has room to grow.
	const growth = 2
	room := min(s.mostRoom(listSize), growth*hashes*mostBitsPerHash/8+s.leastRoom)
	if room < 8*minRows {
		return false
	}
	made, err := newSignatures(int(room))
	if err != nil {
		return false
	}
	s.size.Store(int64(listSize) + int64(room))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.signatures, s.weights = made, w
	s.bitsPerHash = min(max(plannedShare*8*room/hashes, leastBitsPerHash), mostBitsPerHash)
	return true
}

// summarize reports false when memory is full. A file left without a summary is searched in full.
func (s *summarizer) summarize(next pending) bool {
	// The watch comes first, so that no write falls between it and the reading.
	watched := s.mirror.changes.WatchFile(next.folder.Path, next.entry.Name)
	path := next.folder.Join(next.entry.Name)
	if !watched && !watch.IsLocal(path) {
		return true // nothing would show a change
	}
	file, err := tree.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	if file.Size > maxFileSize {
		return true
	}
	summary := &tree.Summary{Stamp: file.Stamp, StampReliable: isReliable(file.Stamp), Watched: watched}
	full := false
	err = s.eachBlock(file, func(text []byte, block tree.Block) bool {
		var ok bool
		block.Slot, ok = s.sign(text)
		summary.Blocks = append(summary.Blocks, block)
		full = !ok
		return ok && !s.closed.Load()
	})
	summary.Binary = errors.Is(err, tree.ErrBinary)
	if summary.Binary || errors.Is(err, io.EOF) {
		s.publish(next.entry, summary)
	}
	return !full
}

func isReliable(stamp tree.Stamp) bool {
	return time.Since(time.Unix(0, stamp.Changed)) > mtimeGranularity
}

// eachBlock returns the error that ended the text, or nil if it did not get there.
func (s *summarizer) eachBlock(file tree.File, visit func([]byte, tree.Block) bool) error {
	var block tree.Block
	s.text.Reset(file)
	for rest := []byte(nil); ; {
		window, err := s.text.Next(len(rest))
		if s.text.Start < 0 {
			return nil // UTF-16: offsets in the decoded text are not those in the file
		}
		rest = window
		// A short remainder waits for the next window.
		for len(rest) > blockSize || err != nil && len(rest) > 0 {
			size := len(rest)
			if i := bytes.IndexByte(rest[min(size, blockSize):], '\n'); i >= 0 {
				size = blockSize + i + 1
			}
			block.End = max(block.End, uint32(s.text.Start)) + uint32(size)
			block.Lines += uint32(bytes.Count(rest[:size], []byte("\n")))
			if !visit(rest[:size], block) {
				return nil
			}
			rest = rest[size:]
		}
		if err != nil {
			return err
		}
	}
}

func (s *summarizer) sign(text []byte) (slot uint32, ok bool) {
	found := s.collector.collect(text)
	s.hashes = s.weights.hashes(s.hashes[:0], found)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.signatures.add(s.hashes, found.ascii, int(float64(len(s.hashes))*s.bitsPerHash))
}

// publish gives the summary to the entry that was listed before the file was read.
// If the file has changed since, that entry has been replaced or is about to be.
func (s *summarizer) publish(entry *tree.Entry, summary *tree.Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.serial++
	if summary.StampReliable {
		s.unsaved++
	}
	summary.Serial = s.serial
	entry.Summary.Store(summary)
}
