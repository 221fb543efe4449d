package undo

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Version 1 of the store has a file for each edit, for all projects in one folder. It holds a
// line of JSON, and then the bytes that the edit replaced. Such files are read where they are, until they expire.
const version1Suffix = ".change"

type version1Record struct {
	Version int       `json:"version"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Origin
	// Head and Tail count the bytes at each end that the edit left alone. Before and After are hashes of the whole.
	Head   int    `json:"head"`
	Tail   int    `json:"tail"`
	Before uint64 `json:"before,string"`
	After  uint64 `json:"after,string"`
}

// splice is the middle of a file as it was.
type splice struct {
	version1Record
	middle []byte
}

func version1Files(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // with no folder there are none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == version1Suffix {
			names = append(names, filepath.Join(dir, entry.Name()))
		}
	}
	return names
}

func readVersion1(dir, workspace string) (changes []Change) {
	for _, name := range version1Files(dir) {
		kept, err := readSplice(name, false)
		if err == nil && kept.Workspace == workspace {
			header := Header{ID: kept.ID, Time: kept.Time, Origin: kept.Origin}
			changes = append(changes, Change{Header: header, Summary: Summary{Steps: 1, Work: 1}, file: name})
		}
	}
	return changes
}

func readSplice(name string, withMiddle bool) (*splice, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var kept splice
	reader := bufio.NewReader(file)
	header, _ := reader.ReadBytes('\n')
	if json.Unmarshal(header, &kept.version1Record) != nil || kept.Version != 1 {
		return nil, fmt.Errorf("%s is damaged", name)
	}
	if withMiddle {
		kept.middle, err = io.ReadAll(reader)
	}
	return &kept, err
}

func version1Steps(name string) ([]*step, error) {
	kept, err := readSplice(name, true)
	if err != nil {
		return nil, err
	}
	s := &step{Path: Name(kept.Path), after: &state{Kind: regular, Hash: kept.After}}
	if !kept.Created {
		s.Before, s.splice = state{Kind: regular}, kept
	}
	return []*step{s}, nil
}

// apply gives s the whole of the earlier content, made from that of now, which must be as the edit left it.
func (p *splice) apply(s *step, now *node) error {
	data, err := now.bytes()
	if err != nil {
		return err
	}
	if min(p.Head, p.Tail) >= 0 && max(p.Head, p.Tail) <= len(data) {
		data = slices.Concat(data[:p.Head], p.middle, data[len(data)-p.Tail:])
	}
	if xxhash.Sum64(data) != p.Before {
		return fmt.Errorf("the copy kept for change %s is damaged, so nothing was restored", p.ID)
	}
	s.Before = now.state
	s.Before.Size, s.Before.Modified = int64(len(data)), 0
	s.Kept, s.Data = inJournal, data
	return nil
}
