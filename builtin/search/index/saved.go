package index

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/gob"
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

// A saved index is a header, its contents in gob, the signatures' words, and a CRC of all those.
// It is only a cache: one that fails any check is passed over, and later replaced.
const (
	// format must change with the layout, the grams, their hashes, or the way a file is cut into blocks.
	format = 0x7467_6964_7800_0001
	// maxSavedBytes caps all saved indexes together. The least recently used go first.
	maxSavedBytes = 1 << 30
	saveInterval  = 10 * time.Minute
	// An index is written again when one file in so many has a new summary. Fewer are soon made anew.
	saveOneIn = 50
)

var errDamaged = errors.New("the saved index is damaged, or not for this version or cap")

// header is in the machine's byte order, as the signatures are. The sizes are in bytes.
type header struct {
	Format                     uint64
	Contents, Signatures, Room uint64
}

type contents struct {
	Root        savedEntry
	Weights     []uint8
	BitsPerHash float64
	Pages       []savedPage
}

type savedPage struct {
	Rows      int
	EverTaken uint64
}

// savedEntry is a folder if it has entries, and otherwise a file with a summary.
type savedEntry struct {
	Name    string
	Entries []savedEntry
	Stamp   tree.Stamp
	Blocks  []tree.Block
	Binary  bool
}

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// saveIfWorthwhile is called with mu, which it lets go meanwhile, by the only goroutine that could change the signatures.
func (x *Index) saveIfWorthwhile() {
	if x.signatures == nil || x.unsaved*saveOneIn <= x.mirror.files {
		return
	}
	saved := contents{Root: saveFolder("", x.mirror.root), Weights: x.weights[:], BitsPerHash: x.bitsPerHash}
	for _, p := range x.signatures.pages {
		saved.Pages = append(saved.Pages, savedPage{len(p.rows), p.everTaken})
	}
	x.unsaved, x.savedAt = 0, time.Now()
	x.unlocked(func() {
		_ = x.write(&saved) // without the file, the next start only takes longer
		debug.FreeOSMemory()
	})
}

func saveFolder(name string, folder *tree.Folder) savedEntry {
	saved := savedEntry{Name: name}
	for _, entry := range folder.Listing().Entries {
		summary := entry.Summary.Load()
		if summary != nil && summary.StampReliable {
			saved.Entries = append(saved.Entries, savedEntry{Name: entry.Name, Stamp: summary.Stamp, Blocks: summary.Blocks, Binary: summary.Binary})
		}
		if entry.Folder != nil {
			if inner := saveFolder(entry.Name, entry.Folder); inner.Entries != nil {
				saved.Entries = append(saved.Entries, inner)
			}
		}
	}
	return saved
}

func (x *Index) write(saved *contents) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(saved); err != nil {
		return err
	}
	words := offheap.Bytes(x.signatures.memory[:x.signatures.used])
	start, err := binary.Append(nil, binary.NativeEndian, header{format, uint64(encoded.Len()), uint64(len(words)), 8 * uint64(len(x.signatures.memory))})
	if err != nil {
		return err
	}
	folder := spool.Folder{Dir: x.spec.Dir, MaxBytes: maxSavedBytes}
	file, err := folder.Create("unfinished-*")
	if err != nil {
		return err
	}
	defer folder.Trim()
	defer os.Remove(file.Name())
	checksum := newChecksum()
	out := bufio.NewWriter(io.MultiWriter(file, checksum))
	for _, part := range [][]byte{start, encoded.Bytes(), words} {
		_, _ = out.Write(part) // Flush reports the first failure
	}
	if err := errors.Join(out.Flush(), binary.Write(file, binary.NativeEndian, checksum.Sum32()), file.Close()); err != nil {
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
	saved, made, err := read(file, uint64(max(x.spare(), 0)))
	if err != nil {
		return
	}
	_ = os.Chtimes(file.Name(), time.Time{}, time.Now()) // so that it counts as recently used
	for _, p := range saved.Pages {
		made.pages = append(made.pages, page{rows: made.memory[made.used : made.used+p.Rows], taken: p.EverTaken, everTaken: p.EverTaken})
		made.used += p.Rows
	}
	root := &tree.Folder{Path: x.spec.Root}
	restoreFolder(root, saved.Root.Entries)
	x.size.Store(8 * int64(len(made.memory)))
	x.mu.Lock()
	defer x.mu.Unlock()
	x.mirror.root, x.signatures, x.weights, x.bitsPerHash = root, made, (*weights)(saved.Weights), saved.BitsPerHash
}

// read copies the signatures, where mapping them would let later damage to the file reach the answers.
func read(file io.Reader, limit uint64) (*contents, *signatures, error) {
	checksum := newChecksum()
	summed := io.TeeReader(file, checksum)
	var h header
	if err := binary.Read(summed, binary.NativeEndian, &h); err != nil {
		return nil, nil, err
	}
	fits := h.Contents <= limit && h.Room <= limit && h.Signatures <= h.Room && h.Room >= 8
	if h.Format != format || !fits {
		return nil, nil, errDamaged
	}
	made, err := newSignatures(int(h.Room))
	if err != nil {
		return nil, nil, err
	}
	encoded := make([]byte, h.Contents)
	words := offheap.Bytes(made.memory[:h.Signatures/8])
	var sum uint32
	var saved contents
	err = errors.Join(fill(encoded, summed), fill(words, summed), binary.Read(file, binary.NativeEndian, &sum))
	if err != nil || sum != checksum.Sum32() || gob.NewDecoder(bytes.NewReader(encoded)).Decode(&saved) != nil {
		offheap.Free(made.memory)
		return nil, nil, errDamaged
	}
	return &saved, made, nil
}

// fill reads in pieces, so that each is summed while it is in the processor's cache.
func fill(buffer []byte, from io.Reader) error {
	for piece := range slices.Chunk(buffer, 256<<10) {
		if _, err := io.ReadFull(from, piece); err != nil {
			return err
		}
	}
	return nil
}

// restoreFolder gives a folder a listing that serves only to look names up.
func restoreFolder(folder *tree.Folder, saved []savedEntry) {
	listing := &tree.Listing{Entries: make([]*tree.Entry, len(saved))}
	for i, each := range saved {
		entry := &tree.Entry{Name: each.Name}
		if each.Entries != nil {
			entry.Folder = &tree.Folder{Path: folder.Join(each.Name), Parent: folder}
			restoreFolder(entry.Folder, each.Entries)
		} else {
			entry.Summary.Store(&tree.Summary{Stamp: each.Stamp, StampReliable: true, Blocks: each.Blocks, Binary: each.Binary})
		}
		listing.Entries[i] = entry
	}
	folder.Keep(listing)
}
