package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const followInterval = 100 * time.Millisecond

// Read gives visit each record, oldest first. What a crash left of a line is passed over.
func (l *Log) Read(ctx context.Context, visit func(*Record)) error {
	if l.table != nil {
		return l.table.scan(ctx, `ORDER BY started_at, id`, nil, func(_ row, r *Record) { visit(r) })
	}
	return (&reader{dir: l.dir, visit: visit}).readAll()
}

// Query returns the latest records that pass the filter, oldest first. A limit of 0 means all.
func (l *Log) Query(ctx context.Context, filter Filter, limit int) ([]*Record, error) {
	if l.table != nil {
		return l.table.query(ctx, filter, limit)
	}
	records := []*Record{}
	if l.dir == "" {
		return records, nil
	}
	for _, path := range slices.Backward(append(rotatedFiles(l.dir), filepath.Join(l.dir, currentName))) {
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for len(text) > 0 && (limit == 0 || len(records) < limit) {
			start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
			record, err := decodeLine(path, text[start:])
			if err != nil {
				return nil, err
			}
			if text = text[:start]; record != nil && filter.Matches(record) {
				records = append(records, record)
			}
		}
		if limit > 0 && len(records) == limit {
			break
		}
	}
	slices.Reverse(records)
	return records, nil
}

// Follow is Read, after which it calls caughtUp and goes on with each new record until ctx ends.
// A call that was running is visited again when it has finished. Of a database's past, only the latest records are read.
func (l *Log) Follow(ctx context.Context, visit func(*Record), caughtUp func()) error {
	if l.table != nil {
		return l.table.follow(ctx, visit, caughtUp)
	}
	r := &reader{dir: l.dir, visit: visit, following: true}
	defer r.close()
	if err := r.readAll(); err != nil {
		return err
	}
	caughtUp()
	for ticks := time.Tick(followInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			if err := r.readCurrent(); err != nil {
				return err
			}
		}
	}
}

type reader struct {
	dir       string
	visit     func(*Record)
	following bool
	// current is the file being followed, and offset the end of its last whole line.
	current *os.File
	offset  int64
	// running holds the lines of current whose outcome is still to be filled in.
	running []line
}

type line struct {
	offset int64
	length int
}

func (r *reader) readAll() error {
	if r.dir == "" {
		return nil
	}
	for _, path := range rotatedFiles(r.dir) {
		if err := r.switchTo(path); err != nil {
			return err
		}
	}
	if !r.following {
		defer r.close()
	}
	return r.switchTo(filepath.Join(r.dir, currentName))
}

// readCurrent reads what is new, and moves on to the next file after a rotation.
func (r *reader) readCurrent() error {
	path := filepath.Join(r.dir, currentName)
	named, err := os.Stat(path)
	if r.current != nil {
		if err := errors.Join(r.revisit(), r.readNew()); err != nil {
			return err
		}
		if open, statErr := r.current.Stat(); err != nil || statErr == nil && os.SameFile(open, named) {
			return nil
		}
	}
	return r.switchTo(path)
}

func (r *reader) switchTo(path string) error {
	r.close()
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	r.current = file
	return r.readNew()
}

func (r *reader) readNew() error {
	lines := bufio.NewReaderSize(io.NewSectionReader(r.current, r.offset, 1<<62), 64<<10)
	for {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		record, err := decodeLine(r.current.Name(), text)
		if err != nil {
			return err
		}
		if record != nil {
			if r.visit(record); record.Outcome == Running && r.following {
				r.running = append(r.running, line{r.offset, len(text)})
			}
		}
		r.offset += int64(len(text))
	}
}

func (r *reader) revisit() error {
	var still []line
	for _, l := range r.running {
		text := make([]byte, l.length)
		if _, err := r.current.ReadAt(text, l.offset); err != nil {
			return err
		}
		if record, _ := decodeLine(r.current.Name(), text); record != nil && record.Outcome != Running {
			r.visit(record)
		} else {
			still = append(still, l)
		}
	}
	r.running = still
	return nil
}

func decodeLine(file string, text []byte) (*Record, error) {
	var record Record
	if json.Unmarshal(bytes.TrimSpace(text), &record) != nil {
		return nil, nil
	}
	if record.Version > Version {
		return nil, fmt.Errorf("%s has lines of format version %d; upgrade toolgate to read them", file, record.Version)
	}
	return &record, nil
}

func (r *reader) close() {
	if r.current != nil {
		r.current.Close()
	}
	r.current, r.offset, r.running = nil, 0, nil
}
