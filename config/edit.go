package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolgate/toolgate/internal/atomicfile"
)

// Addition is what an answer of "always" adds to the list at a dotted settings key.
type Addition struct {
	Key    string
	Values []string
	// Everywhere puts it in the user's settings. Otherwise it goes in the project's local ones, and is trusted.
	Everywhere bool
}

// Save makes an addition.
func Save(places Places, addition Addition) error {
	if !addition.Everywhere {
		return saveLocal(places, addition.Key, addition.Values)
	}
	if places.ConfigDir == "" {
		return errors.New("there is no home folder to save the rule in")
	}
	return editProjectFile(places, filepath.Join(places.ConfigDir, "settings.json"), func(e *Editor) error {
		return e.Append(strings.Split(addition.Key, "."), addition.Values...)
	})
}

func saveLocal(places Places, key string, values []string) error {
	path := places.LocalSettings()
	if path == "" {
		return errors.New("there is no workspace to save the rule in")
	}
	entries := make([]Entry, len(values))
	for i, value := range values {
		entries[i] = NewEntry(places, path, key, value)
	}
	if err := UpdateTrust(places, func(t *Trust) { t.Add(entries...) }); err != nil {
		return err
	}
	return editProjectFile(places, path, func(e *Editor) error {
		return e.Append(strings.Split(key, "."), values...)
	})
}

// editProjectFile changes a JSON file that toolgate keeps in a project or in the user's folder. A missing file starts empty.
func editProjectFile(places Places, path string, edit func(*Editor) error) error {
	return withLock(places, func() error {
		if err := CheckNoLink(places, path); err != nil {
			return err
		}
		if filepath.Dir(path) == filepath.Dir(places.IgnoreFile()) {
			if err := keepOutOfGit(places); err != nil {
				return err
			}
		}
		return rewrite(path, places.newFileMode(path), func(data []byte) ([]byte, error) { return editJSON(data, edit) })
	})
}

func editJSON(data []byte, edit func(*Editor) error) ([]byte, error) {
	text, encode, err := Decode(data)
	if err != nil {
		return nil, err
	}
	editor, err := NewEditor(text)
	if err != nil {
		return nil, err
	}
	if err := edit(editor); err != nil {
		return nil, err
	}
	return encode(editor.Bytes())
}

// WriteFile replaces a file in a project or in the user's folders, atomically.
func WriteFile(places Places, path string, data []byte) error {
	return withLock(places, func() error {
		if err := CheckNoLink(places, path); err != nil {
			return err
		}
		return atomicfile.Write(path, data, places.newFileMode(path))
	})
}

// newFileMode keeps a new file private, unless it is at the top of the project, as the shared .mcp.json is.
func (p Places) newFileMode(path string) fs.FileMode {
	if p.inProject(path) && filepath.Dir(path) == p.Workspace {
		return 0o644
	}
	return 0o600
}

func (p Places) inProject(path string) bool {
	underWorkspace := p.Workspace != "" && strings.HasPrefix(path, p.Workspace+string(filepath.Separator))
	isUsersOwn := filepath.Dir(path) == p.ConfigDir
	return underWorkspace && !isUsersOwn
}

// CheckNoLink refuses a project's file that is a link: a repository could point it at the user's own, which needs no trust.
func CheckNoLink(places Places, path string) error {
	if !places.inProject(path) {
		return nil
	}
	for _, part := range []string{filepath.Dir(path), path} {
		target, err := os.Readlink(part)
		if err == nil && places.inProject(part) {
			return fmt.Errorf("%s is a link to %s; make the change there by hand", part, target)
		}
	}
	return nil
}

// IgnoreFile keeps the user's own files in a project out of git.
func (p Places) IgnoreFile() string { return join(p.Workspace, ".toolgate", ".gitignore") }

// IgnoreOwnFiles returns the text of [Places.IgnoreFile], with the lines that it lacks at its end.
func IgnoreOwnFiles(text []byte) []byte {
	names := []string{"settings.local.json", "mcp.json"}
	if text == nil {
		names = append(names, ".gitignore")
	}
	lines, newline := strings.Fields(string(text)), Newline(text)
	for _, name := range names {
		// A line that starts with ! is the user's choice to share the file.
		if slices.ContainsFunc(lines, func(line string) bool { return strings.TrimLeft(line, "\ufeff!/") == name }) {
			continue
		}
		if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
			text = slices.Concat(text, []byte(newline))
		}
		text = slices.Concat(text, []byte("/"+name+newline))
	}
	return text
}

func keepOutOfGit(places Places) error {
	path := places.IgnoreFile()
	if target, err := os.Readlink(path); err == nil {
		return fmt.Errorf("%s is a link to %s; replace it with a file", path, target)
	}
	return rewrite(path, 0o644, func(text []byte) ([]byte, error) { return IgnoreOwnFiles(text), nil })
}

// rewrite changes a file, unless it would become too large to read.
func rewrite(path string, perm fs.FileMode, change func([]byte) ([]byte, error)) error {
	before, err := ReadFile(path, MaxFileBytes)
	if err != nil {
		return err
	}
	after, err := change(before)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case len(after) > MaxFileBytes:
		return fmt.Errorf("%s would grow past the limit of 1 MiB; shorten it first", path)
	case bytes.Equal(before, after):
		return nil
	default:
		return atomicfile.Write(path, after, perm)
	}
}

// withLock keeps other toolgate processes from changing settings or trust meanwhile.
func withLock(places Places, work func() error) error {
	if places.StateDir == "" {
		return ErrNoStateDir
	}
	lock := flock.New(filepath.Join(places.StateDir, "settings.lock"))
	err := os.MkdirAll(places.StateDir, 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if err != nil {
		return fmt.Errorf("the state folder is not writable; name another with --state-dir: %w", err)
	}
	defer lock.Close()
	return work()
}
