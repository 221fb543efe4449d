package index

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/toolgate/toolgate/builtin/search/offheap"
	"github.com/toolgate/toolgate/builtin/search/tree"
	"github.com/toolgate/toolgate/internal/spool"
)

// A saved index is a header, the parts of an image as they lie in memory, and a CRC of all those.
// It is only a cache: one that fails any check is passed over, and later replaced.
const (
	// format must change with the layout, the grams, their hashes, or the way a file is cut into blocks.
	format = 0x7467_6964_7800_0002
	// maxSavedBytes caps all saved indexes together. The least recently used go first.
	maxSavedBytes = 1 << 30
	saveInterval  = 10 * time.Minute
	// An index is written again when one file in so many has a new summary. Fewer are soon made anew.
	saveOneIn = 50
)

var errDamaged = errors.New("the saved index is damaged, or not for this version or cap")

type header struct {
	Format uint64
	// These count the elements of an image's parts. Room is the words that the signatures can grow to.
	Names, Entries, Blocks, Pages, Words, Room uint64
	BitsPerHash                                float64
}

// image is an index without pointers. Its entries are in the order of a walk, and take their names and blocks in turn.
type image struct {
	names   []byte
	entries []savedEntry
	blocks  []tree.Block
	pages   []savedPage
	weights *weights
	words   []uint64
}

// savedEntry is a folder if it has entries, and otherwise a file with a summary.
type savedEntry struct {
	stamp                       tree.Stamp
	nameLength, entries, blocks uint32
	binary                      bool
}

type savedPage struct{ rows, everTaken uint64 }

func (m *image) parts() [][]byte {
	return [][]byte{m.names, offheap.Bytes(m.entries), offheap.Bytes(m.blocks), offheap.Bytes(m.pages), m.weights[:], offheap.Bytes(m.words)}
}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// saveIfWorthwhile is called with mu, which it lets go meanwhile, by the only goroutine that could change the signatures.
func (x *Index) saveIfWorthwhile() {
	if x.signatures == nil || x.unsaved*saveOneIn <= x.mirror.files {
		return
	}
	m := &image{weights: x.weights, words: x.signatures.memory[:x.signatures.used]}
	if !m.addFolder("", x.mirror.root) {
		return
	}
	for _, p := range x.signatures.pages {
		m.pages = append(m.pages, savedPage{uint64(len(p.rows)), p.everTaken})
	}
	h := header{
		Format: format, BitsPerHash: x.bitsPerHash, Names: uint64(len(m.names)), Entries: uint64(len(m.entries)), Blocks: uint64(len(m.blocks)),
		Pages: uint64(len(m.pages)), Words: uint64(len(m.words)), Room: uint64(len(x.signatures.memory)),
	}
	x.unsaved, x.savedAt = 0, time.Now()
	x.unlocked(func() {
		_ = x.write(h, m) // without the file, the next start only takes longer
		debug.FreeOSMemory()
	})
}

// addFolder leaves out a folder that has nothing worth saving, and then returns false.
func (m *image) addFolder(name string, folder *tree.Folder) bool {
	at, namesBefore := len(m.entries), len(m.names)
	m.add(name, savedEntry{})
	for _, entry := range folder.Listing().Entries {
		summary := entry.Summary.Load()
		switch {
		case entry.Folder != nil && m.addFolder(entry.Name, entry.Folder):
			m.entries[at].entries++
		case summary != nil && summary.StampReliable:
			m.add(entry.Name, savedEntry{stamp: summary.Stamp, blocks: uint32(len(summary.Blocks)), binary: summary.Binary})
			m.blocks = append(m.blocks, summary.Blocks...)
			m.entries[at].entries++
		}
	}
	if m.entries[at].entries == 0 {
		m.entries, m.names = m.entries[:at], m.names[:namesBefore]
		return false
	}
	return true
}

func (m *image) add(name string, entry savedEntry) {
	entry.nameLength = uint32(len(name))
	m.entries, m.names = append(m.entries, entry), append(m.names, name...)
}

