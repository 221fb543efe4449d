package undo

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolgate/toolgate/internal/rawjson"
	"github.com/toolgate/toolgate/internal/termtext"
)

const (
	newsSuffix = ".news"
	// maxNews is how much a conversation is told at once.
	maxNews = 4000
)

// newsFile holds what a conversation has yet to hear. It is a file because a person restores from another process.
func (s *Store) newsFile(conversation string) string {
	return filepath.Join(s.dir, rawjson.Digest(conversation)[:16]+newsSuffix)
}

// Announce leaves word of a person's restore for each conversation whose changes it concerns.
func (s *Store) Announce(restored *Restored) error {
	for _, change := range restored.Changes {
		line := "Undone: " + change.Describe()
		switch {
		case change.IsUndo():
			line = "Brought back: the changes that had been undone"
		case restored.options.Paths != nil:
			line = "Undone, in " + restored.nameSome(restored.options.Paths) + " only: " + change.Describe()
		}
		if err := s.addNews(change.Conversation, line); err != nil {
			return fmt.Errorf("the files are restored, but the agent cannot be told: %w", err)
		}
	}
	return nil
}

func (s *Store) addNews(conversation, line string) error {
	file, err := os.OpenFile(s.newsFile(conversation), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}

// News returns, once, a note on what a person has restored of a conversation's changes. It is "" if there is nothing to tell.
func (s *Store) News(conversation string) string {
	name := s.newsFile(conversation)
	text, err := os.ReadFile(name)
	if err != nil || len(text) == 0 || os.Remove(name) != nil {
		return ""
	}
	lines, isCut := termtext.Clip(strings.TrimSpace(string(text)), maxNews)
	if isCut {
		lines += "…"
	}
	return "[toolgate] The user has restored files that you had changed, so read them again before you rely on them.\n" + lines
}

// pruneNews deletes what no conversation came back for.
func (s *Store) pruneNews(entry os.DirEntry) {
	if !strings.HasSuffix(entry.Name(), newsSuffix) {
		return
	}
	info, err := entry.Info()
	if err == nil && time.Since(info.ModTime()) > maxAge {
		_ = os.Remove(filepath.Join(s.dir, entry.Name())) // the next pruning tries again
	}
}
