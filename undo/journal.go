package undo

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/segmentio/encoding/json"
)

// A change is a journal, TIME-ID.journal, and a folder TIME-ID with the files that it keeps, named by their steps' numbers.
const (
	formatVersion = 2
	journalSuffix = ".journal"
	// filesPerFolder spreads those files over subfolders. A filesystem searches a whole block of names to add one.
	filesPerFolder = 64
)

// line is one line of a journal, with one field set. The header comes first, and a summary last once it is sealed.
// A command that runs on can add more steps, and seal again.
type line struct {
	Version int     `json:"version,omitempty"`
	Header  *Header `json:"header,omitempty"`
	Step    *step   `json:"step,omitempty"`
	// Outcomes say what steps left behind. A step that none names changed nothing.
	Outcomes []outcome `json:"outcomes,omitempty"`
	// BuildDropped says that the copies of build output have been deleted to make room.
	BuildDropped bool     `json:"build_dropped,omitempty"`
	Summary      *Summary `json:"summary,omitempty"`
}

type outcome struct {
	Step  int   `json:"step"`
	After state `json:"after,omitzero"`
	// Withdrawn says that the step changed nothing after all.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// journal is a change's file, open for adding to. Whoever adds to it holds its lock.
type journal struct {
	file   *os.File
	buffer []byte
}

func (j *journal) add(lines ...line) (err error) {
	j.buffer = j.buffer[:0]
	for i := range lines {
		j.buffer, err = json.Append(j.buffer, &lines[i], 0)
		if err != nil {
			return err
		}
		j.buffer = append(j.buffer, '\n')
	}
	_, err = j.file.Write(j.buffer)
	return err
}

// errRunning means that the process which writes a journal is still at it.
var errRunning = errors.New("it is still running")

// reopenJournal takes over a journal that its writer has left.
func reopenJournal(name string) (*journal, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return nil, err
	}
	if lock(file, false) != nil {
		file.Close()
		return nil, errRunning
	}
	return &journal{file: file}, nil
}

func keptDir(journalFile string) string { return strings.TrimSuffix(journalFile, journalSuffix) }

// keptFile is where a step's content is kept, and sharedFile where the link to a file with other names is.
func keptFile(journalFile string, s *step) string {
	return filepath.Join(keptDir(journalFile), strconv.Itoa(s.number/filesPerFolder), strconv.Itoa(s.number))
}

func sharedFile(journalFile string, s *step) string { return keptFile(journalFile, s) + ".link" }

// discard deletes a change. What stays is pruned later.
func discard(journalFile string) {
	_ = os.Remove(journalFile)
	if dir := keptDir(journalFile); dir != journalFile {
		_ = os.RemoveAll(dir)
	}
}

// readChange reads only the two ends of a journal. If its writer was killed, it seals it first.
func readChange(name string) (Change, error) {
	first, last, err := readEnds(name)
	if err != nil {
		return Change{}, err
	}
	change := Change{Header: *first.Header, file: name}
	if last.Summary != nil {
		change.Summary = *last.Summary
		return change, nil
	}
	change.Summary, err = sealAbandoned(name)
	if errors.Is(err, errRunning) {
		change.Running = true
		return change, nil
	}
	return change, err
}

func readEnds(name string) (first, last line, err error) {
	const longestSummary = 512
	file, err := os.Open(name)
	if err != nil {
		return first, last, err
	}
	defer file.Close()
	text, _ := bufio.NewReaderSize(file, 1024).ReadBytes('\n')
	if json.Unmarshal(text, &first) != nil || first.Version != formatVersion || first.Header == nil {
		return first, last, fmt.Errorf("%s is damaged, or from another version of toolgate", name)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return first, last, err
	}
	tail := make([]byte, min(size, longestSummary))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return first, last, err
	}
	tail = bytes.TrimSuffix(tail, []byte("\n"))
	_ = json.Unmarshal(tail[bytes.LastIndexByte(tail, '\n')+1:], &last) // part of a longer line is no summary
	return first, last, nil
}

// readSteps returns all of a journal's steps, and how many of them have been sealed.
func readSteps(name string) (steps []*step, sealed int, err error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, 0, err
	}
	for raw := range bytes.Lines(text) {
		var l line
		if json.Unmarshal(raw, &l) != nil {
			continue // a kill or a full disk cut it short, and what it announced did not happen
		}
		switch {
		case l.Step != nil:
			l.Step.number = len(steps)
			steps = append(steps, l.Step)
		case l.Summary != nil:
			sealed = len(steps)
		case l.BuildDropped:
			forgetBuilt(steps)
		}
		for _, o := range l.Outcomes {
			if o.Step < 0 || o.Step >= len(steps) {
				return nil, 0, fmt.Errorf("%s is damaged", name)
			}
			steps[o.Step].after = &o.After
			if o.Withdrawn {
				steps[o.Step].after = nil
			}
		}
	}
	return steps, sealed, nil
}

// forgetBuilt marks the copies of build output as lost.
func forgetBuilt(steps []*step) {
	for _, s := range steps {
		if s.Built && (s.Kept == copied || s.Kept == linked) {
			s.Kept = lost
		}
	}
}

// steps returns those of a sealed change that changed something.
func (c Change) steps() (done []*step, err error) {
	if strings.HasSuffix(c.file, version1Suffix) {
		return version1Steps(c.file)
	}
	all, _, err := readSteps(c.file)
	if err != nil {
		return nil, fmt.Errorf("change %s cannot be read: %w", c.ID, err)
	}
	for _, s := range all {
		if s.after != nil {
			done = append(done, s)
		}
	}
	return done, nil
}
