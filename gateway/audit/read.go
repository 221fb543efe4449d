package audit

import (
	"bufio"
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

	"github.com/toolgate/toolgate/internal/pause"
)

const (
	followInterval = 100 * time.Millisecond
	// maxRunning is how long after its file was rotated a call is taken to have been killed.
	maxRunning = 24 * time.Hour
)

// Read gives visit each record that passes the filter, oldest first. What a crash left of a line is passed over.
func (l *Log) Read(ctx context.Context, filter Filter, visit func(*Record)) error {
	visitMatch := func(record *Record) {
		if filter.Matches(record) {
			visit(record)
		}
	}
	if l.table != nil {
		return l.table.scan(ctx, `ORDER BY started_at, id`, nil, func(_ row, record *Record) error {
			visitMatch(record)
			return nil
		})
	}
	r := &reader{dir: l.dir, mayMatch: newPrefilter(&filter).mayMatch, visit: visitMatch}
	defer r.close()
	return r.catchUp(ctx)
}

// Follow reads every record, calls caughtUp, and goes on with each new record until ctx ends.
// A call that was running is visited again when it has finished. Of a database's past, only the latest records are read.
func (l *Log) Follow(ctx context.Context, visit func(*Record), caughtUp func()) error {
	if l.table != nil {
		return l.table.follow(ctx, visit, caughtUp)
	}
	r := &reader{dir: l.dir, mayMatch: func([]byte) bool { return true }, visit: visit}
	defer r.close()
	err := r.catchUp(ctx)
	if err == nil {
		caughtUp()
	}
	for err == nil && pause.For(ctx, followInterval) == nil {
		err = r.catchUp(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// reader goes forward through the files.
type reader struct {
	dir string
	// mayMatch spares the lines that fail it their decoding.
	mayMatch func(line []byte) bool
	visit    func(*Record)
	// tails are the newest file, last, and the rotated ones that may still change.
	tails []*tail
}

// tail is a file being read, which may still grow.
type tail struct {
	*os.File
	// offset is the end of the last whole line.
	offset int64
	// running holds the lines whose outcome is still to be filled in.
	running []line
}

// line is a line's place in its file.
type line struct {
	offset int64
	length int
}

// catchUp reads what is new in the open files, and then the files begun since.
func (r *reader) catchUp(ctx context.Context) error {
	for _, t := range r.tails {
		if err := t.revisit(r.visit); err != nil {
			return err
		}
		if err := r.readNew(ctx, t); err != nil {
			return err
		}
	}
	r.closeFinished()
	for _, path := range r.unopened() {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		t := &tail{File: file}
		r.tails = append(r.tails, t)
		if err := r.readNew(ctx, t); err != nil {
			return err
		}
		r.closeFinished()
	}
	return nil
}

// unopened lists the files that came after the newest open one, which may have been renamed or deleted.
func (r *reader) unopened() []string {
	paths := allFiles(r.dir)
	if len(r.tails) == 0 {
		return paths
	}
	newest, err := r.tails[len(r.tails)-1].Stat()
	if err != nil {
		return nil
	}
	older := -1
	for i, path := range slices.Backward(paths) {
		info, err := os.Stat(path)
		switch {
		case err != nil:
		case os.SameFile(info, newest):
			return paths[i+1:]
		case info.ModTime().Before(newest.ModTime()):
			older = max(older, i)
		}
	}
	return paths[older+1:]
}

// closeFinished closes the rotated files to which nobody will write. Other processes notice a rotation only in a while.
func (r *reader) closeFinished() {
	for i := len(r.tails) - 2; i >= 0; i-- {
		t := r.tails[i]
		keepOpen := 5 * recheckInterval
		if len(t.running) > 0 {
			keepOpen = maxRunning
		}
		info, err := t.Stat()
		if err != nil || time.Since(info.ModTime()) > keepOpen {
			t.Close()
			r.tails = slices.Delete(r.tails, i, i+1)
		}
	}
}

func (r *reader) close() {
	for _, t := range r.tails {
		t.Close()
	}
}

func (r *reader) readNew(ctx context.Context, t *tail) error {
	lines := bufio.NewReaderSize(io.NewSectionReader(t, t.offset, 1<<62), chunkBytes)
	for ctx.Err() == nil {
		text, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		place := line{t.offset, len(text)}
		t.offset += int64(len(text))
		if !r.mayMatch(text) {
			continue
		}
		record, err := decodeLine(t.Name(), text)
		if err != nil {
			return err
		}
		if record == nil {
			continue
		}
		r.visit(record)
		if record.Outcome == Running {
			t.running = append(t.running, place)
		}
	}
	return ctx.Err()
}

// revisit visits again the running calls that have finished since.
func (t *tail) revisit(visit func(*Record)) error {
	var still []line
	for _, l := range t.running {
		text := make([]byte, l.length)
		if _, err := t.ReadAt(text, l.offset); err != nil {
			return err
		}
		if record, _ := decodeLine(t.Name(), text); record != nil && record.Outcome != Running {
			visit(record)
		} else {
			still = append(still, l)
		}
	}
	t.running = still
	return nil
}

// allFiles lists the log's files, oldest first. The last may be missing.
func allFiles(dir string) []string {
	if dir == "" {
		return nil
	}
	return append(rotatedFiles(dir), filepath.Join(dir, currentName))
}

// decodeLine returns no record for a line that is torn.
func decodeLine(file string, text []byte) (*Record, error) {
	var record Record
	err := json.Unmarshal(text, &record)
	switch {
	case record.Version > Version: // its fields may have other types
		return nil, fmt.Errorf("%s has lines of format version %d; upgrade toolgate to read them", file, record.Version)
	case err != nil:
		return nil, nil
	}
	return &record, nil
}
