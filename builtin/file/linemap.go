package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

const (
	blockSize = 256 << 10
	// blocksPerWorker is how far each worker counts before we see whether that is enough.
	blocksPerWorker = 32
	// mtimeGranularity is how old a timestamp must be before another write is sure to change it.
	mtimeGranularity = 2 * time.Second
)

// lineMap leads to a line deep in a large file without keeping what lies before it.
type lineMap struct {
	info fs.FileInfo
	// newlines[i] counts those in the first i+1 blocks.
	newlines []int
}

// seekLine returns an offset before the start of a line, to read on from, and the number of newlines before that offset.
func (m *memory) seekLine(ctx context.Context, file *os.File, info fs.FileInfo, line int) (offset int64, skipped int, err error) {
	if line == 1 {
		return 0, 0, nil
	}
	m.mu.Lock()
	known := m.large
	m.mu.Unlock()
	if known.info == nil || !atomicfile.SameVersion(known.info, info) {
		known = lineMap{info: info}
	}
	canRemember := time.Since(info.ModTime()) > mtimeGranularity
	if err := known.extend(ctx, file, line-1); err != nil {
		return 0, 0, err
	}
	if canRemember {
		m.mu.Lock()
		m.large = known
		m.mu.Unlock()
	}
	blocks, _ := slices.BinarySearch(known.newlines, line-1)
	if blocks == 0 {
		return 0, 0, nil
	}
	return int64(blocks) * blockSize, known.newlines[blocks-1], nil
}

// extend counts, in parallel, until it has passed enough newlines or only the last block is left.
func (l *lineMap) extend(ctx context.Context, file *os.File, enough int) error {
	l.newlines = slices.Clip(l.newlines) // other calls may share the array
	blocks := int((l.info.Size() - 1) / blockSize)
	buffers := make([][]byte, min(runtime.GOMAXPROCS(0), 8))
	total := 0
	if len(l.newlines) > 0 {
		total = l.newlines[len(l.newlines)-1]
	}
	for total < enough && len(l.newlines) < blocks {
		done := len(l.newlines)
		counts := make([]int, min(blocks-done, len(buffers)*blocksPerWorker))
		var group errgroup.Group
		for worker := range buffers {
			if buffers[worker] == nil {
				buffers[worker] = make([]byte, blockSize)
			}
			group.Go(func() error {
				for i := worker * blocksPerWorker; i < min(len(counts), (worker+1)*blocksPerWorker); i++ {
					n, err := file.ReadAt(buffers[worker], int64(done+i)*blockSize)
					if err != nil && !errors.Is(err, io.EOF) {
						return err
					}
					counts[i] = bytes.Count(buffers[worker][:n], []byte("\n"))
				}
				return ctx.Err()
			})
		}
		if err := group.Wait(); err != nil {
			return err
		}
		for _, count := range counts {
			total += count
			l.newlines = append(l.newlines, total)
		}
	}
	return nil
}
