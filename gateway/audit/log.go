package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/secret"
)

const (
	currentName = "audit.jsonl"
	// recheckInterval bounds how long lines can go to a file that someone has moved or deleted.
	recheckInterval = time.Second
)

// Limits say when the log rotates and how many old files stay. Zero means no limit.
type Limits struct {
	FileBytes int64
	Files     int
}

// Log appends to a folder of files that several processes can share.
type Log struct {
	dir string
	// table, if set, takes the records in place of the files.
	table *table

	mu      sync.Mutex // guards the fields below, and the offset of file.appender
	limits  Limits
	masker  *secret.Masker
	file    *logFile
	checked time.Time
	buffer  []byte
}

// logFile is open twice: appender adds lines, and patcher fills in their endings, which a descriptor that appends cannot do.
type logFile struct {
	appender, patcher *os.File
	// users counts the log itself and each running call whose line is here.
	users int
}

// position is where a running call's ending is to be written.
type position struct {
	file   *logFile
	offset int64
}

// Dir is the log's folder within a state folder.
func Dir(stateDir string) string {
	if stateDir == "" {
		return ""
	}
	return filepath.Join(stateDir, "audit")
}

// New returns the log kept in a state folder. It touches nothing yet.
func New(stateDir string) *Log {
	return &Log{dir: Dir(stateDir), masker: newMasker(nil)}
}

func newMasker(variables map[string]string) *secret.Masker {
	return secret.NewMasker(secret.InVariables(variables), secret.AllPatterns)
}

// Configure applies the current settings. The values of the variables with a secret's name are masked in every record.
func (l *Log) Configure(limits Limits, variables map[string]string) {
	masker := newMasker(variables)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits, l.masker = limits, masker
}

// Mask hides the secrets in a text, as the log does in its records.
func (l *Log) Mask(text string) string {
	l.mu.Lock()
	masker := l.masker
	l.mu.Unlock()
	return masker.Text(text)
}

// Begin writes the line of a call that is about to run. Finish fills in its end.
func (l *Log) Begin(record *Record) error {
	record.Outcome = Running
	if l.table != nil {
		return l.table.write(l.rowOf(record))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	end, err := l.append(record)
	if err != nil {
		return err
	}
	l.file.users++
	record.begun = &position{l.file, end - int64(endingWidth)}
	l.rotateIfFull(end)
	return nil
}

// Finish records a call's outcome: in place if it was begun, which needs no new disk space, and else as a new line.
func (l *Log) Finish(record *Record) error {
	if l.table != nil {
		return l.table.writeSoon(l.rowOf(record))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := record.begun; at != nil {
		defer at.file.release()
		l.buffer = record.appendEnding(l.buffer[:0])
		if _, err := at.file.patcher.WriteAt(l.buffer, at.offset); err != nil || record.Error == "" {
			return err
		}
		return l.appendError(record)
	}
	end, err := l.append(record)
	if err == nil {
		l.rotateIfFull(end)
	}
	return err
}

// Ready says why a line could not be written now, or returns nil.
func (l *Log) Ready() error {
	if l.table != nil {
		return l.table.ping()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open(time.Now())
}

// Close closes the log's file once the running calls have finished.
func (l *Log) Close() {
	if l.table != nil {
		l.table.close()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeFile()
}

// append returns the offset after the line.
func (l *Log) append(record *Record) (int64, error) {
	if err := l.open(record.Time); err != nil {
		return 0, fmt.Errorf("cannot write the audit log (--state-dir chooses where): %w", err)
	}
	l.buffer = record.appendLine(l.buffer[:0], l.masker)
	written, err := l.file.appender.Write(l.buffer)
	end, seekErr := l.file.appender.Seek(0, io.SeekCurrent)
	if err != nil && seekErr == nil {
		// Blanks before the next line are harmless; half a record would spoil it.
		_, _ = l.file.patcher.WriteAt(bytes.Repeat([]byte(" "), written), end-int64(written))
	}
	if err := errors.Join(err, seekErr); err != nil {
		return 0, fmt.Errorf("cannot write the audit log: %w", err)
	}
	return end, nil
}

func (l *Log) open(now time.Time) error {
	if l.file != nil && now.Sub(l.checked) > recheckInterval {
		l.checked = now
		if !l.isCurrent() {
			l.closeFile()
		}
	}
	if l.file != nil {
		return nil
	}
	if l.dir == "" {
		return errors.New("there is no state folder")
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return err
	}
	// The lock keeps a rotation from coming between the two openings.
	return l.withFolderLock(func(path string) error {
		appender, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		patcher, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			appender.Close()
			return err
		}
		l.file, l.checked = &logFile{appender: appender, patcher: patcher, users: 1}, now
		return l.file.endTornLine()
	})
}

// endTornLine keeps what a crash left of a line from spoiling the next.
func (f *logFile) endTornLine() error {
	size, err := f.patcher.Seek(0, io.SeekEnd)
	if err != nil || size == 0 {
		return err
	}
	last := make([]byte, 1)
	if _, err := f.patcher.ReadAt(last, size-1); err != nil {
		return err
	}
	if last[0] == '\n' || last[0] == ' ' {
		return nil
	}
	_, err = f.appender.WriteString("\n")
	return err
}

// isCurrent reports whether the open file still has the current file's name.
func (l *Log) isCurrent() bool {
	ours, err := l.file.appender.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(filepath.Join(l.dir, currentName))
	return err == nil && os.SameFile(ours, named)
}

// rotateIfFull leaves the file in place on failure: a long log is better than a lost line.
func (l *Log) rotateIfFull(size int64) {
	if l.limits.FileBytes == 0 || size < l.limits.FileBytes {
		return
	}
	_ = l.withFolderLock(func(path string) error {
		if !l.isCurrent() {
			return nil // another process has rotated it
		}
		stamp := time.Now().UTC().Format("20060102T150405.000000000")
		if err := os.Rename(path, filepath.Join(l.dir, "audit-"+stamp+".jsonl")); err != nil {
			return err
		}
		old := rotatedFiles(l.dir)
		for l.limits.Files > 0 && len(old) > l.limits.Files {
			_ = os.Remove(old[0]) // the next rotation tries again
			old = old[1:]
		}
		return nil
	})
	l.closeFile()
}

func (l *Log) withFolderLock(work func(path string) error) error {
	lock := flock.New(filepath.Join(l.dir, "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return work(filepath.Join(l.dir, currentName))
}

func (l *Log) closeFile() {
	if l.file != nil {
		l.file.release()
		l.file = nil
	}
}

func (f *logFile) release() {
	f.users--
	if f.users == 0 {
		f.appender.Close()
		f.patcher.Close()
	}
}

// rotatedFiles lists the old files, oldest first.
func rotatedFiles(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if isOld, _ := filepath.Match("audit-*.jsonl", entry.Name()); isOld {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
