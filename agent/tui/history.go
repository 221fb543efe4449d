package tui

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

const (
	historyVersion = 1
	// The file is cut down to keptPrompts once it holds twice as many. A prompt over maxSavedBytes is recalled in this run only.
	keptPrompts   = 500
	maxSavedBytes = 16 << 10
)

// history holds the person's earlier prompts, oldest first. Its file has one line of JSON for each, and several runs may append to it.
type history struct {
	path    string
	prompts []string
	// back is how far Up has gone, and draft what was being typed before that.
	back  int
	draft string
}

type historyEntry struct {
	Version int    `json:"version"`
	Prompt  string `json:"prompt"`
}

func loadHistory(path string) (history, error) {
	h := history{path: path}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	}
	lines := slices.Collect(bytes.Lines(data))
	for _, text := range lines {
		var entry historyEntry
		// A line that a kill cut short, or that a later toolgate wrote, is passed over.
		if json.Unmarshal(text, &entry) == nil && entry.Version == historyVersion {
			h.prompts = append(h.prompts, entry.Prompt)
		}
	}
	if len(lines) > 2*keptPrompts {
		err = atomicfile.Write(path, bytes.Join(lastOf(lines, keptPrompts), nil), 0o600)
	}
	return h, err
}

// add keeps a prompt. As in a shell, one that starts with a space is not saved.
func (h *history) add(prompt string) error {
	h.back = 0
	if slices.Equal(lastOf(h.prompts, 1), []string{prompt}) {
		return nil
	}
	h.prompts = append(h.prompts, prompt)
	if h.path == "" || len(prompt) > maxSavedBytes || strings.HasPrefix(prompt, " ") {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(historyEntry{historyVersion, prompt}), file.Close())
}

// recall puts an older prompt in the editor, with a step of 1, or a newer one, with -1.
func (h *history) recall(e *editor, step int) {
	back := h.back + step
	if back < 0 || back > len(h.prompts) {
		return
	}
	if h.back == 0 {
		h.draft = e.text()
	}
	h.back = back
	if back == 0 {
		e.set(h.draft)
		return
	}
	prompt := h.prompts[len(h.prompts)-back]
	if len(prompt) > maxSavedBytes {
		prompt = e.label(prompt)
	}
	e.set(prompt)
}
