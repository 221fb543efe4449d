package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sort"
	"time"
)

const (
	chunkBytes = 64 << 10
	// maxAnswerBytes bounds the lines that one query holds in memory.
	maxAnswerBytes = 64 << 20
)

// Query returns the latest records that pass the filter, oldest first. A limit of 0 means all.
func (l *Log) Query(ctx context.Context, filter Filter, limit int) (_ []*Record, err error) {
	found := &latest{records: []*Record{}, limit: limit}
	if l.table != nil {
		err = l.table.query(ctx, filter, found)
	} else {
		err = queryFiles(ctx, l.dir, filter, found)
	}
	if err == nil && l.table == nil {
		err = fillInErrors(ctx, l.dir, found.records)
	}
	if err != nil {
		return nil, err
	}
	slices.Reverse(found.records)
	return found.records, nil
}

// latest gathers the latest records, newest first.
type latest struct {
	records []*Record
	limit   int
	// size is the total size of the lines added before the limit was reached.
	size int
}

func (l *latest) full() bool { return l.limit > 0 && len(l.records) == l.limit }

// add takes a record, whose line had this size.
func (l *latest) add(record *Record, size int) error {
	wasFull := l.full()
	at := sort.Search(len(l.records), func(i int) bool { return l.records[i].Time.Before(record.Time) })
	l.records = slices.Insert(l.records, at, record)
	if wasFull {
		l.records = l.records[:l.limit]
		return nil
	}
	l.size += size
	if l.size > maxAnswerBytes {
		return fmt.Errorf("more than %d MB of records match; narrow the search with --limit, --since or another filter", maxAnswerBytes>>20)
	}
	return nil
}

// isCompleteAt reports whether no line before this record's can be among the latest. Lines are not quite in the order
// of their times: a slow call's may be written as late as its end. So it is the end that must be old enough.
func (l *latest) isCompleteAt(record *Record) bool {
	ended := record.Time.Add(time.Duration(record.DurationMS * float64(time.Millisecond)))
	return l.full() && record.Outcome != Running && !ended.After(l.records[l.limit-1].Time)
}

func queryFiles(ctx context.Context, dir string, filter Filter, found *latest) error {
	quick := newPrefilter(&filter)
	complete := false
	for _, path := range slices.Backward(allFiles(dir)) {
		err := linesBackward(ctx, path, filter.Since, func(text []byte) (more bool, err error) {
			if !found.full() && !quick.mayMatch(text) {
				return true, nil
			}
			record, err := decodeLine(path, text)
			if record == nil {
				return true, err
			}
			if filter.Matches(record) {
				err = found.add(record, len(text))
			}
			complete = found.isCompleteAt(record)
			return !complete, err
		})
		if err != nil || complete {
			return err
		}
	}
	return nil
}

// linesBackward visits a file's lines from its last. It passes over a file that is missing, or was last written before since.
func linesBackward(ctx context.Context, path string, since time.Time, visit func([]byte) (more bool, err error)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	const coarseness = 2 * time.Second // of a file system's clock
	info, err := file.Stat()
	if err != nil || info.ModTime().Add(coarseness).Before(since) {
		return err
	}
	var text []byte // between chunks, the end of a line whose start is still to be read
	for offset := info.Size(); offset > 0; {
		size := int(min(offset, int64(max(chunkBytes, len(text)))))
		offset -= int64(size)
		text = slices.Grow(text, size)[:size+len(text)]
		copy(text[size:], text)
		if _, err := file.ReadAt(text[:size], offset); err != nil {
			return err
		}
		for len(text) > 0 {
			start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
			if start == 0 && offset > 0 {
				break
			}
			more, err := visit(text[start:])
			if !more || err != nil {
				return err
			}
			text = text[:start]
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}