func (x *Index) write(h header, m *image) error {
	folder := spool.Folder{Dir: x.spec.Dir, MaxBytes: maxSavedBytes}
	file, err := folder.Create("unfinished-*")
	if err != nil {
		return err
	}
	defer folder.Trim()
	defer os.Remove(file.Name())
	checksum := newChecksum()
	out := bufio.NewWriter(io.MultiWriter(file, checksum))
	// Flush reports the first failure.
	_ = binary.Write(out, binary.NativeEndian, h)
	for _, part := range m.parts() {
		_, _ = out.Write(part)
	}
	flushErr := out.Flush()
	sumErr := binary.Write(file, binary.NativeEndian, checksum.Sum32())
	if err := errors.Join(flushErr, sumErr, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), x.spec.File())
}

// readSaved comes before any other work on the index.
func (x *Index) readSaved() {
	file, err := os.Open(x.spec.File())
	if err != nil {
		return
	}
	defer file.Close()
	checksum := newChecksum()
	summed := io.TeeReader(file, checksum)
	h, err := readHeader(summed, x.spare())
	if err != nil {
		return
	}
	// The words are copied. Mapping them would let later damage to the file reach the answers.
	made, err := newSignatures(8 * int(h.Room))
	if err != nil {
		return
	}
	m := &image{
		names: make([]byte, h.Names), entries: make([]savedEntry, h.Entries), blocks: make([]tree.Block, h.Blocks),
		pages: make([]savedPage, h.Pages), weights: &weights{}, words: made.memory[:h.Words],
	}
	var sum uint32
	isWhole := m.read(summed) == nil && binary.Read(file, binary.NativeEndian, &sum) == nil
	if !isWhole || sum != checksum.Sum32() {
		offheap.Free(made.memory)
		return
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // so that it counts as recently used
	for _, p := range m.pages {
		made.pages = append(made.pages, page{rows: made.memory[made.used:][:p.rows], taken: p.everTaken, everTaken: p.everTaken})
		made.used += int(p.rows)
	}
	root, top := &tree.Folder{Path: x.spec.Root}, take(&m.entries, 1)[0]
	m.restoreFolder(root, top.entries)
	x.size.Store(8 * int64(h.Room))
	x.mu.Lock()
	defer x.mu.Unlock()
	x.mirror.root, x.signatures, x.weights, x.bitsPerHash = root, made, m.weights, h.BitsPerHash
}

// readHeader refuses one whose parts would not each fit in so many bytes.
func readHeader(from io.Reader, spare int) (h header, err error) {
	if err := binary.Read(from, binary.NativeEndian, &h); err != nil {
		return h, err
	}
	const mostElementBytes = 40
	limit := uint64(max(spare, 0))
	listsFit := h.Names <= limit && max(h.Entries, h.Blocks, h.Pages) <= limit/mostElementBytes
	wordsFit := h.Words <= h.Room && h.Room <= limit/8
	if h.Format != format || !listsFit || !wordsFit || h.Room == 0 {
		return h, errDamaged
	}
	return h, nil
}

// read takes a piece at a time, so that each is summed while it is in the processor's cache.
func (m *image) read(from io.Reader) error {
	for _, part := range m.parts() {
		for piece := range slices.Chunk(part, 256<<10) {
			if _, err := io.ReadFull(from, piece); err != nil {
				return err
			}
		}
	}
	return nil
}

// restoreFolder takes the image's next entries, for a listing that serves only to look names up.
func (m *image) restoreFolder(folder *tree.Folder, count uint32) {
	listing := &tree.Listing{Entries: make([]*tree.Entry, count)}
	entries, summaries := make([]tree.Entry, count), make([]tree.Summary, count)
	for i := range entries {
		saved, entry := take(&m.entries, 1)[0], &entries[i]
		entry.Name = string(take(&m.names, saved.nameLength))
		if saved.entries > 0 {
			entry.Folder = &tree.Folder{Path: folder.Join(entry.Name), Parent: folder}
			m.restoreFolder(entry.Folder, saved.entries)
		} else {
			summaries[i] = tree.Summary{Stamp: saved.stamp, StampReliable: true, Blocks: take(&m.blocks, saved.blocks), Binary: saved.binary}
			entry.Summary.Store(&summaries[i])
		}
		listing.Entries[i] = entry
	}
	folder.Keep(listing)
}

// take cuts so many elements off the front of a list.
func take[T any](list *[]T, count uint32) (front []T) {
	front, *list = (*list)[:count:count], (*list)[count:]
	return front
}
